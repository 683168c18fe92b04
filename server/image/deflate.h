/* Quick compression of the differences between neighbouring samples. */
#ifndef SERVER_IMAGE_DEFLATE_H
#define SERVER_IMAGE_DEFLATE_H

#include "server/support/buffer.h"

#include <isa-l/igzip_lib.h>

typedef struct {
    struct isal_huff_histogram histogram;
    struct isal_hufftables codes;
    struct isal_zstream stream;
    _Alignas(16) uint8_t tokens[ISAL_DEF_LVL3_DEFAULT];
} deflate_workspace;

/* Appends one piece of a zlib stream, made of under 2 GB. Pieces end on a byte and refer to no other, so they
 * can be made in parallel. The caller adds the stream's checksum. The workspace may be uninitialised. */
bool deflate_piece(deflate_workspace *workspace, const uint8_t *bytes, size_t size, bool is_first,
                   bool is_last, byte_buffer *output, mrf_error *error);

/* Appends a whole zlib stream. */
bool deflate_stream(deflate_workspace *workspace, const uint8_t *bytes, size_t size, byte_buffer *output,
                    mrf_error *error);

#endif
