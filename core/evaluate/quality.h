/* How close a result is to the truth. Pictures are interleaved floats, and results are clipped to 0 to 255
 * before they are compared, as in the papers. */
#ifndef MRF_EVALUATE_QUALITY_H
#define MRF_EVALUATE_QUALITY_H

#include "core/base/error.h"

#include <stddef.h>

/* In decibels, and at most 100. */
double mrf_psnr(const float *truth, const float *result, size_t count);

/* The structural similarity of Wang, Bovik, Sheikh and Simoncelli: the mean over channels and over all 11×11
 * Gaussian windows inside the picture. Along a shorter side the window shrinks to fit. */
bool mrf_ssim(const float *truth, const float *result, int width, int height, int channels, double *ssim,
              mrf_error *error);

#endif
