/* The tags of an uploaded DNG that LibRaw does not apply, and that the DNG made from it must repeat. */
#ifndef SERVER_IMAGE_RAW_DNG_TAGS_H
#define SERVER_IMAGE_RAW_DNG_TAGS_H

#include "server/image/codec.h"

#define TAG_OPCODES_ON_SENSOR 51009
#define PHOTOMETRIC_LINEAR_RAW 34892

/* Fills an empty set with the first directory, overlaid with that of the sensor's data. Fails if the file
 * ends before that data does, which LibRaw does not always notice. */
bool dng_tags_read(const decoding *job, tag_set *tags);

/* Puts those that still hold for the decoded page in the metadata. */
bool dng_tags_keep(const decoding *job, const tag_set *tags);

/* Whether a tag still holds for a part of the picture. */
bool dng_tag_describes_colour(const tag *entry);

#endif
