/* Lets solvers read and write one or three channels of a stored image. */
#ifndef MRF_RESTORE_PLANES_H
#define MRF_RESTORE_PLANES_H

#include "core/base/raster.h"
#include "core/restore/scale.h"
#include "core/simd/isa.h"

/* No solver could square a level much beyond this. */
#define MRF_MAX_LEVEL 1e6F

typedef struct {
    const mrf_image *image;
    int first_channel, channels; /* 1 or 3 of them */
    mrf_scale scale;
    mrf_isa isa;
    float stand_in;  /* what NaN reads as, and a level beyond ±MRF_MAX_LEVEL */
    bool keeps_sums; /* integers are rounded up or down in turn, so that an area keeps its sum */
} mrf_planes;

/* The caller keeps `planes`. */
mrf_source mrf_planes_source(const mrf_planes *planes);

/* Integers are rounded and clipped; floats are neither. The caller keeps `planes`. */
mrf_sink mrf_planes_sink(mrf_planes *planes);

#endif
