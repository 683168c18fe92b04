/* Synthetic noise of a detector that sees few photons, as in a microscope: Poisson counts, pulses of uneven
 * height, smear along the scan, an offset and read noise. */
#ifndef MRF_TRAIN_PHOTON_NOISE_H
#define MRF_TRAIN_PHOTON_NOISE_H

#include "core/base/random.h"
#include "core/noise/noise.h"

#define MRF_PHOTON_NOISE_PLANES 3

/* Takes a square patch of interleaved samples as the light, and replaces it with the detector's mean
 * signal. Returns the description of the noise. */
mrf_noise mrf_photon_noise_add(float *clean, int side, int channels, mrf_random *random, float *work,
                               float *noisy);

#endif
