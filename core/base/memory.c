#include "core/base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *mrf_allocate(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    return aligned_alloc(MRF_ALIGNMENT, (bytes / MRF_ALIGNMENT + 1) * MRF_ALIGNMENT);
}

void *mrf_allocate_zeroed(size_t count, size_t size) {
    void *block = mrf_allocate(count, size);
    return block ? memset(block, 0, count * size) : NULL;
}
