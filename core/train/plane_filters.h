/* Filters on a square plane that wraps round, from which synthetic noise is made. */
#ifndef MRF_TRAIN_PLANE_FILTERS_H
#define MRF_TRAIN_PLANE_FILTERS_H

#include "core/noise/noise.h"

typedef struct {
    int side, count;
    float *spare; /* a plane that mrf_plane_blur overwrites */
    float dct[MRF_NOISE_BLOCK][MRF_NOISE_BLOCK];
} mrf_plane_filters;

mrf_plane_filters mrf_plane_filters_for(int side, float *spare);

/* to += weight · from, moved by `shift` samples. */
void mrf_plane_add_shifted(float *restrict to, const float *restrict from, int count, int shift,
                           float weight);

/* plane = keep · plane + (1 − keep) · its Gaussian blur. A keep above 1 sharpens. */
void mrf_plane_blur(const mrf_plane_filters *filters, float *plane, float across, float down, float keep);

void mrf_plane_scale(const mrf_plane_filters *filters, float *plane, float factor);
float mrf_plane_root_mean_square(const mrf_plane_filters *filters, const float *plane);

/* JPEG's rounding of DCT coefficients, coarser at high frequencies, on a grid that starts at `offset`. */
void mrf_plane_quantise(const mrf_plane_filters *filters, float *plane, int offset, float step);

/* The spectrum as mrf_noise defines it. */
void mrf_plane_spectrum(const mrf_plane_filters *filters, const float *plane,
                        float spectrum[MRF_NOISE_BANDS]);

#endif
