#include "server/image/row_kernels.h"

#include "core/simd/vector.h"

#include <string.h>

enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH };

static void subtract_bytes(const uint8_t *from, const uint8_t *base, uint8_t *restrict to, size_t count) {
    for (size_t index = 0; index < count; index++)
        to[index] = (uint8_t)(from[index] - base[index]);
}

static void subtract_words(const uint16_t *from, const uint16_t *base, uint16_t *restrict to, size_t count) {
    for (size_t index = 0; index < count; index++)
        to[index] = (uint16_t)(from[index] - base[index]);
}

MRF_INLINE void swap_each(uint8_t *samples, size_t size, size_t width) {
    for (size_t at = 0; at < size; at += width) {
        for (size_t low = 0; low < width / 2; low++) {
            const uint8_t byte = samples[at + low];
            samples[at + low] = samples[at + width - 1 - low];
            samples[at + width - 1 - low] = byte;
        }
    }
}

static void swap_bytes(uint8_t *samples, size_t size, size_t width) {
    if (width == 2)
        swap_each(samples, size, 2);
    else if (width == 4)
        swap_each(samples, size, 4);
    else if (width == 8)
        swap_each(samples, size, 8);
}

/* The neighbour nearest to left + up − corner. Ordering left and up first leaves two comparisons. The
 * second selects by a mask, or GCC makes it a branch, which on noise is mispredicted half of the time. */
MRF_INLINE int paeth(int left, int up, int corner) {
    const int threshold = 3 * corner - up - left;
    const int low = left < up ? left : up;
    const int high = left < up ? up : left;
    const int low_or_corner = high <= threshold ? low : corner;
    return low_or_corner ^ ((low_or_corner ^ high) & -(threshold <= low));
}

static void filter_paeth(const uint8_t *from, const uint8_t *above, uint8_t *restrict to, size_t size,
                         size_t pixel_bytes) {
    subtract_bytes(from, above, to, pixel_bytes);
    for (size_t at = pixel_bytes; at < size; at++)
        to[at] = (uint8_t)(from[at] - paeth(from[at - pixel_bytes], above[at], above[at - pixel_bytes]));
}

/* With `filter` and `step` constant, the pixel to the left stays in registers. */
MRF_INLINE void undo_along_row(int filter, const uint8_t *from, const uint8_t *above, uint8_t *restrict to,
                               size_t size, size_t step) {
    int left[8] = {0};
    int corner[8] = {0};
    for (size_t at = 0; at < size; at += step) {
        MRF_UNROLL
        for (size_t byte = 0; byte < step; byte++) {
            const int up = above[at + byte];
            const int predicted = filter == FILTER_SUB       ? left[byte]
                                  : filter == FILTER_AVERAGE ? (left[byte] + up) >> 1
                                                             : paeth(left[byte], up, corner[byte]);
            left[byte] = (from[at + byte] + predicted) & UINT8_MAX;
            to[at + byte] = (uint8_t)left[byte];
            corner[byte] = up;
        }
    }
}

MRF_INLINE void undo_for_any_step(int filter, const uint8_t *from, const uint8_t *above, uint8_t *to,
                                  size_t size, size_t step) {
    if (step == 1)
        undo_along_row(filter, from, above, to, size, 1);
    else if (step == 2)
        undo_along_row(filter, from, above, to, size, 2);
    else if (step == 3)
        undo_along_row(filter, from, above, to, size, 3);
    else if (step == 4)
        undo_along_row(filter, from, above, to, size, 4);
    else if (step == 6)
        undo_along_row(filter, from, above, to, size, 6);
    else
        undo_along_row(filter, from, above, to, size, 8);
}

static bool unfilter(int filter, const uint8_t *from, const uint8_t *above, uint8_t *restrict to, size_t size,
                     size_t pixel_bytes) {
    switch (filter) {
    case FILTER_NONE:
        memcpy(to, from, size);
        return true;
    case FILTER_UP:
        for (size_t index = 0; index < size; index++)
            to[index] = (uint8_t)(from[index] + above[index]);
        return true;
    case FILTER_SUB:
        undo_for_any_step(FILTER_SUB, from, above, to, size, pixel_bytes);
        return true;
    case FILTER_AVERAGE:
        undo_for_any_step(FILTER_AVERAGE, from, above, to, size, pixel_bytes);
        return true;
    case FILTER_PAETH:
        undo_for_any_step(FILTER_PAETH, from, above, to, size, pixel_bytes);
        return true;
    default:
        return false;
    }
}

const row_kernels MRF_KERNELS(row_kernels) = {subtract_bytes, subtract_words, swap_bytes, filter_paeth,
                                              unfilter};
