#include "core/cascade/stage.h"

#include <math.h>
#include <string.h>

#define LARGEST_LOG_GAIN 20.0F

mrf_gains mrf_stage_gains(const mrf_stage *stage, const float *weights, const mrf_condition *condition,
                          float *values) {
    const mrf_tensor response = stage->tensors[MRF_RESPONSE];
    const mrf_gains gains = mrf_gains_in(stage, values);
    memset(values, 0, response.columns * sizeof(float));
    for (int feature = 0; feature < response.rows; feature++) {
        const float *slopes = weights + response.offset + (size_t)feature * response.columns;
        for (int i = 0; condition->features[feature] != 0 && i < response.columns; i++)
            values[i] += condition->features[feature] * slopes[i];
    }
    for (float *value = values; value < gains.bias; value++)
        *value = expf(mrf_clamp(*value, -LARGEST_LOG_GAIN, LARGEST_LOG_GAIN));
    return gains;
}

mrf_packed_stage mrf_packed_stage_take(mrf_arena *arena, const mrf_stage *stage) {
    mrf_packed_stage packed = {0};
    for (int name = 0; name < MRF_RESPONSE; name++)
        packed.tensors[name] = mrf_arena_take(arena, mrf_tensor_size(stage->tensors[name]), sizeof(float));
    return packed;
}

void mrf_stage_pack(const mrf_stage *stage, const float *weights, mrf_isa isa,
                    const mrf_packed_stage *packed) {
    for (int name = 0; name < MRF_RESPONSE; name++) {
        const mrf_tensor tensor = stage->tensors[name];
        if (name < MRF_PRODUCTS)
            mrf_product_kernels_for(isa)->pack(mrf_whole((float *)weights + tensor.offset, tensor.columns),
                                               tensor.rows, packed->tensors[name]);
        else
            memcpy(packed->tensors[name], weights + tensor.offset, mrf_tensor_size(tensor) * sizeof(float));
    }
}

static mrf_rows take_rows(mrf_arena *arena, int cells, int width, int streamed_rows, int kept_rows) {
    const size_t slack = (size_t)MRF_PRODUCT_SLACK * width;
    if (kept_rows)
        return mrf_rows_take(arena, (size_t)cells * width, kept_rows, slack);
    return mrf_rows_take(arena, (size_t)mrf_round_up(cells, MRF_PRODUCT_SLACK) * width, streamed_rows, 0);
}

mrf_stage_rows mrf_stage_rows_take(mrf_arena *arena, const mrf_stage *stage, int cells, int kept_rows) {
    mrf_stage_rows rows;
    rows.patches = take_rows(
        arena, cells, stage->patch + mrf_max(stage->hidden_read, kept_rows ? 0 : stage->hidden_written), 1,
        kept_rows);
    rows.responses = take_rows(arena, cells, stage->filters, 3, kept_rows);
    rows.energy = take_rows(arena, cells, stage->groups, 3, kept_rows);
    rows.weights = take_rows(arena, cells, 2 * stage->groups, 2, kept_rows);
    rows.mixed = take_rows(arena, cells, stage->groups, 3, kept_rows);
    rows.spread = take_rows(arena, cells, stage->filters, 1, kept_rows);
    rows.zeros = take_rows(arena, cells, stage->groups, 1, 0).values;
    /* A stream reuses what it has finished with, which is still in the cache. */
    rows.product = kept_rows ? take_rows(arena, cells, stage->filters, 1, 0).values : rows.spread.values;
    rows.update = kept_rows ? take_rows(arena, cells, stage->patch + stage->hidden_written, 1, 0).values
                            : rows.patches.values;
    return rows;
}

mrf_window mrf_window_at(const mrf_rows *rows, int row, int first, int end, const float *zeros, int cells,
                         int groups) {
    return (mrf_window){{row > first ? mrf_row(rows, row - 1) : zeros, mrf_row(rows, row),
                         row + 1 < end ? mrf_row(rows, row + 1) : zeros},
                        cells,
                        groups};
}

mrf_guide_run mrf_guides_at(const mrf_stage_job *job, int row, int first_cell) {
    const int shift = job->stage->stride < MRF_GUIDE_BLOCK;
    return (mrf_guide_run){mrf_row(&job->observed->guides, row >> shift), first_cell, shift,
                           mrf_guide_count(job->stage->channels)};
}

typedef struct {
    const mrf_stage_job *job;
    const mrf_stage_rows *rows;
    const mrf_product_kernels *products;
    const mrf_expert_kernels *experts;
    const mrf_patch_kernels *patches;
    mrf_tile tile;
    mrf_tile seen; /* the cells that the tile depends on */
    int cells;     /* across those */
} stream;

/* One of the rows of hidden planes under a row of cells, if there is such a row. */
static mrf_wanted hidden_under(const stream *flow, const mrf_state *state, int row, int which) {
    const int span = flow->job->stage->stride / 2;
    if (which >= span || row >= flow->seen.bottom || !state->hidden_planes)
        return (mrf_wanted){0};
    const size_t per_cell = (size_t)span * state->hidden_planes;
    return (mrf_wanted){mrf_row(&state->hidden, row * span + which) + flow->seen.left * per_cell,
                        flow->cells * per_cell};
}

/* The runs of pixels that a tile crosses are too short for the processor to fetch ahead by itself. */
static void fetch_slots(const stream *flow, const mrf_state *state, int slot_row) {
    const int stride = flow->job->stage->stride;
    for (int y = slot_row * stride - stride / 2; y < mrf_min(slot_row * stride + stride / 2, state->height);
         y++) {
        const float *run = mrf_state_pixels(state, y) + (size_t)flow->seen.left * stride;
        for (int c = 0; c < state->channels; c++, run += mrf_channel_pitch(state))
            for (int x = 0; x < flow->cells * stride; x += MRF_ALIGNMENT / sizeof(float))
                __builtin_prefetch(run + x, 0, 2);
    }
}

static void multiply(const stream *flow, mrf_tensor_name name, float *left, int left_pitch, float *result,
                     mrf_wanted wanted) {
    const mrf_tensor tensor = flow->job->stage->tensors[name];
    flow->products->multiply((mrf_columns){left, tensor.rows, left_pitch}, flow->cells,
                             flow->job->packed->tensors[name], mrf_whole(result, tensor.columns), wanted);
}

static mrf_window window_at(const stream *flow, const mrf_rows *rows, int row) {
    return mrf_window_at(rows, row, flow->seen.top, flow->seen.bottom, flow->rows->zeros, flow->cells,
                         flow->job->stage->groups);
}

static void respond(const stream *flow, int row) {
    const mrf_stage *stage = flow->job->stage;
    const mrf_stage_rows *rows = flow->rows;
    float *patches = mrf_row(&rows->patches, row), *responses = mrf_row(&rows->responses, row);
    flow->patches->gather(
        flow->job->from,
        (mrf_cell_run){stage->stride, row, flow->seen.left, flow->seen.right, stage->hidden_read}, true,
        patches);
    fetch_slots(flow, flow->job->from, row + 2);
    multiply(flow, MRF_ANALYSIS, patches, stage->patch + stage->hidden_read, responses,
             hidden_under(flow, flow->job->from, row + 1, 0));
    flow->experts->scale_product(responses, responses, flow->job->gains.gamma, flow->cells, stage->filters,
                                 rows->product);
    multiply(flow, MRF_GATHER, rows->product, stage->filters, mrf_row(&rows->energy, row),
             hidden_under(flow, flow->job->from, row + 1, 1));
}

static void weigh(const stream *flow, int row) {
    const mrf_stage_job *job = flow->job;
    float *weights = mrf_row(&flow->rows->weights, row);
    flow->experts->weigh(window_at(flow, &flow->rows->energy, row), job->packed->tensors[MRF_POOL],
                         job->gains.beta, mrf_guides_at(job, row, flow->seen.left), weights);
    fetch_slots(flow, &job->observed->state, row);
    multiply(flow, MRF_CONTEXT_IN, weights, 2 * job->stage->groups, mrf_row(&flow->rows->mixed, row),
             (mrf_wanted){0});
}

static void push(const stream *flow, int row) {
    const mrf_stage_job *job = flow->job;
    const mrf_stage *stage = job->stage;
    const mrf_stage_rows *rows = flow->rows;
    float *weights = mrf_row(&rows->weights, row), *spread = mrf_row(&rows->spread, row);
    flow->experts->consult(window_at(flow, &rows->mixed, row), job->packed->tensors[MRF_CONTEXT],
                           job->gains.bias, job->packed->tensors[MRF_GUIDANCE],
                           mrf_guides_at(job, row, flow->seen.left), weights);
    fetch_slots(flow, job->to, row + 1);
    multiply(flow, MRF_SPREAD, weights, 2 * stage->groups, spread, hidden_under(flow, job->to, row, 0));
    flow->experts->scale_product(spread, mrf_row(&rows->responses, row), job->gains.alpha, flow->cells,
                                 stage->filters, rows->product);
    multiply(flow, MRF_SYNTHESIS, rows->product, stage->filters, rows->update,
             hidden_under(flow, job->to, row, 1));

    for (int slot_row = row ? row + 1 : 0; slot_row <= row + 1 && slot_row < flow->tile.bottom; slot_row++)
        flow->patches->pull(job->from, &job->observed->state, *job->gains.lambda, stage->stride, slot_row,
                            flow->tile, job->to);
    flow->patches->scatter(
        rows->update,
        (mrf_cell_run){stage->stride, row, flow->seen.left, flow->seen.right, stage->hidden_written},
        flow->tile, stage->hidden_read ? job->from : NULL, job->to);
}

/* Each cell's pixels show the mean of its weights u. */
static void draw_edges(const stream *flow, int row) {
    const mrf_sink *sink = flow->job->edge_map;
    const int stride = flow->job->stage->stride, groups = flow->job->stage->groups;
    const int left = flow->tile.left * stride, right = mrf_min(flow->tile.right * stride, sink->width);
    float *pixels = flow->rows->update;
    for (int x = left; x < right; x++) {
        const float *weights =
            mrf_row(&flow->rows->weights, row) + 2 * (size_t)groups * (x / stride - flow->seen.left);
        pixels[x - left] = 0;
        for (int group = 0; group < groups; group++)
            pixels[x - left] += weights[group] * 255 / (float)groups;
    }
    for (int y = row * stride; left < right && y < mrf_min((row + 1) * stride, sink->height); y++)
        sink->write(sink, left, y, right - left, pixels);
}

void mrf_stage_run(const mrf_stage_job *job, mrf_tile tile, const mrf_stage_rows *rows) {
    const int down = job->to->height / job->stage->stride, across = job->to->width / job->stage->stride;
    const mrf_tile seen = {mrf_max(tile.top - 3, 0), mrf_min(tile.bottom + 2, down),
                           mrf_max(tile.left - 3, 0), mrf_min(tile.right + 2, across)};
    const stream flow = {job,
                         rows,
                         mrf_product_kernels_for(job->isa),
                         mrf_expert_kernels_for(job->isa),
                         mrf_patch_kernels_for(job->isa),
                         tile,
                         seen,
                         seen.right - seen.left};
    memset(rows->zeros, 0, sizeof(float) * flow.cells * job->stage->groups);
    for (int row = seen.top; row - 2 < mrf_min(tile.bottom, down); row++) {
        if (row < seen.bottom)
            respond(&flow, row);
        if (row - 1 >= mrf_max(tile.top - 2, 0) && row - 1 < down)
            weigh(&flow, row - 1);
        if (row - 2 >= mrf_max(tile.top - 1, 0))
            push(&flow, row - 2);
        if (job->edge_map && row - 2 >= tile.top)
            draw_edges(&flow, row - 2);
    }
}
