/* How stored samples map to the models' scale of 0 to 255. */
#ifndef MRF_RESTORE_SCALE_H
#define MRF_RESTORE_SCALE_H

#include "core/restore/samples.h"

/* level = (sample − offset) · gain */
typedef struct {
    double offset, gain;
} mrf_scale;

/* The scale that takes a range, which is not empty, to 0 and 255. */
mrf_scale mrf_scale_over(mrf_range range);

/* The type's whole range; 0 to 1 for floats. */
mrf_scale mrf_nominal_scale(mrf_sample_type type);

typedef struct {
    /* A nominal range where the data roughly fills it, else one that spreads the data over 0 to 255. */
    mrf_scale scale;
    bool is_nominal;
} mrf_scale_choice;

/* Looks at a few thousand visible samples of `channels` channels from `first_channel` on, in pages of one
 * type. `mask` is NULL, or has a byte a pixel that is non-zero where no page may be read. */
mrf_scale_choice mrf_choose_scale(const mrf_image *pages, int page_count, int first_channel, int channels,
                                  const uint8_t *mask);

/* The chosen scale alone. */
mrf_scale mrf_scale_of(const mrf_image *pages, int page_count, int first_channel, int channels);

#endif
