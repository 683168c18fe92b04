#ifndef SERVER_IMAGE_JPEG_READ_BANDS_H
#define SERVER_IMAGE_JPEG_READ_BANDS_H

#include "server/image/jpeg/segments.h"

/* Decodes a large file in parallel if its restart markers allow, and then sets `map->end`.
 * `header` has just read the file's header, and is left as it is. */
bool read_in_bands(decoding *job, j_decompress_ptr header, segment_map *map);

#endif
