/* Points for the curve of deviation against brightness. Blocks are sorted into bins of brightness, and the
 * flattest in each give a point. */
#ifndef MRF_NOISE_POINTS_H
#define MRF_NOISE_POINTS_H

#include "core/noise/fit.h"

#define MRF_BINS 16 /* even in the square root of brightness */

/* Sums over a bin's flattest blocks. */
typedef struct {
    float count, brightness;
    float fine, coarse; /* the variance that the finer and the coarser bands suggest */
    float population;   /* of the whole bin */
} mrf_bin;

typedef struct {
    float values[MRF_BINS]; /* the logarithm of the variance, before clipping */
    float errors[MRF_BINS]; /* the values' standard errors; infinite for an empty bin */
    float levels[MRF_BINS];
    float places[MRF_BINS]; /* the logarithm of brightness above black */
} mrf_log_curve;

void mrf_gather_bins(mrf_noise_fit *fit, int channel, mrf_bin bins[MRF_BINS]);

/* Undoes clipping, discounts texture, and says how far each point can be trusted. */
mrf_log_curve mrf_points_of(const mrf_noise_fit *fit, const mrf_bin bins[MRF_BINS]);

#endif
