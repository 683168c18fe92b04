/* Synthetic sensor noise: shot and read noise through a tone curve, then demosaicing, a colour matrix,
 * smoothing, sharpening and JPEG, each drawn at random. */
#ifndef MRF_TRAIN_CAMERA_NOISE_H
#define MRF_TRAIN_CAMERA_NOISE_H

#include "core/base/random.h"
#include "core/noise/noise.h"

/* Adds unclipped noise to a square patch of interleaved samples, at least 8 pixels wide. Returns its
 * description. `work` holds MRF_NOISE_FIELD_PLANES. */
mrf_noise mrf_camera_noise_add(const float *clean, int side, int channels, mrf_random *random, float *work,
                               float *noisy);

#endif
