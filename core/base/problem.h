/* One restoration, as every solver receives it. */
#ifndef MRF_BASE_PROBLEM_H
#define MRF_BASE_PROBLEM_H

#include "core/base/raster.h"
#include "core/noise/noise.h"

#include <stdint.h>

typedef struct {
    mrf_source observed;
    const mrf_noise *noise;
    const uint8_t *missing; /* NULL, or one byte a pixel: non-zero where the value must not be used */

    /* Where the results go, unrounded and unclipped. Those that are NULL are not computed. */
    const mrf_sink *image;
    const mrf_sink *weights;     /* one channel: 255 where the experts smooth fully, 0 on a sharp edge */
    const mrf_sink *uncertainty; /* the posterior standard deviation */
    const mrf_sink *sample;      /* one posterior draw */
} mrf_problem;

#endif
