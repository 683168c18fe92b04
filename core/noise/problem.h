/* One restoration, as every solver receives it. */
#ifndef MRF_NOISE_PROBLEM_H
#define MRF_NOISE_PROBLEM_H

#include "core/base/raster.h"
#include "core/noise/map.h"

#include <stdint.h>

/* The noise at each place, and how much of it is to go. */
typedef struct {
    const mrf_noise_map *map;
    float strength, chroma_strength;
    int left, top; /* the map's block at which the picture starts */
    /* NULL, or for each cell the share of the variance that is left after frames were merged. Clipping came
     * before that. These also hold where there is no map. */
    const float *shares;
    int cells_across;
    float mean_share;
} mrf_found_noise;

typedef struct {
    mrf_source observed;
    const mrf_noise *noise;
    const uint8_t *missing; /* NULL, or one byte a pixel: non-zero where the value must not be used */

    /* Where the results go, unrounded and unclipped. Those that are NULL are not computed. */
    const mrf_sink *image;
    const mrf_sink *weights;     /* one channel: 255 where the experts smooth fully, 0 on a sharp edge */
    const mrf_sink *uncertainty; /* the posterior standard deviation */
    const mrf_sink *sample;      /* one posterior draw */

    mrf_found_noise found; /* a cascade goes by its map, if there is one, in place of `noise` */
} mrf_problem;

#endif
