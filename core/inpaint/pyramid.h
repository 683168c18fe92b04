/* Splits a problem with wide holes in two: the same picture at half the size, and the picture itself with the
 * depths of its holes taken from that one's result. */
#ifndef MRF_INPAINT_PYRAMID_H
#define MRF_INPAINT_PYRAMID_H

#include "core/base/error.h"
#include "core/noise/problem.h"

#include <stddef.h>

/* It points into itself, and must not be moved. */
typedef struct {
    bool has_deep_pixels; /* if not, the problem needs no split, and the next two are not set */
    mrf_problem coarse;   /* to be solved first */
    mrf_problem narrowed; /* writes the original problem's results */

    const mrf_problem *original;
    uint8_t *distances; /* of each pixel from a deep one, capped */
    uint8_t *narrowed_missing;
    void *coarse_memory;
    mrf_noise coarse_noise;
    mrf_sink coarse_image, coarse_uncertainty, coarse_sample;
    mrf_sink narrowed_uncertainty, narrowed_sample;
    float *mean, *deviation, *draw; /* the coarse results */
} mrf_pyramid_level;

/* `problem` has missing pixels and known ones, and outlives the level. Free it also after a failure. */
bool mrf_pyramid_level_start(mrf_pyramid_level *level, const mrf_problem *problem, mrf_error *error);

void mrf_pyramid_level_free(mrf_pyramid_level *level);

/* `has_spread` says that the problem may ask for an uncertainty or a sample. */
size_t mrf_pyramid_level_bytes(int width, int height, int channels, bool has_spread);

#endif
