/* Random fields with the correlations that a camera's processing leaves in its noise. */
#ifndef MRF_TRAIN_NOISE_FIELD_H
#define MRF_TRAIN_NOISE_FIELD_H

#include "core/base/random.h"
#include "core/noise/noise.h"

/* Fills the first `channels` of four square planes with a field of unit variance, and measures its
 * spectrum as mrf_noise defines it. */
void mrf_noise_field_draw(int side, int channels, mrf_random *random, float *planes,
                          float spectrum[3][MRF_NOISE_BANDS]);

#endif
