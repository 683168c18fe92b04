/* How stored samples map to the models' scale of 0 to 255. */
#ifndef MRF_RESTORE_SCALE_H
#define MRF_RESTORE_SCALE_H

#include "core/base/image.h"
#include "core/base/raster.h"

/* level = (sample − offset) · gain */
typedef struct {
    double offset, gain;
} mrf_scale;

/* The type's whole range; 0 to 1 for floats. */
mrf_scale mrf_nominal_scale(mrf_sample_type type);

/* For `channels` channels from `first_channel` on, in pages of one type: the nominal scale where the data
 * roughly fills it, else one that spreads the data over 0 to 255. It reads a bounded number of samples. */
mrf_scale mrf_scale_of(const mrf_image *pages, int page_count, int first_channel, int channels);

#endif
