/* The tags that go into a file: as an EXIF block, or among a TIFF's own. */
#ifndef SERVER_IMAGE_EXIF_H
#define SERVER_IMAGE_EXIF_H

#include "server/image/codec.h"

/* What the tags must say, since the format has no other place for it. */
typedef struct {
    int orientation;
    bool holds_resolution, holds_comments;
    bool swaps_resolution; /* the rows became columns */
    size_t max_bytes;      /* of a block; the largest tags give way */
} exif_needs;

/* Fills an empty set from the metadata's tags. */
bool exif_tags(encoding *job, const exif_needs *needs, tag_set *tags);

/* Fills an empty buffer, with the upload's own block where that will do. It stays empty if there is
 * nothing to say. */
bool exif_block(encoding *job, const exif_needs *needs, byte_buffer *block);

#endif
