/* Sets of clean grey patches, for learning, for tuning and for generative evaluation. */
#ifndef MRF_CD_PATCHES_H
#define MRF_CD_PATCHES_H

#include "core/base/random.h"
#include "core/base/raster.h"

/* Reads a square of a picture's brightness from a random place, and mirrors a picture that is too small. */
void mrf_cut_grey_patch(const mrf_source *picture, int side, mrf_random *random, float *patch);

/* Spreads values over their rounding interval, as a density that met exact zeros would grow without bound.
 * They count from the first, to keep the digits of sums. */
void mrf_dither_patch(const float *clean, int pixels, mrf_random *random, float *dithered);

#endif
