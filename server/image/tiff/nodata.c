#include "server/image/tiff/nodata.h"

#include "core/restore/samples.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_BYTES 400 /* some programs write the largest double in full */

bool nodata_read(const tag_set *tags, mrf_sample_type type, double *value) {
    const tag *entry = tags_find(tags, TIFFTAG_GDAL_NODATA);
    if (!entry || entry->size >= TEXT_BYTES)
        return false;
    char text[TEXT_BYTES] = "", *end = NULL;
    memcpy(text, tag_bytes(tags, entry), entry->size);
    *value = strtod(text, &end);
    /* The largest float is often written with too few digits to name it. */
    if (type == MRF_F32)
        *value = fabs(fabs(*value) / FLT_MAX - 1) < 2e-6 ? copysign(FLT_MAX, *value) : (float)*value;
    const mrf_range range = mrf_nominal_range(type);
    return end != text &&
           (mrf_is_float(type) || (*value == round(*value) && *value >= range.low && *value <= range.high));
}

bool nodata_carry(const tag_set *from, const mrf_image *page, tag_set *to, mrf_error *error) {
    tags_remove(to, TIFFTAG_GDAL_NODATA);
    if (!page->has_nodata)
        return true;
    double before = 0;
    if (nodata_read(from, page->type, &before) && before == page->nodata) {
        const tag *entry = tags_find(from, TIFFTAG_GDAL_NODATA);
        return tags_add(to, *entry, tag_bytes(from, entry), error);
    }
    char text[TEXT_BYTES];
    snprintf(text, sizeof text, "%.17g", page->nodata);
    return tags_put(to, TIFFTAG_GDAL_NODATA, TIFF_ASCII, text, strlen(text) + 1, error);
}
