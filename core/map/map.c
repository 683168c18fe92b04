/* Cuts a picture into tiles, and takes each from stored pixels through the solver and back. A tile is solved
 * with a halo of its neighbours' pixels, or of mirrored ones at the picture's edge. */
#include "core/map/map.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/map/axes.h"
#include "core/map/gaps.h"
#include "core/map/relaxation.h"

#include <stdatomic.h>
#include <string.h>

#define TILE_WIDTH 256
#define TILE_HEIGHT 176
#define TILES_PER_REPORT 64
#define HALO_PER_REACH 6
#define NARROWEST_HALO 16
#define WIDEST_HALO 48

/* Colour holds less detail than the grey pictures that priors know, and gains from more smoothing. */
#define CHROMA_NOISE_FACTOR 1.35F

typedef struct {
    int width, height, border, halo, columns, rows;
} tiling;

typedef struct {
    const mrf_problem *problem;
    const mrf_map_options *options;
    const mrf_context *context;
    mrf_bank *bank;
    mrf_source source; /* with the gaps filled */
    mrf_axes axes;
    mrf_tuning tunings[3]; /* for each axis */
    tiling tiles;
    size_t first_tile;
    atomic_bool was_cancelled;
} map_job;

/* Along one direction: a tile's own pixels, and the wider range that is solved. */
typedef struct {
    int first, count, solved_first, solved_count;
} span;

typedef struct {
    span across, down;
    mrf_relaxation solver;
    float *planes[3], *view, *pixels, *originals;
} tile;

/* A prior that sets its own iterations is well conditioned as tuned, so a pixel's influence fades quickly. */
static bool has_short_range(const mrf_prior *prior, const mrf_map_options *options, bool has_missing) {
    bool is_short = prior->tuning_count > 0 && !has_missing && options->lambda == 0 && options->steps == 0;
    for (int i = 0; i < prior->tuning_count; i++)
        is_short &= prior->tunings[i].iterations > 0;
    return is_short;
}

/* Known pixels without noise pass no influence on, so it travels only along the gaps. */
static int halo_for(const mrf_prior *prior, const mrf_map_options *options, bool has_missing,
                    bool is_noiseless) {
    const int narrow = mrf_max(HALO_PER_REACH * mrf_prior_reach(prior), NARROWEST_HALO);
    if (is_noiseless && prior->tuning_count > 0 && options->steps == 0)
        return mrf_min(3 * narrow / 2, WIDEST_HALO);
    return has_short_range(prior, options, has_missing) ? mrf_min(narrow, WIDEST_HALO) : WIDEST_HALO;
}

static tiling plan_tiles(const mrf_prior *prior, const mrf_map_options *options, int width, int height,
                         int halo) {
    const bool is_whole = options->solver == MRF_SOLVER_CHOLESKY || options->is_untiled;
    return (tiling){.width = width,
                    .height = height,
                    .border = mrf_prior_reach(prior),
                    .halo = halo,
                    .columns = is_whole ? 1 : mrf_ceil_div(width, TILE_WIDTH),
                    .rows = is_whole ? 1 : mrf_ceil_div(height, TILE_HEIGHT)};
}

static span span_of(const tiling *tiles, int index, int count, int size) {
    const int first = (int)((int64_t)size * index / count), end = (int)((int64_t)size * (index + 1) / count);
    const int solved_first = mrf_max(first - tiles->halo, -tiles->border);
    const int solved_end = mrf_min(end + tiles->halo, size + tiles->border);
    return (span){first, end - first, solved_first, solved_end - solved_first};
}

static int longest_span(const tiling *tiles, int count, int size) {
    return mrf_min(mrf_ceil_div(size, count) + 2 * tiles->halo, size + 2 * tiles->border);
}

static void lay_out_tile(tile *work, const mrf_bank *bank, mrf_isa isa, int width, int height,
                         mrf_arena *arena) {
    work->solver = mrf_relaxation_lay_out(bank, isa, width, height, arena);
    for (int c = 0; c < 3; c++)
        work->planes[c] = mrf_relaxation_take_plane(&work->solver, arena);
    work->view = mrf_relaxation_take_plane(&work->solver, arena);
    work->pixels = mrf_arena_take(arena, width, 3 * sizeof(float));
    work->originals = mrf_arena_take(arena, width, 3 * sizeof(float));
}

static size_t tile_bytes(const mrf_prior *prior, const tiling *tiles) {
    mrf_arena arena = {0};
    lay_out_tile(&(tile){0}, &(mrf_bank){.prior = prior, .reach = mrf_prior_reach(prior)}, MRF_ISA_BASELINE,
                 longest_span(tiles, tiles->columns, tiles->width),
                 longest_span(tiles, tiles->rows, tiles->height), &arena);
    return arena.used;
}

static bool is_noiseless(const map_job *job) {
    return job->axes.sigmas[0] == 0;
}

/* Sets a row of D, and says whether any pixel in it is missing. */
static bool load_precisions(const map_job *job, const tile *work, int y) {
    const int width = job->tiles.width, row = mrf_mirror(work->down.solved_first + y, job->tiles.height);
    const uint8_t *missing = job->problem->missing + (size_t)row * width;
    float *precision = work->solver.precision + (size_t)y * work->solver.stride;
    bool has_gap = false;
    for (int x = 0; x < work->solver.width; x++) {
        const bool is_missing = missing[mrf_mirror(work->across.solved_first + x, width)];
        precision[x] = is_missing ? 0 : is_noiseless(job) ? MRF_HELD_PRECISION : 1;
        has_gap |= is_missing;
    }
    return has_gap;
}

/* Says whether there is anything to solve. */
static bool load_tile(const map_job *job, const tile *work) {
    const mrf_relaxation *solver = &work->solver;
    mrf_relaxation_clear(solver);
    for (int c = 0; c < job->axes.count; c++)
        mrf_relaxation_zero_plane(solver, work->planes[c]);
    bool has_gaps = false;
    for (int y = 0; y < solver->height; y++) {
        const size_t row = (size_t)y * solver->stride;
        mrf_source_read_mirrored(&job->source, work->across.solved_first, work->down.solved_first + y,
                                 solver->width, work->pixels);
        mrf_axes_split(&job->axes, work->pixels, solver->width,
                       (float *[]){work->planes[0] + row, work->planes[1] + row, work->planes[2] + row});
        if (job->problem->missing)
            has_gaps |= load_precisions(job, work, y);
    }
    return has_gaps || !is_noiseless(job);
}

/* Without noise, known pixels come back as they were, free of the rounding in the change of axes. */
static void restore_known_pixels(const map_job *job, const tile *work, int y) {
    const int channels = job->axes.count;
    const uint8_t *missing = job->problem->missing;
    job->source.read(&job->source, work->across.first, y, work->across.count, work->originals);
    for (int x = 0; x < work->across.count; x++)
        if (!missing || !missing[(size_t)y * job->tiles.width + work->across.first + x])
            memcpy(work->pixels + x * channels, work->originals + x * channels, channels * sizeof(float));
}

static void store_tile(const map_job *job, const tile *work) {
    const mrf_sink *image = job->problem->image, *weights = job->problem->weights;
    const int x = work->across.first, count = work->across.count;
    for (int y = work->down.first; y < work->down.first + work->down.count; y++) {
        const size_t at =
            (size_t)(y - work->down.solved_first) * work->solver.stride + x - work->across.solved_first;
        if (weights)
            weights->write(weights, x, y, count, work->view + at);
        if (!image)
            continue;
        mrf_axes_join(&job->axes,
                      (float *[]){work->planes[0] + at, work->planes[1] + at, work->planes[2] + at}, count,
                      work->pixels);
        if (is_noiseless(job))
            restore_known_pixels(job, work, y);
        image->write(image, x, y, count, work->pixels);
    }
}

static mrf_tuning tuning_of_axis(const map_job *job, int axis) {
    mrf_tuning tuning =
        is_noiseless(job)
            ? mrf_prior_gap_tuning(job->bank->prior)
            : mrf_prior_tuning(job->bank->prior, job->axes.sigmas[axis] * (axis ? CHROMA_NOISE_FACTOR : 1));
    tuning.lambda = job->options->lambda > 0 ? job->options->lambda : tuning.lambda;
    tuning.steps = job->options->steps > 0 ? job->options->steps : tuning.steps;
    return tuning;
}

static bool solve_axis(const map_job *job, const tile *work, int axis, mrf_error *error) {
    if (job->options->solver == MRF_SOLVER_AUTO)
        return mrf_relax(&work->solver, work->planes[axis], job->context, error);
    const double axes = job->axes.count;
    const mrf_context part = mrf_context_part(job->context, axis / axes, (axis + 1) / axes);
    return mrf_relax_exactly(&work->solver, job->options->structures, work->planes[axis], &part, error);
}

static bool solve_tile(const map_job *job, size_t index, void *memory, mrf_error *error) {
    const tiling *tiles = &job->tiles;
    tile work = {.across = span_of(tiles, (int)(index % tiles->columns), tiles->columns, tiles->width),
                 .down = span_of(tiles, (int)(index / tiles->columns), tiles->rows, tiles->height)};
    lay_out_tile(&work, job->bank, job->context->isa, work.across.solved_count, work.down.solved_count,
                 &(mrf_arena){.base = memory});
    const bool has_work = load_tile(job, &work);
    for (int axis = 0; axis < (job->problem->image ? job->axes.count : 1); axis++) {
        mrf_relaxation_tune(&work.solver, job->tunings[axis], job->problem->missing != NULL);
        if (has_work && !solve_axis(job, &work, axis, error))
            return false;
        if (axis == 0 && job->problem->weights)
            mrf_relaxation_view_weights(&work.solver, work.planes[0], work.view);
    }
    store_tile(job, &work);
    return true;
}

static void tile_task(void *argument, size_t index, void *scratch) {
    map_job *job = argument;
    if (!solve_tile(job, job->first_tile + index, scratch, &(mrf_error){0}))
        job->was_cancelled = true;
}

static bool solve_in_tiles(map_job *job, mrf_error *error) {
    const size_t total = (size_t)job->tiles.columns * job->tiles.rows;
    mrf_loop loop = {
        .scratch_bytes = tile_bytes(job->bank->prior, &job->tiles), .task = tile_task, .argument = job};
    for (; job->first_tile < total; job->first_tile += loop.count) {
        const size_t left = total - job->first_tile;
        loop.count = left < 2 * TILES_PER_REPORT ? left : TILES_PER_REPORT;
        if (!mrf_parallel(job->context, loop, error))
            return false;
        if (job->was_cancelled)
            return mrf_fail(error, MRF_CANCELLED, "the work was cancelled");
        mrf_progress(job->context, (double)(job->first_tile + loop.count) / (double)total);
    }
    return true;
}

static bool solve_exactly(const map_job *job, mrf_error *error) {
    const tiling *tiles = &job->tiles;
    if (!mrf_cholesky_check_size(job->options->structures, job->bank->prior, tiles->width + 2 * tiles->border,
                                 tiles->height + 2 * tiles->border, error))
        return false;
    void *memory = mrf_allocate(tile_bytes(job->bank->prior, tiles), 1);
    const bool ok = memory ? solve_tile(job, 0, memory, error) : mrf_out_of_memory(error);
    mrf_free(memory);
    return ok;
}

bool mrf_map_solve(const mrf_prior *prior, const mrf_problem *problem, const mrf_map_options *options,
                   const mrf_context *context, mrf_error *error) {
    const mrf_source *observed = &problem->observed;
    map_job job = {.problem = problem,
                   .options = options,
                   .context = context,
                   .bank = mrf_bank_new(prior, error),
                   .source = *observed};
    mrf_axes_for_noise(problem->noise, observed->channels, &job.axes);
    job.tiles = plan_tiles(prior, options, observed->width, observed->height,
                           halo_for(prior, options, problem->missing != NULL, is_noiseless(&job)));
    for (int axis = 0; job.bank && axis < job.axes.count; axis++)
        job.tunings[axis] = tuning_of_axis(&job, axis);
    mrf_gap_filler *filler =
        job.bank && problem->missing ? mrf_gap_filler_new(observed, problem->missing, error) : NULL;
    if (filler)
        job.source = mrf_gap_filler_source(filler);
    const bool ok =
        job.bank && (filler || !problem->missing) &&
        (options->solver == MRF_SOLVER_AUTO ? solve_in_tiles(&job, error) : solve_exactly(&job, error));
    mrf_gap_filler_free(filler);
    mrf_free(job.bank);
    return ok;
}

size_t mrf_map_solve_bytes(const mrf_prior *prior, const mrf_map_options *options, int width, int height,
                           bool has_missing, int threads) {
    const tiling tiles =
        plan_tiles(prior, options, width, height, halo_for(prior, options, has_missing, false));
    size_t bytes =
        mrf_bank_bytes(prior) + tile_bytes(prior, &tiles) * mrf_min(threads, tiles.columns * tiles.rows);
    if (options->solver == MRF_SOLVER_CHOLESKY)
        bytes += mrf_relax_exactly_bytes(prior, width + 2 * tiles.border, height + 2 * tiles.border);
    return bytes + (has_missing ? mrf_gap_filler_bytes(width, height) : 0);
}
