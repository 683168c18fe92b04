/* Quick compression with ISA-L. */
#ifndef SERVER_IMAGE_DEFLATE_H
#define SERVER_IMAGE_DEFLATE_H

#include "server/support/buffer.h"

#include <isa-l/igzip_lib.h>

typedef struct {
    struct isal_zstream stream;
    _Alignas(16) uint8_t tokens[ISAL_DEF_LVL1_DEFAULT];
} deflate_workspace;

typedef enum {
    DEFLATE_ZLIB_STREAM, /* whole, with header and checksum */
    DEFLATE_INNER_PIECE, /* bare blocks that end on a byte, so that more can follow */
    DEFLATE_LAST_PIECE,
} deflate_framing;

/* Appends the compressed form of under 2 GB. The workspace may be uninitialised. */
bool deflate_append(deflate_workspace *workspace, const uint8_t *bytes, size_t size, deflate_framing framing,
                    byte_buffer *output, mrf_error *error);

#endif
