/* What ImageJ says of a TIFF's samples, in its description and in two private tags. */
#ifndef SERVER_IMAGE_TIFF_IMAGEJ_H
#define SERVER_IMAGE_TIFF_IMAGEJ_H

#include "core/base/image.h"
#include "server/image/tags.h"

/* Appends the description, with its display range and calibration made true of samples of another type. */
bool imagej_retype_description(const char *text, mrf_sample_type from, mrf_sample_type to,
                               byte_buffer *result, mrf_error *error);

/* Does the same for each channel's display range in the private tags. */
void imagej_retype_ranges(tag_set *tags, mrf_sample_type from, mrf_sample_type to);

/* Whether the private tags may hold pixels, as an overlay can. */
bool imagej_holds_pictures(const tag_set *tags);

#endif
