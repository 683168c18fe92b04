/* Bytes that grow at their end. A zeroed buffer is empty. */
#ifndef SERVER_SUPPORT_BUFFER_H
#define SERVER_SUPPORT_BUFFER_H

#include "core/base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *bytes; /* from malloc, so a taker may release them with free() */
    size_t size, capacity;
} byte_buffer;

/* Makes room for `extra` bytes past the size. */
bool buffer_reserve(byte_buffer *buffer, size_t extra, mrf_error *error);

bool buffer_append(byte_buffer *buffer, const void *bytes, size_t size, mrf_error *error);

/* Leaves the buffer empty. */
void buffer_free(byte_buffer *buffer);

#endif
