/* The passes over rows of bytes that come before and after compression. */
#ifndef SERVER_IMAGE_ROW_KERNELS_H
#define SERVER_IMAGE_ROW_KERNELS_H

#include "core/simd/isa.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* to = from − base, modulo 2^8 or 2^16. */
    void (*subtract_bytes)(const uint8_t *from, const uint8_t *base, uint8_t *to, size_t count);
    void (*subtract_words)(const uint16_t *from, const uint16_t *base, uint16_t *to, size_t count);
    /* Reverses the byte order of samples of `width` bytes, at any alignment. */
    void (*swap_bytes)(uint8_t *samples, size_t size, size_t width);
    void (*filter_paeth)(const uint8_t *from, const uint8_t *above, uint8_t *to, size_t size,
                         size_t pixel_bytes);
    /* Undoes one of PNG's five filters. False for any other number. */
    bool (*unfilter)(int filter, const uint8_t *from, const uint8_t *above, uint8_t *to, size_t size,
                     size_t pixel_bytes);
} row_kernels;

MRF_DECLARE_KERNELS(row_kernels)

#endif
