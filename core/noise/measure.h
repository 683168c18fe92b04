/* Measures the noise in a picture: its level in each channel, how that depends on brightness, and its
 * spectrum. It reads a bounded number of blocks, and the result does not depend on the threads. */
#ifndef MRF_NOISE_MEASURE_H
#define MRF_NOISE_MEASURE_H

#include "core/base/context.h"
#include "core/base/raster.h"
#include "core/noise/noise.h"

#include <stdint.h>

typedef struct {
    mrf_source source;
    const uint8_t *missing; /* NULL, or one byte a pixel: non-zero where the value must not be used */
} mrf_noisy_page;

typedef struct {
    float low, high;
} mrf_limits;

typedef struct {
    mrf_noise noise;
    float sigma; /* the root mean square of the deviation over the picture */
    bool is_white;
    bool is_uniform; /* the same at every brightness and in every channel */
} mrf_measurement;

/* Pools pages of one size. `piles` are the levels at which extreme samples pile up, or infinite; the
 * measurement decides whether noise was clipped there. */
bool mrf_noise_measure(const mrf_noisy_page *pages, int page_count, mrf_limits piles,
                       const mrf_context *context, mrf_measurement *measurement, mrf_error *error);

/* The variance that one axis of a spectrum stands for. The block's mean counts as the coarsest band. */
float mrf_band_mean(const float bands[MRF_NOISE_BANDS]);

#endif
