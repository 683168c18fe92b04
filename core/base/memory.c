#include "core/base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *mrf_allocate(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    char *block = aligned_alloc(MRF_ALIGNMENT, (bytes / MRF_ALIGNMENT + 1) * MRF_ALIGNMENT);
    /* Faulting in a picture 4 KB at a time can cost as much as decoding it. The advice is only a hint. */
    if (block && bytes >= 2 * HUGE_PAGE) {
        const size_t before = -(uintptr_t)block % HUGE_PAGE;
        madvise(block + before, (bytes - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
    return block;
}

void *mrf_allocate_zeroed(size_t count, size_t size) {
    void *block = mrf_allocate(count, size);
    return block ? memset(block, 0, count * size) : NULL;
}
