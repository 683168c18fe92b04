/* Conversions between the common sample types and levels, in single precision. */
#ifndef MRF_RESTORE_PLANES_KERNELS_H
#define MRF_RESTORE_PLANES_KERNELS_H

#include "core/restore/planes.h"

/* Both take `count` pixels, from the sample numbered `first` on, of MRF_U8, MRF_U16 or MRF_F32. */
typedef struct {
    void (*read)(const mrf_planes *planes, size_t first, int count, float *levels);
    void (*write)(const mrf_planes *planes, size_t first, int count, const float *levels);
    /* Moves each pixel's levels under `plain_from` by up to half the width. The first moves by the phase, as
     * a signed fraction of 2³², which advances by MRF_SPREAD_ACROSS. */
    void (*dither)(const float *levels, int count, int channels, uint32_t phase, float width,
                   float plain_from, float *moved);
} mrf_planes_kernels;

MRF_DECLARE_KERNELS(mrf_planes_kernels)

#endif
