/* GDAL's tag for the sample value that stands for no measurement. */
#ifndef SERVER_IMAGE_TIFF_NODATA_H
#define SERVER_IMAGE_TIFF_NODATA_H

#include "core/base/image.h"
#include "server/image/tags.h"

/* False unless the tags name a value that samples of this type can have. */
bool nodata_read(const tag_set *tags, mrf_sample_type type, double *value);

/* Gives `to` the tag that is true of a page, which had the tags `from`. */
bool nodata_carry(const tag_set *from, const mrf_image *page, tag_set *to, mrf_error *error);

#endif
