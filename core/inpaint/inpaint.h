/* Fills missing pixels by MAP or MMSE, and removes any noise from the rest.
 *
 * A prior with small filters carries information only a few pixels a step. So the depths of a wide hole are
 * first filled in a picture of half the size, and so on, and each solve meets only narrow gaps.
 *
 * Sampling a wide hole directly would not only be slow. The priors know nothing of large shapes, and drift to
 * a smooth fill whose variance falls with the depth. The pyramid takes pictures to be alike at all scales. */
#ifndef MRF_INPAINT_INPAINT_H
#define MRF_INPAINT_INPAINT_H

#include "core/sample/mmse.h"

/* Exactly one is set. */
typedef struct {
    const mrf_map_options *map;
    const mrf_mmse_options *mmse;
} mrf_prior_method;

/* Writes what mrf_map_solve or mrf_mmse_solve would, and is the same as they are when `problem->missing` is
 * NULL. Where the noise's level is 0, known pixels come back exactly. It fails with MRF_UNPROCESSABLE if
 * every pixel is missing. MAP leaves `report` zeroed. */
bool mrf_prior_solve(const mrf_prior *prior, const mrf_problem *problem, const mrf_prior_method *options,
                     const mrf_context *context, mrf_mmse_report *report, mrf_error *error);

/* The memory that it allocates, if up to `threads` of its tasks run at once. */
size_t mrf_inpaint_bytes(const mrf_prior *prior, const mrf_prior_method *options, int width, int height,
                         int channels, int threads);

#endif
