/* What ImageJ says of a TIFF's samples, in its description and in two private tags. */
#ifndef SERVER_IMAGE_TIFF_IMAGEJ_H
#define SERVER_IMAGE_TIFF_IMAGEJ_H

#include "server/image/tiff/axes.h"

/* Appends the description, with its axes, display range and calibration made true of the changed pages. */
bool imagej_rewrite_description(const char *text, const axes_change *change, byte_buffer *result,
                                mrf_error *error);

/* Makes each channel's display range in the private tags true of samples of another type. */
void imagej_retype_ranges(tag_set *tags, mrf_sample_type from, mrf_sample_type to);

/* Whether the private tags may hold pixels, as an overlay can. */
bool imagej_holds_pictures(const tag_set *tags);

/* Whether they hold a selection or an overlay. */
bool imagej_holds_outlines(const tag_set *tags);

#endif
