#include "core/cascade/backward.h"

#include "core/base/opponent.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

#define LOSS_FLOOR 0.02
#define PROBE_SHARE 0.05F /* of the gradient, whose norm is limited */

typedef struct {
    mrf_condition *condition;
    mrf_observation observed;
    mrf_state states[MRF_CASCADE_MOST_STAGES]; /* after each stage */
    mrf_stage_rows rows[MRF_CASCADE_MOST_STAGES];
    int blocks;               /* along one side */
    float *d_gains, *d_codes; /* for each block */
    float *errors;            /* squared, for each pixel */
    mrf_state d_state;
    float *line, *spare[4]; /* each spare holds a row of any width for every cell */
} tape;

static size_t lay_out(tape *kept, const mrf_cascade *cascade, int side, void *memory) {
    const mrf_cascade_shape *shape = &cascade->shape;
    mrf_arena arena = {memory, 0};
    kept->condition = mrf_arena_take(&arena, 1, sizeof(mrf_condition));
    kept->observed = mrf_observation_take(&arena, side, side, shape->channels, side);
    kept->observed.condition = kept->condition;
    kept->d_state = mrf_state_take(&arena, side, side, shape->channels, shape->hidden, side);
    kept->line = mrf_arena_take(&arena, mrf_transfer_floats(&kept->d_state), sizeof(float));
    kept->blocks = mrf_ceil_div(side, MRF_BLOCK);
    const size_t blocks = (size_t)kept->blocks * kept->blocks;
    kept->d_gains = mrf_arena_take(&arena, blocks,
                                   sizeof(float[2 * (MRF_CASCADE_MOST_FILTERS + MRF_CASCADE_MOST_GROUPS)]));
    kept->d_codes = mrf_arena_take(&arena, blocks, sizeof(float[MRF_CODES]));
    kept->errors = mrf_arena_take(&arena, (size_t)side * side, sizeof(float));
    size_t largest = 0;
    for (int i = 0; i < shape->stage_count; i++) {
        const mrf_stage *stage = &cascade->stages[i];
        const int cells = side / stage->stride;
        kept->states[i] = mrf_state_take(&arena, side, side, shape->channels, shape->hidden, side);
        kept->states[i].hidden = kept->states[i < 2 ? i : i - 2].hidden; /* the patches keep what is needed */
        kept->rows[i] = mrf_stage_rows_take(&arena, stage, cells, cells);
        const size_t widest =
            (size_t)mrf_max(stage->patch + shape->hidden, mrf_max(stage->filters, 2 * stage->groups));
        const size_t floats = widest * (cells * cells + MRF_PRODUCT_SLACK);
        largest = floats > largest ? floats : largest;
    }
    for (size_t i = 0; i < MRF_COUNT(kept->spare); i++)
        kept->spare[i] = mrf_arena_take(&arena, largest, sizeof(float));
    return arena.used;
}

size_t mrf_cascade_gradient_bytes(const mrf_cascade *cascade, int side) {
    tape kept;
    return lay_out(&kept, cascade, side, NULL);
}

static mrf_stage_job job_of(const mrf_packed_cascade *packed, const tape *kept, int index) {
    return mrf_stage_job_of(packed->cascade, index, &packed->forward[index], packed->isa, &kept->observed,
                            index ? &kept->states[index - 1] : &kept->observed.state, &kept->states[index]);
}

static void run_forward(const mrf_packed_cascade *packed, const mrf_example *example, const tape *kept) {
    const mrf_source source =
        mrf_array_source(example->noisy, example->side, example->side, example->channels);
    for (int row = 0; row < kept->blocks; row++)
        mrf_transfer_kernels_for(packed->isa)->observe(&source, row, &kept->observed, kept->line);
    for (int i = 0; i < packed->cascade->shape.stage_count; i++) {
        mrf_example_give_way(example);
        const mrf_stage_job job = job_of(packed, kept, i);
        mrf_stage_run(&job, mrf_whole_tile(job.to, job.stage->stride), &kept->rows[i]);
    }
}

static size_t pixel_floats(const mrf_state *state) {
    return state->pixels.pitch * (size_t)state->pixels.count;
}

/* Returns the loss, and starts d_state as its derivative by the last state. */
static double compare(const mrf_packed_cascade *packed, const mrf_example *example, const tape *kept) {
    const mrf_condition *condition = kept->condition;
    const mrf_state *d_state = &kept->d_state;
    const int side = example->side, channels = example->channels;
    const size_t pitch = mrf_channel_pitch(d_state);
    memset(d_state->pixels.values, 0, pixel_floats(d_state) * sizeof(float));
    memset(d_state->hidden.values, 0, d_state->hidden.pitch * d_state->hidden.count * sizeof(float));
    double squares = 0;
    for (int y = 0; y < side; y++) {
        float *d_pixels = mrf_state_pixels(d_state, y);
        mrf_transfer_kernels_for(packed->isa)
            ->read_result(&kept->states[packed->cascade->shape.stage_count - 1], &kept->observed, y, NULL,
                          kept->line);
        for (int x = 0; x < side; x++) {
            const float *guide =
                mrf_row(&kept->observed.guides, y / MRF_CELL) + (size_t)(x / MRF_CELL) * MRF_GUIDE_FLOATS;
            const float weight = example->weights ? example->weights[y * side + x] : 1;
            float d_pixel[3] = {0}, error = 0;
            for (int c = 0; c < channels; c++) {
                const float mean = kept->line[c * pitch + x];
                float difference = mean - example->clean[(y * side + x) * channels + c], slope = 1;
                for (int end = 0; condition->is_clipped && end < 2; end++) {
                    difference -= mrf_clip_bias(mrf_clip_at(condition, end, guide), mean);
                    slope -= mrf_clip_bias_slope(mrf_clip_at(condition, end, guide), mean);
                }
                error += difference * difference;
                d_pixel[c] = weight * difference * slope;
            }
            squares += weight * error;
            kept->errors[y * side + x] = error / (float)channels;
            for (int axis = 0; axis < channels; axis++)
                d_pixels[axis * pitch + x] = channels == 1 ? d_pixel[0] : mrf_to_opponent(d_pixel, axis);
        }
    }
    const double variance = example->sigma * example->sigma, unit = (double)side * side * channels * variance;
    const double relative =
        squares / unit + LOSS_FLOOR + example->least_error * example->least_error / variance;
    const float scale = (float)(2 / (unit * relative));
    for (size_t i = 0; i < pixel_floats(d_state); i++)
        d_state->pixels.values[i] *= scale;
    return log(relative);
}

/* Of log s + e² / (2 s²), for the expected error s. One gross error counts no more than a few large ones. */
static void back_probe(const mrf_packed_cascade *packed, const tape *kept, int side, float *gradient) {
    const int last = packed->cascade->shape.stage_count - 1;
    const mrf_stage_job job = job_of(packed, kept, last);
    const int stride = job.stage->stride, cells = side / stride, width = 2 * job.stage->groups;
    float *d_probe = memset(gradient + packed->cascade->probe.offset, 0,
                            mrf_tensor_size(packed->cascade->probe) * sizeof(float));
    for (int row = 0; row < cells; row++) {
        for (int cell = 0; cell < cells; cell++) {
            const float *weights = mrf_row(&kept->rows[last].weights, row) + (size_t)cell * width;
            const float expected = mrf_stage_uncertainty(&job, row, cell, weights);
            float error = 0;
            for (int i = 0; i < stride * stride; i++)
                error += kept->errors[(row * stride + i / stride) * side + cell * stride + i % stride];
            const float ratio = mrf_clamp(error / ((float)(stride * stride) * expected * expected), 0, 16);
            const float slope = PROBE_SHARE * (1 - ratio) / (float)(cells * cells);
            cblas_saxpy(width, slope, weights, 1, d_probe, 1);
            cblas_saxpy(
                MRF_MOST_FEATURES, slope,
                mrf_observed_blocks(&kept->observed, row * stride / MRF_BLOCK)[cell * stride / MRF_BLOCK]
                    .features,
                1, d_probe + width, 1);
        }
    }
}

typedef struct {
    mrf_stage_job job;
    const mrf_packed_stage *transposed;
    const mrf_stage_rows *rows;
    const mrf_expert_gradient_kernels *experts;
    const tape *kept;
    int side, cells; /* cells along one side, and in all */
    float *gradient;
} stage_pass;

/* One row of cells. */
typedef struct {
    mrf_run_noise noise;
    mrf_shared_run d_gains;
    size_t by_filters, by_groups; /* where it starts in arrays of those widths */
} row_pass;

static row_pass row_of(const stage_pass *pass, int row) {
    const mrf_run_noise noise = mrf_noise_at(&pass->job, pass->rows, row, 0, 0, pass->side);
    mrf_shared_run d_gains = noise.gains;
    d_gains.values = pass->kept->d_gains + (noise.gains.values - pass->rows->gains.values);
    return (row_pass){noise, d_gains, (size_t)row * pass->side * noise.filters,
                      (size_t)row * pass->side * noise.groups};
}

static float *d_tensor(const stage_pass *pass, mrf_tensor_name name) {
    return pass->gradient + pass->job.stage->tensors[name].offset;
}

/* Back through output = input · tensor. */
static void back_multiply(const stage_pass *pass, mrf_tensor_name name, float *input, int input_pitch,
                          float *d_output, float *d_input) {
    const mrf_product_kernels *products = mrf_product_kernels_for(pass->job.isa);
    const mrf_tensor tensor = pass->job.stage->tensors[name];
    products->correlate((mrf_columns){input, tensor.rows, input_pitch}, mrf_whole(d_output, tensor.columns),
                        pass->cells, d_tensor(pass, name));
    if (d_input)
        products->multiply(mrf_whole(d_output, tensor.columns), pass->cells, pass->transposed->tensors[name],
                           &(mrf_rounding){.limit = INFINITY}, mrf_whole(d_input, tensor.rows),
                           (mrf_wanted){0});
}

static void back_filter(const stage_pass *pass, mrf_tensor_name name, const mrf_rows *input, float *d_output,
                        float *d_input) {
    const mrf_rows d_rows = {d_output, input->pitch, pass->side};
    for (int row = 0; row < pass->side; row++)
        pass->experts->filter(mrf_window_at(&d_rows, row, 0, pass->side, pass->rows->zeros, pass->side,
                                            pass->job.stage->groups),
                              mrf_row(input, row), pass->job.packed->tensors[name],
                              d_input + row * input->pitch, d_tensor(pass, name));
}

/* From d_weights, of u and v, to the derivative by the energy. */
static void back_weigh(const stage_pass *pass, const float *d_weights, float *d_filtered, float *d_input) {
    const mrf_stage_rows *rows = pass->rows;
    const int groups = pass->job.stage->groups;
    for (int row = 0; row < pass->side; row++) {
        const row_pass at = row_of(pass, row);
        pass->experts->consult(d_weights + 2 * at.by_groups, mrf_row(&rows->weights, row), &at.noise,
                               d_filtered + at.by_groups, at.d_gains, d_tensor(pass, MRF_GUIDANCE));
    }
    back_filter(pass, MRF_CONTEXT, &rows->mixed, d_filtered, d_input);
    back_multiply(pass, MRF_CONTEXT_IN, rows->weights.values, 2 * groups, d_input, d_filtered);
    for (int row = 0; row < pass->side; row++) {
        const row_pass at = row_of(pass, row);
        pass->experts->weigh(d_weights + 2 * at.by_groups, mrf_row(&rows->weights, row), &at.noise,
                             d_filtered + at.by_groups, at.d_gains);
    }
    back_filter(pass, MRF_POOL, &rows->energy, d_filtered, d_input);
}

/* Back through x + λ (y − x). */
static void back_pull(const stage_pass *pass) {
    const mrf_state *d_state = &pass->kept->d_state;
    const int count = d_state->width + 2 * MRF_STATE_MARGIN;
    const float keep = 1 - pass->job.lambda;
    float sums[4] = {0};
    for (size_t at = 0; at < pixel_floats(d_state); at += mrf_channel_pitch(d_state)) {
        const float *before = pass->job.from->pixels.values + at,
                    *noisy = pass->job.observed->state.pixels.values + at;
        float *restrict d_pixels = d_state->pixels.values + at;
        for (int x = 0; x < count; x += 4) {
            for (int i = 0; i < 4; i++)
                sums[i] += d_pixels[x + i] * (noisy[x + i] - before[x + i]);
            for (int i = 0; i < 4; i++)
                d_pixels[x + i] *= keep;
        }
    }
    const mrf_tensor response = pass->job.stage->tensors[MRF_RESPONSE];
    for (int i = 0; i < response.rows; i++)
        d_tensor(pass, MRF_RESPONSE)[(i + 1) * response.columns - 1] =
            pass->kept->condition->whole.features[i] * (sums[0] + sums[1] + sums[2] + sums[3]);
}

/* From each block's gains to the response, the steering and the codes. */
static void back_gains(const stage_pass *pass) {
    const tape *kept = pass->kept;
    const mrf_tensor response = pass->job.stage->tensors[MRF_RESPONSE];
    const int blocks = kept->blocks * kept->blocks, width = response.columns - 1;
    const float *features = kept->observed.blocks.values;
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, response.rows, width, blocks, 1, features,
                MRF_CONDITION_FLOATS, kept->d_gains, width, 0, d_tensor(pass, MRF_RESPONSE),
                response.columns);
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, MRF_CODES, width, blocks, 1,
                features + response.rows, MRF_CONDITION_FLOATS, kept->d_gains, width, 0,
                d_tensor(pass, MRF_STEERING), width);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, blocks, MRF_CODES, width, 1, kept->d_gains, width,
                pass->job.packed->tensors[MRF_RESPONSE] + (size_t)response.rows * width, width, 1,
                kept->d_codes, MRF_CODES);
}

/* Takes d_state from after the stage to before it. The first stage needs no such thing. */
static void back_stage(const stage_pass *pass, bool is_first) {
    const mrf_stage *stage = pass->job.stage;
    const mrf_stage_rows *rows = pass->rows;
    const mrf_patch_kernels *patches = mrf_patch_kernels_for(pass->job.isa);
    const mrf_expert_kernels *forward = mrf_expert_kernels_for(pass->job.isa);
    const mrf_state *d_state = &pass->kept->d_state;
    float *const *spare = pass->kept->spare;
    float *responses = rows->responses.values, *d_responses = spare[3];
    const int filters = stage->filters, inputs = stage->patch + stage->hidden_read;

    float *d_update = spare[0], *force = spare[1], *d_force = spare[2];
    for (int row = 0; row < pass->side; row++)
        patches->gather(d_state, (mrf_cell_run){stage->stride, row, 0, pass->side, stage->hidden_written},
                        false, d_update + (size_t)row * pass->side * (stage->patch + stage->hidden_written));
    back_pull(pass);
    for (int row = 0; row < pass->side; row++) {
        const row_pass at = row_of(pass, row);
        forward->force(rows->spread.values + at.by_filters, responses + at.by_filters, &at.noise,
                       force + at.by_filters);
    }
    back_multiply(pass, MRF_SYNTHESIS, force, filters, d_update, d_force);
    for (int row = 0; row < pass->side; row++) {
        const row_pass at = row_of(pass, row);
        pass->experts->force(d_force + at.by_filters, rows->spread.values + at.by_filters,
                             responses + at.by_filters, &at.noise, d_responses + at.by_filters, at.d_gains);
    }

    float *d_weights = spare[0], *d_energy = spare[2];
    back_multiply(pass, MRF_SPREAD, rows->weights.values, 2 * stage->groups, d_force, d_weights);
    back_weigh(pass, d_weights, spare[1], d_energy);

    float *squares = spare[0], *d_squares = spare[1];
    for (int row = 0; row < pass->side; row++) {
        const row_pass at = row_of(pass, row);
        forward->square(responses + at.by_filters, &at.noise, squares + at.by_filters);
    }
    back_multiply(pass, MRF_GATHER, squares, filters, d_energy, d_squares);
    for (int row = 0; row < pass->side; row++) {
        const row_pass at = row_of(pass, row);
        pass->experts->square(d_squares + at.by_filters, responses + at.by_filters, &at.noise,
                              d_responses + at.by_filters, at.d_gains);
    }
    back_gains(pass);

    float *d_patches = is_first ? NULL : spare[0];
    back_multiply(pass, MRF_ANALYSIS, rows->patches.values, inputs, d_responses, d_patches);
    for (int row = 0; d_patches && row < pass->side; row++)
        patches->scatter(d_patches + (size_t)row * pass->side * inputs,
                         (mrf_cell_run){stage->stride, row, 0, pass->side, stage->hidden_read},
                         mrf_whole_tile(d_state, stage->stride), d_state, d_state);
}

/* A feature is f = R c / √(R² + c²) for the code c, so df/dc = (1 − f² / R²)^(3/2). */
static void back_codes(const tape *kept, mrf_found_noise found, mrf_finding *d_findings) {
    for (int block = 0; block < kept->blocks * kept->blocks; block++) {
        const int row = block / kept->blocks, column = block % kept->blocks;
        const float *codes = mrf_observed_blocks(&kept->observed, row)[column].features +
                             mrf_feature_count(found.map->channels);
        for (int i = 0; i < MRF_CODES; i++) {
            const float rest = fmaxf(1 - codes[i] * codes[i] / (MRF_CODE_RANGE * MRF_CODE_RANGE), 0);
            d_findings[(found.top + row) * found.map->across + found.left + column].codes[i] +=
                kept->d_codes[block * MRF_CODES + i] * rest * sqrtf(rest);
        }
    }
}

double mrf_cascade_gradient(const mrf_packed_cascade *packed, const mrf_example *example,
                            mrf_found_noise found, mrf_finding *d_findings, float *gradient, void *scratch) {
    tape kept;
    lay_out(&kept, packed->cascade, example->side, scratch);
    mrf_condition_on(example->noise, found, kept.condition);
    run_forward(packed, example, &kept);
    const double loss = compare(packed, example, &kept);
    back_probe(packed, &kept, example->side, gradient);
    const size_t blocks = (size_t)kept.blocks * kept.blocks;
    memset(kept.d_codes, 0, blocks * sizeof(float[MRF_CODES]));
    for (int i = packed->cascade->shape.stage_count - 1; i >= 0; i--) {
        mrf_example_give_way(example);
        const mrf_stage *stage = &packed->cascade->stages[i];
        const size_t first_summed = stage->tensors[MRF_PRODUCTS].offset;
        const int side = example->side / stage->stride;
        memset(gradient + first_summed, 0,
               (stage->tensors[MRF_RESPONSE].offset - first_summed) * sizeof(float));
        memset(kept.d_gains, 0, blocks * stage->tensors[MRF_STEERING].columns * sizeof(float));
        back_stage(&(stage_pass){job_of(packed, &kept, i), &packed->transposed[i], &kept.rows[i],
                                 mrf_expert_gradient_kernels_for(packed->isa), &kept, side, side * side,
                                 gradient},
                   i == 0);
    }
    if (found.map)
        back_codes(&kept, found, d_findings);
    return loss;
}
