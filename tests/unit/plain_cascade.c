#include "tests/unit/plain_cascade.h"

#include "core/base/numbers.h"
#include "core/base/opponent.h"
#include "core/cascade/bound.h"
#include "tests/unit/harness.h"

#include <stdlib.h>
#include <string.h>

enum { MARGIN = 2 };

typedef struct {
    double *values;
    int width, height, depth;
} grid;

static grid new_grid(int width, int height, int depth) {
    const grid made = {calloc((size_t)width * height * depth + 1, sizeof(double)), width, height, depth};
    CHECK(made.values);
    return made;
}

static double *at(grid map, int x, int y) {
    return map.values + ((size_t)y * map.width + x) * map.depth;
}

typedef struct {
    const mrf_cascade *cascade;
    mrf_condition condition;
    grid y, x, hidden, guides, features;
} plain;

static double weight(const plain *run, const mrf_stage *stage, mrf_tensor_name name, int row, int column) {
    const mrf_tensor tensor = stage->tensors[name];
    return run->cascade->weights[tensor.offset + (size_t)row * tensor.columns + column];
}

/* One of the gains of the block that holds a cell, before any exponential. */
static double gain(const plain *run, const mrf_stage *stage, int x, int y, int column) {
    const double *features = at(run->features, x * stage->stride / MRF_BLOCK, y * stage->stride / MRF_BLOCK);
    const int described = stage->tensors[MRF_RESPONSE].rows;
    double sum = 0;
    for (int i = 0; i < described + MRF_CODES; i++)
        sum += features[i] * (i < described ? weight(run, stage, MRF_RESPONSE, i, column)
                                            : weight(run, stage, MRF_STEERING, i - described, column));
    return sum;
}

static void multiply(const plain *run, const mrf_stage *stage, mrf_tensor_name name, const double *row,
                     double *result) {
    for (int column = 0; column < stage->tensors[name].columns; column++) {
        result[column] = 0;
        for (int i = 0; i < stage->tensors[name].rows; i++)
            result[column] += row[i] * weight(run, stage, name, i, column);
    }
}

static double filter(const plain *run, const mrf_stage *stage, mrf_tensor_name name, grid map, int x, int y,
                     int group) {
    double sum = 0;
    for (int tap = 0; tap < 9; tap++) {
        const int column = x + tap % 3 - 1, row = y + tap / 3 - 1;
        if (column >= 0 && column < map.width && row >= 0 && row < map.height)
            sum += weight(run, stage, name, tap, group) * at(map, column, row)[group];
    }
    return sum;
}

/* Reads the state into a cell's vector, or adds the vector to the state. */
static void exchange(const plain *run, const mrf_stage *stage, int x, int y, bool reads, double *vector) {
    const int stride = stage->stride, side = 2 * stride, span = stride / 2;
    for (int i = 0; i < stage->patch; i++) {
        double *pixel =
            at(run->x, MARGIN + x * stride - span + i % side, MARGIN + y * stride - span + i / side % side) +
            i / (side * side);
        *(reads ? &vector[i] : pixel) += reads ? *pixel : vector[i];
    }
    for (int plane = 0; plane < (reads ? stage->hidden_read : stage->hidden_written); plane++) {
        for (int i = 0; i < span * span; i++) {
            double *hidden = at(run->hidden, x * span + i % span, y * span + i / span) + plane,
                   *entry = &vector[stage->patch + plane];
            *(reads ? entry : hidden) += (reads ? *hidden : *entry) / span;
        }
    }
}

static void run_stage(const plain *run, const mrf_stage *stage) {
    const int width = 2 * run->hidden.width / stage->stride, height = 2 * run->hidden.height / stage->stride;
    const int filters = stage->filters, groups = stage->groups, per_block = MRF_CELL / stage->stride;
    const grid r = new_grid(width, height, filters), energy = new_grid(width, height, groups);
    const grid uv = new_grid(width, height, 2 * groups), mixed = new_grid(width, height, groups);
    const int gamma = filters, beta = 2 * filters, bias = beta + groups;
    double lambda = 0;
    for (int i = 0; i < stage->tensors[MRF_RESPONSE].rows; i++)
        lambda += run->condition.whole.features[i] * weight(run, stage, MRF_RESPONSE, i, bias + groups);

    for (int cell = 0; cell < width * height; cell++) {
        const int x = cell % width, y = cell / width;
        double vector[MRF_CASCADE_MOST_FILTERS] = {0};
        exchange(run, stage, x, y, true, vector);
        multiply(run, stage, MRF_ANALYSIS, vector, at(r, x, y));
        const double limit =
            MRF_LARGEST_RESPONSE * at(run->guides, x / per_block, y / per_block)[MRF_GUIDE_LEVEL];
        for (int k = 0; k < filters; k++) {
            at(r, x, y)[k] = fmax(fmin(at(r, x, y)[k], limit), -limit);
            vector[k] = exp(gain(run, stage, x, y, gamma + k)) * at(r, x, y)[k] * at(r, x, y)[k];
        }
        multiply(run, stage, MRF_GATHER, vector, at(energy, x, y));
    }
    for (int cell = 0; cell < width * height; cell++) {
        const int x = cell % width, y = cell / width;
        const double precision = at(run->guides, x / per_block, y / per_block)[MRF_GUIDE_PRECISION];
        for (int g = 0; g < groups; g++)
            at(uv, x, y)[g] = 1 / (1 + exp(gain(run, stage, x, y, beta + g)) * precision *
                                           filter(run, stage, MRF_POOL, energy, x, y, g));
        multiply(run, stage, MRF_CONTEXT_IN, at(uv, x, y), at(mixed, x, y));
    }
    for (int i = 0; i < run->x.width * run->x.height * run->x.depth; i++)
        run->x.values[i] += lambda * (run->y.values[i] - run->x.values[i]);
    for (int cell = 0; cell < width * height; cell++) {
        const int x = cell % width, y = cell / width;
        for (int g = 0; g < groups; g++) {
            double sum = gain(run, stage, x, y, bias + g) + filter(run, stage, MRF_CONTEXT, mixed, x, y, g);
            for (int i = 0; i < stage->tensors[MRF_GUIDANCE].rows; i++)
                sum += at(run->guides, x / per_block, y / per_block)[MRF_GUIDE_BRIGHTNESS + i] *
                       weight(run, stage, MRF_GUIDANCE, i, g);
            at(uv, x, y)[groups + g] = fmax(sum, 0);
        }
        double force[MRF_CASCADE_MOST_FILTERS] = {0}, update[MRF_CASCADE_MOST_FILTERS] = {0};
        multiply(run, stage, MRF_SPREAD, at(uv, x, y), force);
        for (int k = 0; k < filters; k++)
            force[k] *= exp(gain(run, stage, x, y, k)) * at(r, x, y)[k];
        multiply(run, stage, MRF_SYNTHESIS, force, update);
        exchange(run, stage, x, y, false, update);
    }
    free(r.values);
    free(energy.values);
    free(uv.values);
    free(mixed.values);
}

static void observe(const plain *run, const float *noisy, int width, int height) {
    const int channels = run->y.depth;
    CHECK(channels == 1 || channels == 3);
    for (int y = 0; y < run->y.height; y++) {
        for (int x = 0; x < run->y.width; x++) {
            const float *pixel =
                &noisy[((size_t)mrf_mirror(y - MARGIN, height) * width + mrf_mirror(x - MARGIN, width)) *
                       channels];
            for (int c = 0; c < channels; c++)
                at(run->x, x, y)[c] = at(run->y, x, y)[c] =
                    channels == 1 ? *pixel : mrf_to_opponent(pixel, c);
        }
    }
    for (int block = 0; block < run->guides.width * run->guides.height; block++) {
        const int left = block % run->guides.width * 4, top = block / run->guides.width * 4;
        float means[3] = {0}, guide[MRF_GUIDE_FLOATS] = {0};
        for (int i = 0; i < 16; i++)
            for (int c = 0; c < channels; c++)
                means[c] +=
                    noisy[(mrf_mirror(top + i / 4, height) * width + mrf_mirror(left + i % 4, width)) *
                              channels +
                          c] /
                    16;
        mrf_block_condition around;
        mrf_condition_block(&run->condition, top / MRF_BLOCK, left / MRF_BLOCK, &around);
        mrf_condition_guide(&run->condition, top / MRF_CELL, left / MRF_CELL, &around, means, guide);
        for (int i = 0; i < MRF_MOST_FEATURES; i++)
            at(run->features, left / MRF_BLOCK, top / MRF_BLOCK)[i] = around.features[i];
        for (int i = 0; i < MRF_GUIDE_FLOATS; i++)
            run->guides.values[block * MRF_GUIDE_FLOATS + i] = guide[i];
    }
}

static double laplacian(grid map, int x, int y, int c) {
    return at(map, x - 1, y)[c] + at(map, x + 1, y)[c] + at(map, x, y - 1)[c] + at(map, x, y + 1)[c] -
           4 * at(map, x, y)[c];
}

static int held(int value, int count) {
    return mrf_min(mrf_max(value, 0), count - 1);
}

/* The largest share of the change that obeys both limits around a cell. */
static double cell_share(const plain *run, int column, int row) {
    double change = 0, detail = 0, cross = 0, added = 0;
    const int samples = 9 * 16 * run->x.depth;
    for (int i = 0; i < samples; i++) {
        const int cell_x = held(column + i / 16 % 3 - 1, run->guides.width),
                  cell_y = held(row + i / 48 % 3 - 1, run->guides.height);
        const int x = MARGIN + 4 * cell_x + i % 4, y = MARGIN + 4 * cell_y + i / 4 % 4, c = i / 144;
        const double before = laplacian(run->y, x, y, c), more = laplacian(run->x, x, y, c) - before;
        change += (pow(at(run->x, x, y)[c] - at(run->y, x, y)[c], 2) + pow(before / MRF_GIANT_DETAIL, 2)) /
                  pow(at(run->guides, cell_x, cell_y)[MRF_GUIDE_LEVEL], 2);
        detail += MRF_DETAIL_GROWTH * before * before +
                  pow(MRF_FREE_DETAIL * at(run->guides, cell_x, cell_y)[MRF_GUIDE_REAL_LEVEL], 2);
        cross += before * more;
        added += more * more;
    }
    const double by_detail = (sqrt(cross * cross + detail * added) - cross) / (added + 1e-30);
    const double by_level = pow(MRF_MOST_CHANGE, 2) * samples / (change + 1e-30);
    return fmin(fmin(by_detail, 1), fmin(by_level, by_level * by_level / MRF_FAILED_SHARE));
}

static double pixel_share(grid shares, int x, int y) {
    double sum = 0;
    for (int corner = 0; corner < 4; corner++) {
        const int right = corner % 2, below = corner / 2;
        double least = 1;
        for (int i = 0; i < 4; i++)
            least = fmin(least, *at(shares, held(x / 4 + right - i % 2, shares.width),
                                    held(y / 4 + below - i / 2, shares.height)));
        sum += least * fabs(1 - right - (x % 4 + 0.5) / 4) * fabs(1 - below - (y % 4 + 0.5) / 4);
    }
    return sum;
}

double *plain_cascade_solve(const mrf_cascade *cascade, const float *noisy, int width, int height,
                            const mrf_noise *noise, mrf_found_noise found, bool is_bounded) {
    const int across = mrf_round_up(width, 4), down = mrf_round_up(height, 4),
              channels = cascade->shape.channels;
    plain run = {cascade,
                 .y = new_grid(across + 2 * MARGIN, down + 2 * MARGIN, channels),
                 .x = new_grid(across + 2 * MARGIN, down + 2 * MARGIN, channels),
                 .hidden = new_grid(across / 2, down / 2, cascade->shape.hidden),
                 .guides = new_grid(across / 4, down / 4, MRF_GUIDE_FLOATS),
                 .features = new_grid(mrf_ceil_div(width, MRF_BLOCK), mrf_ceil_div(height, MRF_BLOCK),
                                      MRF_MOST_FEATURES)};
    CHECK(channels == 1 || channels == 3);
    mrf_condition_on(noise, found, &run.condition);
    observe(&run, noisy, width, height);
    for (int i = 0; i < cascade->shape.stage_count; i++)
        run_stage(&run, &cascade->stages[i]);
    const grid shares = new_grid(across / 4, down / 4, 1), result = new_grid(width, height, channels);
    for (int i = 0; i < shares.width * shares.height; i++)
        shares.values[i] = is_bounded ? cell_share(&run, i % shares.width, i / shares.width) : 1;
    for (int i = 0; i < width * height; i++) {
        const double *x = at(run.x, MARGIN + i % width, MARGIN + i / width),
                     *y = at(run.y, MARGIN + i % width, MARGIN + i / width);
        const double share = pixel_share(shares, i % width, i / width);
        const float level = (float)at(run.guides, i % width / 4, i / width / 4)[MRF_GUIDE_REAL_LEVEL];
        for (int c = 0; c < channels; c++) {
            double mean = 0;
            for (int axis = 0; axis < channels; axis++)
                mean += (channels == 1 ? 1.0 : mrf_opponent_axes[axis][c]) *
                        (y[axis] + share * (x[axis] - y[axis]));
            result.values[i * channels + c] =
                mean - mrf_clip_bias((mrf_clip){run.condition.limits[0], level}, (float)mean) -
                mrf_clip_bias((mrf_clip){run.condition.limits[1], -level}, (float)mean);
        }
    }
    const grid used[] = {run.y, run.x, run.hidden, run.guides, run.features, shares};
    for (size_t i = 0; i < MRF_COUNT(used); i++)
        free(used[i].values);
    return result.values;
}
