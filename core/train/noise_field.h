/* Random fields with the correlations that a camera's processing leaves in its noise. */
#ifndef MRF_TRAIN_NOISE_FIELD_H
#define MRF_TRAIN_NOISE_FIELD_H

#include "core/base/random.h"
#include "core/noise/noise.h"

#define MRF_NOISE_FIELD_PLANES 6

/* A square patch of interleaved samples, and the deviation that the field will be scaled to on it. */
typedef struct {
    int side, channels;
    const float *clean;
    float deviation;
} mrf_scene;

/* Fills the first `channels` of the square planes with a field of about unit variance. Its spectrum is
 * measured as it is where the scene is flat, since only there can a picture's noise be measured. */
void mrf_noise_field_draw(const mrf_scene *scene, mrf_random *random, float *planes,
                          float spectrum[3][MRF_NOISE_BANDS]);

#endif
