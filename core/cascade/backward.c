#include "core/cascade/backward.h"

#include "core/base/opponent.h"

#include <math.h>
#include <string.h>

#define LOSS_FLOOR 0.02

typedef struct {
    mrf_condition *condition;
    mrf_observation observed;
    mrf_state states[MRF_CASCADE_MOST_STAGES]; /* after each stage */
    mrf_stage_rows rows[MRF_CASCADE_MOST_STAGES];
    float *gain_values[MRF_CASCADE_MOST_STAGES];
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
    size_t largest = 0;
    for (int i = 0; i < shape->stage_count; i++) {
        const mrf_stage *stage = &cascade->stages[i];
        const int cells = side / stage->stride;
        kept->states[i] = mrf_state_take(&arena, side, side, shape->channels, shape->hidden, side);
        kept->states[i].hidden = kept->states[i < 2 ? i : i - 2].hidden; /* the patches keep what is needed */
        kept->rows[i] = mrf_stage_rows_take(&arena, stage, cells, cells);
        kept->gain_values[i] = mrf_arena_take(&arena, MRF_MOST_GAINS, sizeof(float));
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
    const mrf_stage *stage = &packed->cascade->stages[index];
    return (mrf_stage_job){stage,
                           &packed->forward[index],
                           mrf_gains_in(stage, kept->gain_values[index]),
                           packed->isa,
                           &kept->observed,
                           index ? &kept->states[index - 1] : &kept->observed.state,
                           &kept->states[index],
                           NULL};
}

static void run_forward(const mrf_packed_cascade *packed, const mrf_example *example, const tape *kept) {
    const mrf_source source =
        mrf_array_source(example->noisy, example->side, example->side, example->channels);
    mrf_condition_on(example->noise, kept->condition);
    for (int row = 0; row < example->side / MRF_GUIDE_BLOCK; row++)
        mrf_transfer_kernels_for(packed->isa)->observe(&source, row, &kept->observed, kept->line);
    for (int i = 0; i < packed->cascade->shape.stage_count; i++) {
        mrf_example_give_way(example);
        const mrf_stage_job job = job_of(packed, kept, i);
        mrf_stage_gains(job.stage, packed->cascade->weights, kept->condition, kept->gain_values[i]);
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
        float *line = kept->line, *d_pixels = mrf_state_pixels(d_state, y);
        mrf_transfer_kernels_for(packed->isa)
            ->read_result(&kept->states[packed->cascade->shape.stage_count - 1], &kept->observed, y, line);
        for (int x = 0; x < side; x++, line += channels) {
            for (int c = 0; c < channels; c++) {
                float difference = line[c] - example->clean[(y * side + x) * channels + c], slope = 1;
                for (int end = 0; condition->is_clipped && end < 2; end++) {
                    difference -= mrf_clip_bias(condition->clips[c][end], line[c]);
                    slope -= mrf_clip_bias_slope(condition->clips[c][end], line[c]);
                }
                squares += difference * difference;
                line[c] = difference * slope;
            }
            for (int axis = 0; axis < channels; axis++)
                d_pixels[axis * pitch + x] = channels == 1 ? line[0] : mrf_to_opponent(line, axis);
        }
    }
    const double unit = (double)side * side * channels * example->sigma * example->sigma,
                 relative = squares / unit + LOSS_FLOOR;
    const float scale = (float)(2 * condition->sigma * condition->share / (unit * relative));
    for (size_t i = 0; i < pixel_floats(d_state); i++)
        d_state->pixels.values[i] *= scale;
    return log(relative);
}

typedef struct {
    mrf_stage_job job;
    const mrf_packed_stage *transposed;
    const mrf_stage_rows *rows;
    const mrf_expert_gradient_kernels *experts;
    const tape *kept;
    int side, cells; /* cells along one side, and in all */
    float *gradient;
    mrf_gains d_gains;
} stage_pass;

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
                           mrf_whole(d_input, tensor.rows), (mrf_wanted){0});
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
    for (int row = 0; row < pass->side; row++)
        pass->experts->consult(d_weights + row * rows->weights.pitch, mrf_row(&rows->weights, row),
                               mrf_guides_at(&pass->job, row, 0), pass->side, groups,
                               d_filtered + row * rows->mixed.pitch, pass->d_gains.bias,
                               d_tensor(pass, MRF_GUIDANCE));
    back_filter(pass, MRF_CONTEXT, &rows->mixed, d_filtered, d_input);
    back_multiply(pass, MRF_CONTEXT_IN, rows->weights.values, 2 * groups, d_input, d_filtered);
    for (int row = 0; row < pass->side; row++)
        pass->experts->weigh(d_weights + row * rows->weights.pitch, mrf_row(&rows->weights, row),
                             pass->job.gains.beta, mrf_guides_at(&pass->job, row, 0), pass->side, groups,
                             d_filtered + row * rows->energy.pitch, pass->d_gains.beta);
    back_filter(pass, MRF_POOL, &rows->energy, d_filtered, d_input);
}

/* Back through x + λ (y − x). */
static void back_pull(const stage_pass *pass) {
    const mrf_state *d_state = &pass->kept->d_state;
    const int count = d_state->width + 2 * MRF_STATE_MARGIN;
    const float keep = 1 - *pass->job.gains.lambda;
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
    *pass->d_gains.lambda = sums[0] + sums[1] + sums[2] + sums[3];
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
    forward->scale_product(rows->spread.values, responses, pass->job.gains.alpha, pass->cells, filters,
                           force);
    back_multiply(pass, MRF_SYNTHESIS, force, filters, d_update, d_force);
    pass->experts->force(d_force, rows->spread.values, responses, pass->job.gains.alpha, pass->cells, filters,
                         d_responses, pass->d_gains.alpha);

    float *d_weights = spare[0], *d_energy = spare[2];
    back_multiply(pass, MRF_SPREAD, rows->weights.values, 2 * stage->groups, d_force, d_weights);
    back_weigh(pass, d_weights, spare[1], d_energy);

    float *squares = spare[0], *d_squares = spare[1];
    forward->scale_product(responses, responses, pass->job.gains.gamma, pass->cells, filters, squares);
    back_multiply(pass, MRF_GATHER, squares, filters, d_energy, d_squares);
    pass->experts->square(d_squares, responses, pass->job.gains.gamma, pass->cells, filters, d_responses,
                          pass->d_gains.gamma);

    float *d_patches = is_first ? NULL : spare[0];
    back_multiply(pass, MRF_ANALYSIS, rows->patches.values, inputs, d_responses, d_patches);
    for (int row = 0; d_patches && row < pass->side; row++)
        patches->scatter(d_patches + (size_t)row * pass->side * inputs,
                         (mrf_cell_run){stage->stride, row, 0, pass->side, stage->hidden_read},
                         mrf_whole_tile(d_state, stage->stride), d_state, d_state);
}

double mrf_cascade_gradient(const mrf_packed_cascade *packed, const mrf_example *example, float *gradient,
                            void *scratch) {
    tape kept;
    lay_out(&kept, packed->cascade, example->side, scratch);
    run_forward(packed, example, &kept);
    const double loss = compare(packed, example, &kept);
    for (int i = packed->cascade->shape.stage_count - 1; i >= 0; i--) {
        mrf_example_give_way(example);
        const mrf_stage *stage = &packed->cascade->stages[i];
        const mrf_tensor response = stage->tensors[MRF_RESPONSE];
        const int side = example->side / stage->stride;
        /* The first feature is 1, so the first row of the response's gradient is that of the gains. */
        float *d_gains = gradient + response.offset,
              *d_summed = gradient + stage->tensors[MRF_PRODUCTS].offset;
        memset(d_summed, 0, (size_t)(d_gains + mrf_tensor_size(response) - d_summed) * sizeof(float));
        back_stage(&(stage_pass){job_of(packed, &kept, i), &packed->transposed[i], &kept.rows[i],
                                 mrf_expert_gradient_kernels_for(packed->isa), &kept, side, side * side,
                                 gradient, mrf_gains_in(stage, d_gains)},
                   i == 0);
        for (int feature = 1; feature < response.rows; feature++)
            for (int j = 0; kept.condition->features[feature] != 0 && j < response.columns; j++)
                d_gains[feature * response.columns + j] = kept.condition->features[feature] * d_gains[j];
    }
    return loss;
}
