/* Sets of clean grey patches, for tuning and for generative evaluation. */
#ifndef MRF_CD_PATCHES_H
#define MRF_CD_PATCHES_H

#include "core/base/random.h"
#include "core/base/raster.h"

/* Reads a square of a picture's brightness from a random place, and mirrors a picture that is too small. */
void mrf_cut_grey_patch(const mrf_source *picture, int side, mrf_random *random, float *patch);

#endif
