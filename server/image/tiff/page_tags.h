/* Which of a TIFF's tags outlive its samples, and the tags of the pages that are written. */
#ifndef SERVER_IMAGE_TIFF_PAGE_TAGS_H
#define SERVER_IMAGE_TIFF_PAGE_TAGS_H

#include "server/image/codec.h"

/* False for a tag that locates or codes the samples, or holds offsets or a copy of the noisy picture. */
bool tag_outlives_samples(const tag *entry);

/* The same, and false too for what only a TIFF has a use for, or what the metadata holds apart. */
bool tag_suits_exif(const tag *entry);

/* How one directory is written. A page whose alpha came from a mask has two. */
typedef struct {
    const mrf_image *page;
    const tiff_page_metadata *origin; /* NULL unless it came from a TIFF */
    mrf_image shape;                  /* as it is stored; the samples are the page's */
    bool is_mask;
    int planes, alpha_channel;
    bool is_compressed, has_predictor;
    int strip_rows;
    size_t first_strip, strip_count; /* among those of the file */
} page_plan;

/* Fills an empty set with all of a page's tags but those that locate its strips. */
bool page_tags(encoding *job, const page_plan *plan, tag_set *tags);

#endif
