/* What a raw file says of the shot, as EXIF tags. */
#ifndef SERVER_IMAGE_RAW_SHOT_H
#define SERVER_IMAGE_RAW_SHOT_H

#include "server/image/codec.h"

#include <libraw/libraw.h>

/* Fills the metadata's tags and XMP, from a file that is open. */
bool shot_read(const decoding *job, const libraw_data_t *raw);

#endif
