/* A PNG's chunks. They are walked here, not in libpng, so that metadata is copied exactly and the compressed
 * samples can go to a faster inflater. */
#ifndef SERVER_IMAGE_PNG_CHUNKS_H
#define SERVER_IMAGE_PNG_CHUNKS_H

#include "server/image/codec.h"

#include <string.h>

#define CHUNK_HEADER_BYTES 8
#define CHUNK_OVERHEAD 12
#define CHUNK_XMP_KEYWORD "XML:com.adobe.xmp"
#define METRES_AN_INCH 0.0254

typedef struct {
    const uint8_t *type;
    const uint8_t *data;
    size_t size;
} chunk;

/* Steps to the next chunk, or from a zeroed one to the first. False after IEND or where the file ends. */
bool chunk_next(const decoding *job, chunk *current);

bool chunk_is_intact(const chunk *current);

static inline bool chunk_is(const chunk *current, const char *type) {
    return memcmp(current->type, type, 4) == 0;
}

/* Fills in the length, type and checksum around `size` bytes that lie CHUNK_HEADER_BYTES after `start`. */
void chunk_seal(uint8_t *start, const char *type, size_t size);

bool chunk_append(byte_buffer *file, const char *type, const void *data, size_t size, mrf_error *error);

/* Takes the metadata from all chunks, and refuses an animation. */
bool chunks_read_metadata(decoding *job);

/* Appends the chunks that go between the header and the samples. */
bool chunks_write_metadata(encoding *job);

#endif
