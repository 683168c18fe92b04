/* Unsigned numbers of 1 to 8 bytes, and doubles, at any alignment, in a stated byte order. */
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

typedef union {
    uint64_t bits;
    double value;
} double_bits;

static inline double double_load(const uint8_t *from, bool is_big_endian) {
    return (double_bits){number_load(from, sizeof(double), is_big_endian)}.value;
}

static inline void double_store(uint8_t *to, bool is_big_endian, double value) {
    number_store(to, sizeof(double), is_big_endian, (double_bits){.value = value}.bits);
}

#endif
