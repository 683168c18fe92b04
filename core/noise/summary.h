/* One description of the noise for whole pictures, from their maps. The priors go by it, and it is what users
 * are shown. */
#ifndef MRF_NOISE_SUMMARY_H
#define MRF_NOISE_SUMMARY_H

#include "core/noise/map.h"

typedef struct {
    mrf_noise noise;
    float sigma; /* the root mean square of the deviation, over the picture but for its blank areas */
    bool is_white;
    bool is_uniform; /* the same at every brightness and in every channel */
} mrf_noise_summary;

/* The maps have the same channels and scale. */
mrf_noise_summary mrf_noise_summarise(const mrf_noise_map *const *maps, int count);

#endif
