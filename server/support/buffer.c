#include "server/support/buffer.h"

#include <stdlib.h>
#include <string.h>

bool buffer_reserve(byte_buffer *buffer, size_t extra, mrf_error *error) {
    if (buffer->bytes && extra <= buffer->capacity - buffer->size)
        return true;
    if (extra > SIZE_MAX / 4 - buffer->size)
        return mrf_out_of_memory(error);
    const size_t needed = buffer->size + extra, grown = buffer->capacity + buffer->capacity / 2 + 64;
    const size_t capacity = needed > grown ? needed : grown;
    uint8_t *bytes = realloc(buffer->bytes, capacity);
    if (!bytes)
        return mrf_out_of_memory(error);
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

bool buffer_append(byte_buffer *buffer, const void *bytes, size_t size, mrf_error *error) {
    if (!buffer_reserve(buffer, size, error))
        return false;
    if (size)
        memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

void buffer_free(byte_buffer *buffer) {
    free(buffer->bytes);
    *buffer = (byte_buffer){0};
}
