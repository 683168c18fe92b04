#include "core/inpaint/inpaint.h"

#include "core/base/numbers.h"
#include "core/inpaint/pyramid.h"

#include <string.h>

/* The coarser levels together take about this share of a level's time. */
#define COARSE_SHARE 0.3

static bool solve(const mrf_prior *prior, const mrf_problem *problem, const mrf_prior_method *options,
                  const mrf_context *context, mrf_mmse_report *worst, mrf_error *error) {
    if (options->map)
        return mrf_map_solve(prior, problem, options->map, context, error);
    mrf_mmse_report report;
    if (!mrf_mmse_solve(prior, problem, options->mmse, context, &report, error))
        return false;
    mrf_mmse_report_merge(worst, &report);
    return true;
}

/* Each call halves the picture, so the depth is at most the logarithm of its side. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool fill(const mrf_prior *prior, const mrf_problem *problem, const mrf_prior_method *options,
                 const mrf_context *context, mrf_mmse_report *report, mrf_error *error) {
    mrf_pyramid_level level;
    bool is_done = mrf_pyramid_level_start(&level, problem, error);
    if (is_done && level.has_deep_pixels) {
        const mrf_context first = mrf_context_part(context, 0, COARSE_SHARE);
        const mrf_context second = mrf_context_part(context, COARSE_SHARE, 1);
        is_done = fill(prior, &level.coarse, options, &first, report, error) &&
                  solve(prior, &level.narrowed, options, &second, report, error);
    } else if (is_done) {
        is_done = solve(prior, problem, options, context, report, error);
    }
    mrf_pyramid_level_free(&level);
    return is_done;
}

bool mrf_prior_solve(const mrf_prior *prior, const mrf_problem *problem, const mrf_prior_method *options,
                     const mrf_context *context, mrf_mmse_report *report, mrf_error *error) {
    *report = (mrf_mmse_report){0};
    if (!problem->missing)
        return solve(prior, problem, options, context, report, error);
    if (!memchr(problem->missing, 0, (size_t)problem->observed.width * (size_t)problem->observed.height))
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "the mask marks every pixel, so there is nothing to fill them from; it should be "
                        "bright only where the picture is damaged");
    return fill(prior, problem, options, context, report, error);
}

size_t mrf_inpaint_bytes(const mrf_prior *prior, const mrf_prior_method *options, int width, int height,
                         int channels, int threads) {
    size_t bytes = options->map
                       ? mrf_map_solve_bytes(prior, options->map, width, height, true, threads)
                       : mrf_mmse_solve_bytes(prior, options->mmse, width, height, channels, threads);
    for (; width > 1 || height > 1; width = mrf_ceil_div(width, 2), height = mrf_ceil_div(height, 2))
        bytes += mrf_pyramid_level_bytes(width, height, channels, options->mmse != NULL);
    return bytes;
}
