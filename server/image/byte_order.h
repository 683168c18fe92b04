/* Unsigned numbers of 1 to 8 bytes, at any alignment, in a stated byte order. */
#ifndef SERVER_IMAGE_BYTE_ORDER_H
#define SERVER_IMAGE_BYTE_ORDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static inline uint64_t number_load(const uint8_t *from, size_t width, bool is_big_endian) {
    uint64_t value = 0;
    for (size_t index = 0; index < width; index++)
        value = value << 8 | from[is_big_endian ? index : width - 1 - index];
    return value;
}

static inline void number_store(uint8_t *to, size_t width, bool is_big_endian, uint64_t value) {
    for (size_t index = 0; index < width; index++)
        to[is_big_endian ? width - 1 - index : index] = (uint8_t)(value >> 8 * index);
}

#endif
