#include "tests/unit/plain_cascade.h"

#include "core/base/numbers.h"
#include "core/base/opponent.h"
#include "core/cascade/condition.h"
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
    grid y, x, hidden, guides;
} plain;

static double weight(const plain *run, const mrf_stage *stage, mrf_tensor_name name, int row, int column) {
    const mrf_tensor tensor = stage->tensors[name];
    return run->cascade->weights[tensor.offset + (size_t)row * tensor.columns + column];
}

static double gain(const plain *run, const mrf_stage *stage, int column) {
    double sum = 0;
    for (int feature = 0; feature < stage->tensors[MRF_RESPONSE].rows; feature++)
        sum += run->condition.features[feature] * weight(run, stage, MRF_RESPONSE, feature, column);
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
    const int filters = stage->filters, groups = stage->groups, per_block = MRF_GUIDE_BLOCK / stage->stride;
    const grid r = new_grid(width, height, filters), energy = new_grid(width, height, groups);
    const grid uv = new_grid(width, height, 2 * groups), mixed = new_grid(width, height, groups);
    double gains[2 * MRF_CASCADE_MOST_FILTERS + 2 * MRF_CASCADE_MOST_GROUPS + 1] = {0};
    for (int i = 0; i <= 2 * filters + 2 * groups; i++)
        gains[i] = i < 2 * filters + groups ? exp(gain(run, stage, i)) : gain(run, stage, i);
    const double *alpha = gains, *gamma = alpha + filters, *beta = gamma + filters, *bias = beta + groups,
                 lambda = bias[groups];

    for (int cell = 0; cell < width * height; cell++) {
        const int x = cell % width, y = cell / width;
        double vector[MRF_CASCADE_MOST_FILTERS] = {0};
        exchange(run, stage, x, y, true, vector);
        multiply(run, stage, MRF_ANALYSIS, vector, at(r, x, y));
        for (int k = 0; k < filters; k++)
            vector[k] = gamma[k] * at(r, x, y)[k] * at(r, x, y)[k];
        multiply(run, stage, MRF_GATHER, vector, at(energy, x, y));
    }
    for (int cell = 0; cell < width * height; cell++) {
        const int x = cell % width, y = cell / width;
        const double precision = at(run->guides, x / per_block, y / per_block)[MRF_GUIDE_PRECISION];
        for (int g = 0; g < groups; g++)
            at(uv, x, y)[g] = 1 / (1 + beta[g] * precision * filter(run, stage, MRF_POOL, energy, x, y, g));
        multiply(run, stage, MRF_CONTEXT_IN, at(uv, x, y), at(mixed, x, y));
    }
    for (int i = 0; i < run->x.width * run->x.height * run->x.depth; i++)
        run->x.values[i] += lambda * (run->y.values[i] - run->x.values[i]);
    for (int cell = 0; cell < width * height; cell++) {
        const int x = cell % width, y = cell / width;
        for (int g = 0; g < groups; g++) {
            double sum = bias[g] + filter(run, stage, MRF_CONTEXT, mixed, x, y, g);
            for (int i = 0; i < stage->tensors[MRF_GUIDANCE].rows; i++)
                sum += at(run->guides, x / per_block, y / per_block)[MRF_GUIDE_BRIGHTNESS + i] *
                       weight(run, stage, MRF_GUIDANCE, i, g);
            at(uv, x, y)[groups + g] = fmax(sum, 0);
        }
        double force[MRF_CASCADE_MOST_FILTERS] = {0}, update[MRF_CASCADE_MOST_FILTERS] = {0};
        multiply(run, stage, MRF_SPREAD, at(uv, x, y), force);
        for (int k = 0; k < filters; k++)
            force[k] *= alpha[k] * at(r, x, y)[k];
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
                    (channels == 1 ? *pixel : mrf_to_opponent(pixel, c)) / run->condition.sigma;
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
        mrf_condition_guide(&run->condition, means, guide);
        for (int i = 0; i < MRF_GUIDE_FLOATS; i++)
            run->guides.values[block * MRF_GUIDE_FLOATS + i] = guide[i];
    }
}

double *plain_cascade_solve(const mrf_cascade *cascade, const float *noisy, int width, int height,
                            const mrf_noise *noise) {
    const int across = mrf_round_up(width, 4), down = mrf_round_up(height, 4),
              channels = cascade->shape.channels;
    plain run = {cascade, .y = new_grid(across + 2 * MARGIN, down + 2 * MARGIN, channels),
                 .x = new_grid(across + 2 * MARGIN, down + 2 * MARGIN, channels),
                 .hidden = new_grid(across / 2, down / 2, cascade->shape.hidden),
                 .guides = new_grid(across / 4, down / 4, MRF_GUIDE_FLOATS)};
    CHECK(channels == 1 || channels == 3);
    mrf_condition_on(noise, &run.condition);
    observe(&run, noisy, width, height);
    for (int i = 0; i < cascade->shape.stage_count; i++)
        run_stage(&run, &cascade->stages[i]);
    const grid result = new_grid(width, height, channels);
    for (int i = 0; i < width * height; i++) {
        const double *x = at(run.x, MARGIN + i % width, MARGIN + i / width),
                     *y = at(run.y, MARGIN + i % width, MARGIN + i / width);
        for (int c = 0; c < channels; c++) {
            double mean = 0;
            for (int axis = 0; axis < channels; axis++)
                mean += (channels == 1 ? 1.0 : mrf_opponent_axes[axis][c]) * run.condition.sigma *
                        (y[axis] + run.condition.share * (x[axis] - y[axis]));
            const mrf_clip *clips = run.condition.clips[c];
            result.values[i * channels + c] =
                mean - mrf_clip_bias(clips[0], (float)mean) - mrf_clip_bias(clips[1], (float)mean);
        }
    }
    free(run.y.values);
    free(run.x.values);
    free(run.hidden.values);
    free(run.guides.values);
    return result.values;
}
