/* A first guess at missing pixels, by pull-push interpolation: average the known pixels down a pyramid,
 * then fill what each level lacks from the coarser one. */
#ifndef MRF_MAP_GAPS_H
#define MRF_MAP_GAPS_H

#include "core/base/error.h"
#include "core/base/raster.h"

#include <stddef.h>
#include <stdint.h>

typedef struct mrf_gap_filler mrf_gap_filler;

/* The caller keeps `observed` and `missing`, which has a byte a pixel. */
mrf_gap_filler *mrf_gap_filler_new(const mrf_source *observed, const uint8_t *missing, mrf_error *error);

/* Accepts NULL. */
void mrf_gap_filler_free(mrf_gap_filler *filler);

/* The picture with its gaps filled. Without any known pixel it is mid grey. */
mrf_source mrf_gap_filler_source(const mrf_gap_filler *filler);

size_t mrf_gap_filler_bytes(int width, int height);

#endif
