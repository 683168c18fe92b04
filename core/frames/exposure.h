/* How the exposure changes from one frame to another, as by flicker or bleaching. */
#ifndef MRF_FRAMES_EXPOSURE_H
#define MRF_FRAMES_EXPOSURE_H

#include <stddef.h>

/* Fits pair[0] = gain · pair[1] + offset to most of the pairs. Those that hold NaN are left out. */
void mrf_exposure_fit(const float (*pairs)[2], size_t count, float *gain, float *offset);

#endif
