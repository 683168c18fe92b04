#include "core/cascade/stage.h"

#include <math.h>
#include <string.h>

#define LARGEST_LOG_GAIN 20.0F
/* Patches are made and used in chunks this wide, which stay in the first cache. The cuts lie at the same
 * places in any tiling, since they affect the order of sums. */
#define CHUNK_PIXELS 128

void mrf_stage_gains(const mrf_stage *stage, const float *weights, const mrf_condition *condition,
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
    /* A chunk may start at any cell, so each row needs the whole slack. */
    return mrf_rows_take(arena, (size_t)cells * width + slack, streamed_rows, 0);
}

mrf_stage_rows mrf_stage_rows_take(mrf_arena *arena, const mrf_stage *stage, int cells, int kept_rows) {
    mrf_stage_rows rows = {.is_kept = kept_rows > 0};
    const int passing = kept_rows ? cells : CHUNK_PIXELS / stage->stride;
    rows.patches = take_rows(
        arena, passing, stage->patch + mrf_max(stage->hidden_read, kept_rows ? 0 : stage->hidden_written), 1,
        kept_rows);
    rows.responses = take_rows(arena, cells, stage->filters, 3, kept_rows);
    rows.energy = take_rows(arena, cells, stage->groups, 3, kept_rows);
    rows.weights = take_rows(arena, cells, 2 * stage->groups, 2, kept_rows);
    rows.mixed = take_rows(arena, cells, stage->groups, 3, kept_rows);
    rows.spread = take_rows(arena, passing, stage->filters, 1, kept_rows);
    rows.zeros = take_rows(arena, cells, stage->groups, 1, 0).values;
    rows.edges = take_rows(arena, cells, stage->stride, 1, 0).values;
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

/* Some of a row's cells, counted from the first that is seen. */
typedef struct {
    int first, count;
} chunk;

/* One of the rows of hidden planes under a row of cells, if there is such a row. */
static mrf_wanted hidden_under(const stream *flow, const mrf_state *state, int row, int which) {
    const int span = flow->job->stage->stride / 2;
    if (which >= span || row >= flow->seen.bottom || !state->hidden_planes)
        return (mrf_wanted){0};
    const size_t per_cell = (size_t)span * state->hidden_planes;
    return (mrf_wanted){mrf_row(&state->hidden, row * span + which) + flow->seen.left * per_cell,
                        flow->cells * per_cell};
}

static float *cells_of(const mrf_rows *rows, int row, chunk part, int width) {
    return mrf_row(rows, row) + (size_t)part.first * width;
}

static mrf_wanted share_of(const stream *flow, mrf_wanted whole, chunk part) {
    const size_t each = whole.count / (size_t)flow->cells;
    return whole.count ? (mrf_wanted){whole.values + each * part.first, each * part.count} : whole;
}

static void multiply(const stream *flow, mrf_tensor_name name, float *left, int left_pitch, int cells,
                     float *result, mrf_wanted wanted) {
    const mrf_tensor tensor = flow->job->stage->tensors[name];
    flow->products->multiply((mrf_columns){left, tensor.rows, left_pitch}, cells,
                             flow->job->packed->tensors[name], mrf_whole(result, tensor.columns), wanted);
}

static mrf_window window_at(const stream *flow, const mrf_rows *rows, int row) {
    return mrf_window_at(rows, row, flow->seen.top, flow->seen.bottom, flow->rows->zeros, flow->cells,
                         flow->job->stage->groups);
}

static mrf_cell_run run_of(const stream *flow, int row, chunk part, int hidden) {
    const int first = flow->seen.left + part.first;
    return (mrf_cell_run){flow->job->stage->stride, row, first, first + part.count, hidden};
}

static void respond(const stream *flow, int row, chunk part) {
    const mrf_stage_job *job = flow->job;
    const mrf_stage *stage = job->stage;
    const mrf_stage_rows *rows = flow->rows;
    const int inputs = stage->patch + stage->hidden_read;
    float *patches = rows->is_kept ? cells_of(&rows->patches, row, part, inputs) : rows->patches.values;
    float *responses = cells_of(&rows->responses, row, part, stage->filters);
    flow->patches->gather(job->from, run_of(flow, row, part, stage->hidden_read), true, patches);
    multiply(flow, MRF_ANALYSIS, patches, inputs, part.count, responses,
             share_of(flow, hidden_under(flow, job->from, row + 1, 0), part));
    flow->experts->scale_product(responses, responses, job->gains.gamma, part.count, stage->filters,
                                 rows->product);
    multiply(flow, MRF_GATHER, rows->product, stage->filters, part.count,
             cells_of(&rows->energy, row, part, stage->groups),
             share_of(flow, hidden_under(flow, job->from, row + 1, 1), part));
}

static void weigh(const stream *flow, int row) {
    const mrf_stage_job *job = flow->job;
    float *weights = mrf_row(&flow->rows->weights, row);
    flow->experts->weigh(window_at(flow, &flow->rows->energy, row), job->packed->tensors[MRF_POOL],
                         job->gains.beta, mrf_guides_at(job, row, flow->seen.left), weights);
    multiply(flow, MRF_CONTEXT_IN, weights, 2 * job->stage->groups, flow->cells,
             mrf_row(&flow->rows->mixed, row), (mrf_wanted){0});
}

static void consult_and_pull(const stream *flow, int row) {
    const mrf_stage_job *job = flow->job;
    flow->experts->consult(window_at(flow, &flow->rows->mixed, row), job->packed->tensors[MRF_CONTEXT],
                           job->gains.bias, job->packed->tensors[MRF_GUIDANCE],
                           mrf_guides_at(job, row, flow->seen.left), mrf_row(&flow->rows->weights, row));
    for (int slot_row = row ? row + 1 : 0; slot_row <= row + 1 && slot_row < flow->tile.bottom; slot_row++)
        flow->patches->pull(job->from, &job->observed->state, *job->gains.lambda, job->stage->stride,
                            slot_row, flow->tile, job->to);
}

static void push(const stream *flow, int row, chunk part) {
    const mrf_stage_job *job = flow->job;
    const mrf_stage *stage = job->stage;
    const mrf_stage_rows *rows = flow->rows;
    float *spread = rows->is_kept ? cells_of(&rows->spread, row, part, stage->filters) : rows->spread.values;
    multiply(flow, MRF_SPREAD, cells_of(&rows->weights, row, part, 2 * stage->groups), 2 * stage->groups,
             part.count, spread, share_of(flow, hidden_under(flow, job->to, row + 1, 0), part));
    flow->experts->scale_product(spread, cells_of(&rows->responses, row, part, stage->filters),
                                 job->gains.alpha, part.count, stage->filters, rows->product);
    multiply(flow, MRF_SYNTHESIS, rows->product, stage->filters, part.count, rows->update,
             share_of(flow, hidden_under(flow, job->to, row + 1, 1), part));
    flow->patches->scatter(rows->update, run_of(flow, row, part, stage->hidden_written), flow->tile,
                           stage->hidden_read ? job->from : NULL, job->to);
}

/* Each cell's pixels show the mean of its weights u. */
static void draw_edges(const stream *flow, int row) {
    const mrf_sink *sink = flow->job->edge_map;
    const int stride = flow->job->stage->stride, groups = flow->job->stage->groups;
    const int left = flow->tile.left * stride, right = mrf_min(flow->tile.right * stride, sink->width);
    float *pixels = flow->rows->edges;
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

static void by_chunks(const stream *flow, int row, void (*step)(const stream *, int, chunk)) {
    const int size = CHUNK_PIXELS / flow->job->stage->stride, left = flow->seen.left;
    for (int first = left, end = 0; first < flow->seen.right; first = end) {
        end = mrf_min(first - first % size + size, flow->seen.right);
        step(flow, row, (chunk){first - left, end - first});
    }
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
            by_chunks(&flow, row, respond);
        if (row - 1 >= mrf_max(tile.top - 2, 0) && row - 1 < down)
            weigh(&flow, row - 1);
        if (row - 2 >= mrf_max(tile.top - 1, 0)) {
            consult_and_pull(&flow, row - 2);
            by_chunks(&flow, row - 2, push);
        }
        if (job->edge_map && row - 2 >= tile.top)
            draw_edges(&flow, row - 2);
    }
}
