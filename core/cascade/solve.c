/* Runs a cascade down a picture in bands. Each stage lags far enough behind the one before to find all
 * its inputs ready, so no stage computes a row twice, and only a few hundred rows of state are alive. The
 * stages write to two states in turn. Within a band, a stage's tiles run in parallel. */
#include "core/cascade/cascade.h"

#include "core/base/memory.h"
#include "core/cascade/bound.h"
#include "core/cascade/stage.h"

enum {
    LAG = 4 * MRF_CASCADE_LONGEST_STRIDE, /* a tile reads up to 3.5 strides beyond its rows */
    BAND_PIXELS = 3 << 17,
    SHORTEST_BAND = 64,
    WIDEST_TILE = 512, /* in pixels; wider rows would fall out of the second cache */
    SHORTEST_TILE = 32,
    LARGEST_TILE_PIXELS = 1 << 17,
    TRANSFER_PIXELS = 1 << 14, /* for each task that reads or writes the picture */
};

typedef struct {
    const mrf_cascade *cascade;
    const mrf_problem *problem;
    const mrf_context *context;
    int band;
    mrf_condition condition;
    mrf_observation observed;
    mrf_state states[2];
    mrf_packed_stage packed[MRF_CASCADE_MOST_STAGES];
    mrf_bound bound;
} solve;

static size_t lay_out(solve *run, int width, int height, char *memory) {
    const mrf_cascade_shape *shape = &run->cascade->shape;
    mrf_arena arena = {memory, 0};
    run->band = mrf_round_up(mrf_max(BAND_PIXELS / mrf_max(width, 64), SHORTEST_BAND), LAG);
    const int kept_rows = run->band + (shape->stage_count + 2) * LAG;
    if (height <= kept_rows)
        run->band = 2 * kept_rows; /* it all fits, so each stage finishes in one pass */
    run->observed = mrf_observation_take(&arena, width, height, shape->channels, kept_rows);
    run->observed.condition = &run->condition;
    for (int i = 0; i < 2; i++)
        run->states[i] = mrf_state_take(&arena, width, height, shape->channels, shape->hidden, kept_rows);
    run->bound = mrf_bound_take(&arena, &run->observed);
    for (int i = 0; i < shape->stage_count; i++)
        run->packed[i] = mrf_packed_stage_take(&arena, &run->cascade->stages[i]);
    return arena.used;
}

/* The units (rows, blocks or slots) from `first` to `end` − 1, cut into equal parts. */
typedef struct {
    int first, end, parts;
} span;

static int span_edge(span whole, size_t part) {
    return whole.first + (int)((size_t)(whole.end - whole.first) * part / (size_t)whole.parts);
}

/* The units of `unit` pixels that the band ending at row `front` adds, of `total` in all. */
static span band_span(const solve *run, int front, int unit, int total) {
    return (span){mrf_min(mrf_max(front - run->band, 0) / unit, total),
                  mrf_min(mrf_max(front, 0) / unit, total), 1};
}

typedef void row_step(const solve *run, int row, float *room);

static const mrf_state *last_state(const solve *run) {
    return &run->states[(run->cascade->shape.stage_count - 1) % 2];
}

static void observe_row(const solve *run, int row, float *room) {
    mrf_transfer_kernels_for(run->context->isa)->observe(&run->problem->observed, row, &run->observed, room);
}

static void measure_row(const solve *run, int row, float *room) {
    mrf_bound_kernels_for(run->context->isa)
        ->measure(last_state(run), &run->observed, row, &run->bound, room);
}

static void limit_row(const solve *run, int row, float *room) {
    mrf_bound_kernels_for(run->context->isa)->limit(&run->observed, row, &run->bound, room);
}

static void deliver_row(const solve *run, int y, float *room) {
    const mrf_transfer_kernels *kernels = mrf_transfer_kernels_for(run->context->isa);
    const mrf_sink *sink = run->problem->image;
    float *planes = room + mrf_transfer_floats(&run->observed.state) / 2;
    mrf_bound_kernels_for(run->context->isa)->spread(&run->observed, y, &run->bound, room);
    kernels->read_result(last_state(run), &run->observed, y, room, planes);
    if (run->condition.is_clipped)
        kernels->unclip(&run->observed, y, planes);
    kernels->interleave(&run->observed.state, planes, room);
    sink->write(sink, 0, y, sink->width, room);
}

typedef struct {
    const solve *run;
    row_step *step;
    span rows;
} transfer;

static void transfer_rows(void *argument, size_t index, void *scratch) {
    const transfer *job = argument;
    for (int row = span_edge(job->rows, index); row < span_edge(job->rows, index + 1); row++)
        job->step(job->run, row, scratch);
}

static bool transfer_band(const solve *run, row_step *step, int front, int unit, mrf_error *error) {
    transfer job = {run, step,
                    band_span(run, front, unit, mrf_ceil_div(run->problem->observed.height, unit))};
    const int units_per_task = mrf_ceil_div(TRANSFER_PIXELS, run->observed.state.width * unit);
    job.rows.parts = mrf_ceil_div(job.rows.end - job.rows.first, units_per_task);
    const mrf_loop loop = {(size_t)job.rows.parts, mrf_transfer_floats(&run->observed.state) * sizeof(float),
                           transfer_rows, &job};
    return loop.count == 0 || mrf_parallel(run->context, loop, error);
}

typedef struct {
    mrf_stage_job job;
    span down, across;
    int cells;
} tiling;

static void run_tile(void *argument, size_t index, void *scratch) {
    const tiling *tiles = argument;
    const size_t row = index / (size_t)tiles->across.parts, column = index % (size_t)tiles->across.parts;
    const mrf_tile tile = {span_edge(tiles->down, row), span_edge(tiles->down, row + 1),
                           span_edge(tiles->across, column), span_edge(tiles->across, column + 1)};
    const mrf_stage_rows rows =
        mrf_stage_rows_take(&(mrf_arena){scratch, 0}, tiles->job.stage, tiles->cells, 0);
    mrf_stage_run(&tiles->job, tile, &rows);
}

/* Every cut costs a halo, so there are as few as give each thread an equal share of short tasks. Both
 * strides cut at the same places, so a thread finds its part of the state in its own cache. */
static void cut_tiles(tiling *tiles, int stride, int threads) {
    const int width = tiles->across.end, height = tiles->down.end - tiles->down.first;
    tiles->across.parts = mrf_ceil_div((width - 1) * stride, WIDEST_TILE);
    if (tiles->across.parts > threads)
        tiles->across.parts = mrf_round_up(tiles->across.parts, threads);
    const int tile_width = mrf_ceil_div(width, tiles->across.parts);
    tiles->cells = tile_width + MRF_STAGE_HALO;
    tiles->down.parts = mrf_ceil_div(height, LARGEST_TILE_PIXELS / (tile_width * stride * stride));
    while (tiles->down.parts * tiles->across.parts % threads &&
           height * stride / (tiles->down.parts + 1) >= SHORTEST_TILE)
        tiles->down.parts++;
}

static bool run_stage(const solve *run, int index, int front, mrf_error *error) {
    const mrf_stage *stage = &run->cascade->stages[index];
    const mrf_tile whole = mrf_whole_tile(&run->observed.state, stage->stride);
    tiling tiles = {
        .job = mrf_stage_job_of(run->cascade, index, &run->packed[index], run->context->isa, &run->observed,
                                index ? &run->states[(index - 1) % 2] : &run->observed.state,
                                &run->states[index % 2]),
        .down = band_span(run, front, stage->stride, whole.bottom),
        .across = {0, whole.right, 1},
    };
    if (tiles.down.first == tiles.down.end)
        return true;
    if (index + 1 == run->cascade->shape.stage_count) {
        tiles.job.edge_map = run->problem->weights;
        tiles.job.uncertainty = run->problem->uncertainty;
    }
    cut_tiles(&tiles, stage->stride, mrf_max(run->context->threads, 1));
    mrf_arena scratch = {0};
    mrf_stage_rows_take(&scratch, stage, tiles.cells, 0);
    return mrf_parallel(
        run->context,
        (mrf_loop){(size_t)tiles.down.parts * tiles.across.parts, scratch.used, run_tile, &tiles}, error);
}

static bool run_bands(const solve *run, mrf_error *error) {
    const int stages = run->cascade->shape.stage_count, height = run->problem->observed.height;
    for (int front = run->band, delivered = 0; delivered < height; front += run->band) {
        if (!transfer_band(run, observe_row, front, MRF_BLOCK, error))
            return false;
        for (int i = 0; i < stages; i++)
            if (!run_stage(run, i, front - (i + 1) * LAG, error))
                return false;
        delivered = front - (stages + 1) * LAG;
        if (run->problem->image &&
            !(transfer_band(run, measure_row, delivered + 2 * MRF_CELL, MRF_CELL, error) &&
              transfer_band(run, limit_row, delivered + MRF_CELL, MRF_CELL, error) &&
              transfer_band(run, deliver_row, delivered, 1, error)))
            return false;
        mrf_progress(run->context, mrf_clamp((float)delivered / (float)height, 0, 1));
    }
    return true;
}

size_t mrf_cascade_solve_bytes(const mrf_cascade *cascade, int width, int height) {
    return lay_out(&(solve){.cascade = cascade}, width, height, NULL);
}

bool mrf_cascade_solve(const mrf_cascade *cascade, const mrf_problem *problem, const mrf_context *context,
                       mrf_error *error) {
    const mrf_source *source = &problem->observed;
    if (problem->uncertainty && !cascade->has_survey)
        return mrf_fail(error, MRF_INVALID,
                        "this model has not learned its uncertainty; train it further, or use quality");
    if (source->channels != cascade->shape.channels || problem->noise->channels != source->channels ||
        problem->missing || (!cascade->has_survey && problem->found.map))
        return mrf_fail(error, MRF_INTERNAL, "the picture does not suit this cascade");
    solve run = {.cascade = cascade, .problem = problem, .context = context};
    char *memory = mrf_allocate(lay_out(&run, source->width, source->height, NULL), 1);
    if (!memory)
        return mrf_out_of_memory(error);
    lay_out(&run, source->width, source->height, memory);
    mrf_condition_on(problem->noise, problem->found, &run.condition);
    for (int i = 0; i < cascade->shape.stage_count; i++)
        mrf_stage_pack(&cascade->stages[i], cascade->weights, context->isa, &run.packed[i]);
    const bool ok = run_bands(&run, error);
    mrf_free(memory);
    return ok;
}
