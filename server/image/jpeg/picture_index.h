/* The index of the pictures that follow the first in one file (the Multi-Picture Format).
 * Its offsets count from its own start. */
#ifndef SERVER_IMAGE_JPEG_PICTURE_INDEX_H
#define SERVER_IMAGE_JPEG_PICTURE_INDEX_H

#include "server/image/tags.h"

typedef struct {
    bool is_big_endian;
    size_t entries; /* where they start in the index's bytes */
    size_t count;   /* 0 if the index is damaged */
} picture_index;

bool picture_index_read(const uint8_t *bytes, size_t size, picture_index *index, mrf_error *error);

/* Whether it lists the frames of a stereo pair, a panorama or several angles. */
bool picture_index_has_views(const picture_index *index, const uint8_t *bytes);

/* Records the first picture's new size, and that the others have moved by `shift`, modulo 2^32. */
void picture_index_update(const picture_index *index, uint8_t *bytes, size_t first_size, size_t shift);

#endif
