/* Cuts a picture into tiles, so that memory stays bounded, and samples each with a halo of its neighbours'
 * pixels, or of mirrored ones at the picture's edge. The threads share the blocks of one tile. */
#include "core/sample/mmse.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/map/axes.h"
#include "core/map/gaps.h"
#include "core/sample/posterior.h"

#include <math.h>
#include <string.h>

enum { TILE_SIDE = 512, HALO = 16, BORDER = 3 };

typedef struct {
    int width, height, reach, columns, rows;
} tiling;

/* Along one direction: a tile's own pixels, and the wider range that is sampled. */
typedef struct {
    int first, count, sampled_first, sampled_count;
} span;

typedef struct {
    const mrf_prior *prior;
    const mrf_problem *problem;
    const mrf_mmse_options *options;
    mrf_source source; /* with the gaps filled */
    mrf_axes axes;
    tiling tiles;

    span across, down;
    float *observed[3], *precision;
    mrf_posterior posteriors[3];
    float *pixels, *other_pixels, *squares, *shifted; /* rows */
} job;

static tiling plan_tiles(const mrf_prior *prior, const mrf_mmse_options *options, int width, int height) {
    const bool is_whole = options->solver == MRF_SOLVER_CHOLESKY;
    return (tiling){width, height, mrf_prior_reach(prior), is_whole ? 1 : mrf_ceil_div(width, TILE_SIDE),
                    is_whole ? 1 : mrf_ceil_div(height, TILE_SIDE)};
}

static span span_of(int index, int count, int size, int reach) {
    const int first = (int)((int64_t)size * index / count), end = (int)((int64_t)size * (index + 1) / count);
    const int before = reach + (index > 0 ? HALO : BORDER),
              after = reach + (index + 1 < count ? HALO : BORDER);
    return (span){first, end - first, first - before, before + end - first + after};
}

static int longest_span(int count, int size, int reach) {
    return mrf_ceil_div(size, count) + 2 * (reach + (count > 1 ? HALO : BORDER));
}

static size_t lay_out(job *work, int channels, void *base) {
    const tiling *tiles = &work->tiles;
    const size_t width = (size_t)longest_span(tiles->columns, tiles->width, tiles->reach);
    const size_t pixels = width * (size_t)longest_span(tiles->rows, tiles->height, tiles->reach);
    mrf_arena arena = {.base = base};
    work->precision = mrf_arena_take(&arena, pixels, sizeof(float));
    for (int axis = 0; axis < channels; axis++) {
        work->observed[axis] = mrf_arena_take(&arena, pixels, sizeof(float));
        work->posteriors[axis].mean = mrf_arena_take(&arena, pixels, sizeof(float));
        work->posteriors[axis].variance = mrf_arena_take(&arena, pixels, sizeof(float));
        work->posteriors[axis].draw = mrf_arena_take(&arena, pixels, sizeof(float));
    }
    work->pixels = mrf_arena_take(&arena, 3 * width, sizeof(float));
    work->other_pixels = mrf_arena_take(&arena, 3 * width, sizeof(float));
    work->squares = mrf_arena_take(&arena, 3 * width, sizeof(float));
    work->shifted = mrf_arena_take(&arena, width, sizeof(float));
    return arena.used;
}

size_t mrf_mmse_solve_bytes(const mrf_prior *prior, const mrf_mmse_options *options, int width, int height,
                            int channels, int threads) {
    job work = {.tiles = plan_tiles(prior, options, width, height)};
    const int tile_width = longest_span(work.tiles.columns, width, work.tiles.reach);
    const int tile_height = longest_span(work.tiles.rows, height, work.tiles.reach);
    return lay_out(&work, channels, NULL) + mrf_gap_filler_bytes(width, height) +
           mrf_posterior_bytes(prior, options, tile_width, tile_height, threads);
}

static bool is_missing(const job *work, int x, int y) {
    const tiling *tiles = &work->tiles;
    return work->problem->missing &&
           work->problem->missing[(size_t)mrf_mirror(y, tiles->height) * (size_t)tiles->width +
                                  (size_t)mrf_mirror(x, tiles->width)];
}

static void load_tile(const job *work) {
    const int width = work->across.sampled_count;
    for (int y = 0; y < work->down.sampled_count; y++) {
        float *rows[3] = {0};
        for (int axis = 0; axis < work->axes.count; axis++)
            rows[axis] = work->observed[axis] + (ptrdiff_t)y * width;
        mrf_source_read_mirrored(&work->source, work->across.sampled_first, work->down.sampled_first + y,
                                 width, work->pixels);
        mrf_axes_split(&work->axes, work->pixels, width, rows);
    }
}

/* Says whether any pixel is free. A missing one on the rim lies in too few cliques, and is held. */
static bool set_precisions(const job *work, float sigma) {
    const int width = work->across.sampled_count, height = work->down.sampled_count, rim = work->tiles.reach;
    const float known = sigma > 0 ? 1 / (sigma * sigma) : INFINITY;
    bool has_free_pixel = false;
    for (int y = 0; y < height; y++) {
        float *row = work->precision + (ptrdiff_t)y * width;
        for (int x = 0; x < width; x++) {
            const bool is_on_rim = mrf_min(x, y) < rim || x >= width - rim || y >= height - rim;
            const bool is_gap =
                is_missing(work, work->across.sampled_first + x, work->down.sampled_first + y);
            row[x] = !is_gap ? known : is_on_rim ? INFINITY : 0;
            has_free_pixel |= row[x] < INFINITY;
        }
    }
    return has_free_pixel;
}

static bool sample_axis(const job *work, int axis, uint64_t seed, const mrf_context *context,
                        mrf_mmse_report *worst, mrf_error *error) {
    const float sigma = work->axes.sigmas[axis];
    const mrf_field field = {work->across.sampled_count, work->down.sampled_count, work->observed[axis],
                             work->precision};
    const mrf_posterior *posterior = &work->posteriors[axis];
    if (!set_precisions(work, sigma)) {
        const size_t bytes = sizeof(float) * (size_t)field.width * (size_t)field.height;
        memcpy(posterior->mean, field.observed, bytes);
        memcpy(posterior->draw, field.observed, bytes);
        memset(posterior->variance, 0, bytes);
        return mrf_keep_going(context, error);
    }
    mrf_mmse_options options = *work->options;
    options.seed = seed;
    mrf_mmse_report report;
    const float gain = mrf_prior_tuning(work->prior, sigma).gain;
    if (!mrf_posterior_estimate(work->prior, gain, &field, &options, context, posterior, &report, error))
        return false;
    mrf_mmse_report_merge(worst, &report);
    return true;
}

/* Without noise, known pixels come back as they were, free of the rounding in the change of axes. */
static void write_row(const job *work, const mrf_sink *sink, float *const rows[3], int y) {
    const int first = work->across.first, count = work->across.count;
    const size_t channels = (size_t)work->axes.count;
    mrf_axes_join(&work->axes, rows, count, work->pixels);
    if (work->axes.sigmas[0] == 0) {
        work->source.read(&work->source, first, y, count, work->other_pixels);
        for (size_t x = 0; x < (size_t)count; x++) {
            if (!is_missing(work, first + (int)x, y))
                memcpy(work->pixels + x * channels, work->other_pixels + x * channels,
                       channels * sizeof(float));
        }
    }
    sink->write(sink, first, y, count, work->pixels);
}

/* The axes are independent, so the squares of what one deviation along each does to a channel add up. */
static void write_uncertainty(const job *work, float *const means[3], ptrdiff_t at, int y) {
    const int count = work->across.count, samples = count * work->axes.count;
    float *squares = work->squares, *centre = work->pixels, *moved = work->other_pixels;
    memset(squares, 0, sizeof(float) * (size_t)samples);
    mrf_axes_join(&work->axes, means, count, centre);
    for (int axis = 0; axis < work->axes.count; axis++) {
        float *rows[3] = {means[0], means[1], means[2]};
        rows[axis] = work->shifted;
        for (int side = -1; side <= 1; side += 2) {
            for (int x = 0; x < count; x++)
                rows[axis][x] = means[axis][x] + (float)side * sqrtf(work->posteriors[axis].variance[at + x]);
            mrf_axes_join(&work->axes, rows, count, moved);
            for (int i = 0; i < samples; i++)
                squares[i] += (moved[i] - centre[i]) * (moved[i] - centre[i]) / 2;
        }
    }
    for (int i = 0; i < samples; i++)
        squares[i] = sqrtf(squares[i]);
    work->problem->uncertainty->write(work->problem->uncertainty, work->across.first, y, count, squares);
}

static void store_tile(const job *work) {
    const mrf_problem *problem = work->problem;
    for (int y = work->down.first; y < work->down.first + work->down.count; y++) {
        const ptrdiff_t at = (ptrdiff_t)(y - work->down.sampled_first) * work->across.sampled_count +
                             (work->across.first - work->across.sampled_first);
        float *means[3] = {0}, *draws[3] = {0};
        for (int axis = 0; axis < work->axes.count; axis++) {
            means[axis] = work->posteriors[axis].mean + at;
            draws[axis] = work->posteriors[axis].draw + at;
        }
        if (problem->image)
            write_row(work, problem->image, means, y);
        if (problem->sample)
            write_row(work, problem->sample, draws, y);
        if (problem->uncertainty)
            write_uncertainty(work, means, at, y);
    }
}

static bool sample_tiles(job *work, const mrf_context *context, mrf_mmse_report *report, mrf_error *error) {
    const tiling *tiles = &work->tiles;
    const int axes = work->axes.count;
    const double planes = (double)tiles->columns * tiles->rows * axes;
    for (int tile = 0; tile < tiles->columns * tiles->rows; tile++) {
        work->across = span_of(tile % tiles->columns, tiles->columns, tiles->width, tiles->reach);
        work->down = span_of(tile / tiles->columns, tiles->rows, tiles->height, tiles->reach);
        load_tile(work);
        for (int plane = tile * axes; plane < (tile + 1) * axes; plane++) {
            const mrf_context part = mrf_context_part(context, plane / planes, (plane + 1) / planes);
            const uint64_t seed = mrf_random_stream(work->options->seed, (uint64_t)plane).state;
            if (!sample_axis(work, plane % axes, seed, &part, report, error))
                return false;
            mrf_progress(&part, 1);
        }
        store_tile(work);
    }
    if (report->samples == 0) /* nothing was uncertain */
        *report = (mrf_mmse_report){.r_hat = 1, .has_converged = true};
    return true;
}

bool mrf_mmse_solve(const mrf_prior *prior, const mrf_problem *problem, const mrf_mmse_options *options,
                    const mrf_context *context, mrf_mmse_report *report, mrf_error *error) {
    *report = (mrf_mmse_report){0};
    if (options->chains < 0 || options->chains > MRF_MAX_CHAINS || options->max_samples < 0 ||
        options->max_samples > MRF_MAX_SAMPLES)
        return mrf_fail(error, MRF_INVALID, "MMSE takes up to %d chains and %d samples", MRF_MAX_CHAINS,
                        MRF_MAX_SAMPLES);
    const mrf_source *observed = &problem->observed;
    mrf_gap_filler *filler = problem->missing ? mrf_gap_filler_new(observed, problem->missing, error) : NULL;
    if (problem->missing && !filler)
        return false;
    job work = {prior, problem, options, filler ? mrf_gap_filler_source(filler) : *observed,
                .tiles = plan_tiles(prior, options, observed->width, observed->height)};
    mrf_axes_for_noise(problem->noise, observed->channels, &work.axes);
    void *memory = mrf_allocate(lay_out(&work, observed->channels, NULL), 1);
    (void)lay_out(&work, observed->channels, memory);
    const bool is_done = memory ? sample_tiles(&work, context, report, error) : mrf_out_of_memory(error);
    mrf_free(memory);
    mrf_gap_filler_free(filler);
    return is_done;
}
