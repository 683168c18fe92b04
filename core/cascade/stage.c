#include "core/cascade/stage.h"

#include <math.h>
#include <string.h>

#define QUIET_PATCH 48.0F   /* a norm, in levels; rounding such a patch to bytes adds a ninth of a level */
#define QUIET_ENERGY 400.0F /* likewise of the responses' squares, in levels squared */

mrf_stage_job mrf_stage_job_of(const mrf_cascade *cascade, int index, const mrf_packed_stage *packed,
                               mrf_isa isa, const mrf_observation *observed, const mrf_state *from,
                               const mrf_state *to) {
    const mrf_tensor response = cascade->stages[index].tensors[MRF_RESPONSE];
    float lambda = 0;
    for (size_t i = 0; i < (size_t)response.rows; i++)
        lambda += observed->condition->whole.features[i] *
                  cascade->weights[response.offset + (i + 1) * response.columns - 1];
    return (mrf_stage_job){&cascade->stages[index],
                           packed,
                           lambda,
                           isa,
                           observed,
                           from,
                           to,
                           .probe = cascade->weights + cascade->probe.offset};
}

mrf_packed_stage mrf_packed_stage_take(mrf_arena *arena, const mrf_stage *stage) {
    mrf_packed_stage packed = {0};
    for (int name = 0; name < MRF_STEERING; name++) {
        const size_t more = name == MRF_RESPONSE ? mrf_tensor_size(stage->tensors[MRF_STEERING]) : 0;
        packed.tensors[name] =
            mrf_arena_take(arena, mrf_tensor_size(stage->tensors[name]) + more, sizeof(float));
    }
    return packed;
}

void mrf_stage_pack(const mrf_stage *stage, const float *weights, mrf_isa isa,
                    const mrf_packed_stage *packed) {
    const int gains = stage->tensors[MRF_STEERING].columns;
    for (int name = 0; name < MRF_TENSORS; name++) {
        const mrf_tensor tensor = stage->tensors[name];
        const mrf_columns matrix = {(float *)weights + tensor.offset,
                                    name < MRF_RESPONSE ? tensor.columns : gains, tensor.columns};
        float *to = name < MRF_STEERING
                        ? packed->tensors[name]
                        : packed->tensors[MRF_RESPONSE] + (size_t)stage->tensors[MRF_RESPONSE].rows * gains;
        if (name < MRF_PRODUCTS)
            mrf_product_kernels_for(isa)->pack(matrix, tensor.rows, to);
        else
            for (size_t row = 0; row < (size_t)tensor.rows; row++)
                memcpy(to + row * matrix.width, matrix.values + row * matrix.pitch,
                       matrix.width * sizeof(float));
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
    const int passing = kept_rows ? cells : MRF_CHUNK_PIXELS / stage->stride;
    rows.patches = take_rows(
        arena, passing, stage->patch + mrf_max(stage->hidden_read, kept_rows ? 0 : stage->hidden_written), 1,
        kept_rows);
    rows.responses = take_rows(arena, cells, stage->filters, 3, kept_rows);
    rows.energy = take_rows(arena, cells, stage->groups, 3, kept_rows);
    rows.weights = take_rows(arena, cells, 2 * stage->groups, 2, kept_rows);
    rows.mixed = take_rows(arena, cells, stage->groups, 3, kept_rows);
    rows.spread = take_rows(arena, passing, stage->filters, 1, kept_rows);
    const int blocks = mrf_ceil_div(cells * stage->stride, MRF_BLOCK);
    rows.gains = take_rows(arena, blocks + !kept_rows, stage->tensors[MRF_STEERING].columns, 2,
                           kept_rows ? blocks : 0);
    rows.zeros = take_rows(arena, cells, stage->groups, 1, 0).values;
    rows.edges = take_rows(arena, cells, stage->stride * stage->channels, 1, 0).values;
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
                        .groups = groups};
}

/* From a stage's cells to those of the guides, and to blocks. */
static int guide_shift(const mrf_stage *stage) {
    return stage->stride < MRF_CELL;
}

static int block_shift(const mrf_stage *stage) {
    return guide_shift(stage) + 2;
}

mrf_run_noise mrf_noise_at(const mrf_stage_job *job, const mrf_stage_rows *rows, int row, int left, int first,
                           int count) {
    const mrf_stage *stage = job->stage;
    const int shift = block_shift(stage);
    return (mrf_run_noise){{mrf_row(&job->observed->guides, row >> guide_shift(stage)), MRF_GUIDE_FLOATS,
                            first, guide_shift(stage)},
                           {mrf_row(&rows->gains, row >> shift), (size_t)stage->tensors[MRF_STEERING].columns,
                            first - (left >> shift << shift), shift},
                           count,
                           stage->filters,
                           stage->groups,
                           mrf_guide_count(stage->channels)};
}

float mrf_stage_uncertainty(const mrf_stage_job *job, int row, int cell, const float *weights) {
    const mrf_stage *stage = job->stage;
    const float *features =
        mrf_observed_blocks(job->observed, row >> block_shift(stage))[cell >> block_shift(stage)].features;
    const float *guide = mrf_row(&job->observed->guides, row >> guide_shift(stage)) +
                         (size_t)(cell >> guide_shift(stage)) * MRF_GUIDE_FLOATS;
    float sums[8] = {0}, sum = 0;
    for (int first = 0; first < 2 * stage->groups + MRF_MOST_FEATURES; first += 8) {
        const float *inputs =
            first < 2 * stage->groups ? weights + first : features + (first - 2 * stage->groups);
        for (int i = 0; i < 8; i++)
            sums[i] += job->probe[first + i] * inputs[i];
    }
    for (int i = 0; i < 8; i++)
        sum += sums[i];
    return guide[MRF_GUIDE_LEVEL] * expf(mrf_clamp(sum, -6, 1));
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

/* 8 bits are enough for what the noise bounds, and for a patch whose rounding stays far under the noise. One
 * with an edge or a star needs more. */
static void multiply(const stream *flow, mrf_tensor_name name, float *left, int left_pitch,
                     const mrf_run_noise *noise, float *result, mrf_wanted wanted) {
    const mrf_tensor tensor = flow->job->stage->tensors[name];
    mrf_rounding rounding = {.limit = INFINITY};
    if (name == MRF_ANALYSIS || name == MRF_GATHER) {
        rounding = (mrf_rounding){name == MRF_GATHER ? QUIET_ENERGY : QUIET_PATCH, noise->guides,
                                  name == MRF_GATHER};
        rounding.levels.values += MRF_GUIDE_LEVEL;
    }
    flow->products->multiply((mrf_columns){left, tensor.rows, left_pitch}, noise->count,
                             flow->job->packed->tensors[name], &rounding, mrf_whole(result, tensor.columns),
                             wanted);
}

static mrf_window window_at(const stream *flow, const mrf_rows *rows, int row, chunk part) {
    mrf_window window = mrf_window_at(rows, row, flow->seen.top, flow->seen.bottom, flow->rows->zeros,
                                      flow->cells, flow->job->stage->groups);
    window.first = part.first;
    return window;
}

static mrf_cell_run run_of(const stream *flow, int row, chunk part, int hidden) {
    const int first = flow->seen.left + part.first;
    return (mrf_cell_run){flow->job->stage->stride, row, first, first + part.count, hidden};
}

static mrf_run_noise noise_of(const stream *flow, int row, chunk part) {
    return mrf_noise_at(flow->job, flow->rows, row, flow->seen.left, flow->seen.left + part.first,
                        part.count);
}

static void find_gains(const stream *flow, int block_row) {
    const mrf_stage *stage = flow->job->stage;
    const int first = flow->seen.left >> block_shift(stage),
              count = ((flow->seen.right - 1) >> block_shift(stage)) + 1 - first;
    const mrf_columns features = {mrf_observed_blocks(flow->job->observed, block_row)[first].features,
                                  stage->tensors[MRF_RESPONSE].rows + MRF_CODES, MRF_CONDITION_FLOATS};
    const mrf_columns gains =
        mrf_whole(mrf_row(&flow->rows->gains, block_row), stage->tensors[MRF_STEERING].columns);
    flow->products->multiply_exactly(features, count, flow->job->packed->tensors[MRF_RESPONSE], gains);
    flow->experts->exponentiate(gains.values, count, (size_t)gains.pitch, mrf_stage_gain_places(stage).bias);
}

static void respond(const stream *flow, int row, chunk part) {
    const mrf_stage_job *job = flow->job;
    const mrf_stage *stage = job->stage;
    const mrf_stage_rows *rows = flow->rows;
    const int inputs = stage->patch + stage->hidden_read;
    float *patches = rows->is_kept ? cells_of(&rows->patches, row, part, inputs) : rows->patches.values;
    float *responses = cells_of(&rows->responses, row, part, stage->filters);
    const mrf_run_noise noise = noise_of(flow, row, part);
    flow->patches->gather(job->from, run_of(flow, row, part, stage->hidden_read), true, patches);
    multiply(flow, MRF_ANALYSIS, patches, inputs, &noise, responses,
             share_of(flow, hidden_under(flow, job->from, row + 1, 0), part));
    flow->experts->square(responses, &noise, rows->product);
    multiply(flow, MRF_GATHER, rows->product, stage->filters, &noise,
             cells_of(&rows->energy, row, part, stage->groups),
             share_of(flow, hidden_under(flow, job->from, row + 1, 1), part));
}

static void weigh(const stream *flow, int row, chunk part) {
    const mrf_stage_job *job = flow->job;
    const int groups = job->stage->groups;
    float *weights = cells_of(&flow->rows->weights, row, part, 2 * groups);
    const mrf_run_noise noise = noise_of(flow, row, part);
    flow->experts->weigh(window_at(flow, &flow->rows->energy, row, part), job->packed->tensors[MRF_POOL],
                         &noise, weights);
    multiply(flow, MRF_CONTEXT_IN, weights, 2 * groups, &noise,
             cells_of(&flow->rows->mixed, row, part, groups), (mrf_wanted){0});
}

static void pull(const stream *flow, int row) {
    const mrf_stage_job *job = flow->job;
    for (int slot_row = row ? row + 1 : 0; slot_row <= row + 1 && slot_row < flow->tile.bottom; slot_row++)
        flow->patches->pull(job->from, &job->observed->state, job->lambda, job->stage->stride, slot_row,
                            flow->tile, job->to);
}

static void push(const stream *flow, int row, chunk part) {
    const mrf_stage_job *job = flow->job;
    const mrf_stage *stage = job->stage;
    const mrf_stage_rows *rows = flow->rows;
    float *spread = rows->is_kept ? cells_of(&rows->spread, row, part, stage->filters) : rows->spread.values;
    const mrf_run_noise noise = noise_of(flow, row, part);
    float *weights = cells_of(&rows->weights, row, part, 2 * stage->groups);
    flow->experts->consult(window_at(flow, &rows->mixed, row, part), job->packed->tensors[MRF_CONTEXT],
                           job->packed->tensors[MRF_GUIDANCE], &noise, weights);
    multiply(flow, MRF_SPREAD, weights, 2 * stage->groups, &noise, spread,
             share_of(flow, hidden_under(flow, job->to, row + 1, 0), part));
    flow->experts->force(spread, cells_of(&rows->responses, row, part, stage->filters), &noise,
                         rows->product);
    multiply(flow, MRF_SYNTHESIS, rows->product, stage->filters, &noise, rows->update,
             share_of(flow, hidden_under(flow, job->to, row + 1, 1), part));
    flow->patches->scatter(rows->update, run_of(flow, row, part, stage->hidden_written), flow->tile,
                           stage->hidden_read ? job->from : NULL, job->to);
}

/* An edge map shows the mean of a cell's weights u. */
static float edge_value(const mrf_stage_job *job, int row, int cell, const float *weights) {
    (void)row, (void)cell;
    float sum = 0;
    for (int group = 0; group < job->stage->groups; group++)
        sum += weights[group];
    return mrf_clamp(sum * 255 / (float)job->stage->groups, 0, 255);
}

static void draw(const stream *flow, int row, const mrf_sink *sink,
                 float (*value_of)(const mrf_stage_job *, int, int, const float *)) {
    const int stride = flow->job->stage->stride, groups = flow->job->stage->groups;
    const int left = flow->tile.left * stride, right = mrf_min(flow->tile.right * stride, sink->width);
    float *pixels = flow->rows->edges;
    for (int cell = flow->tile.left; cell * stride < right; cell++) {
        const float value =
            value_of(flow->job, row, cell,
                     mrf_row(&flow->rows->weights, row) + 2 * (size_t)groups * (cell - flow->seen.left));
        for (int i = 0; i < stride * sink->channels; i++)
            pixels[(cell * stride - left) * sink->channels + i] = value;
    }
    for (int y = row * stride; left < right && y < mrf_min((row + 1) * stride, sink->height); y++)
        sink->write(sink, left, y, right - left, pixels);
}

static void by_chunks(const stream *flow, int row, void (*step)(const stream *, int, chunk)) {
    const int size = MRF_CHUNK_PIXELS / flow->job->stage->stride, left = flow->seen.left;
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
        if (row < seen.bottom && (row == seen.top || row * job->stage->stride % MRF_BLOCK == 0))
            find_gains(&flow, row >> block_shift(job->stage));
        if (row < seen.bottom)
            by_chunks(&flow, row, respond);
        if (row - 1 >= mrf_max(tile.top - 2, 0) && row - 1 < down)
            by_chunks(&flow, row - 1, weigh);
        if (row - 2 >= mrf_max(tile.top - 1, 0)) {
            pull(&flow, row - 2);
            by_chunks(&flow, row - 2, push);
        }
        if (job->edge_map && row - 2 >= tile.top)
            draw(&flow, row - 2, job->edge_map, edge_value);
        if (job->uncertainty && row - 2 >= tile.top)
            draw(&flow, row - 2, job->uncertainty, mrf_stage_uncertainty);
    }
}
