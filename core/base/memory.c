#include "core/base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

/* Not aligned_alloc: glibc's looks for more room than it hands out, so a freed block is too small for the
 * next one of its size, and under load the heap grows by a block for each request in the queue. The byte
 * before a block holds its distance from what malloc gave. */
void *mrf_allocate(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    unsigned char *start = malloc((bytes / MRF_ALIGNMENT + 2) * MRF_ALIGNMENT);
    if (!start)
        return NULL;
    unsigned char *block = start + MRF_ALIGNMENT - (uintptr_t)start % MRF_ALIGNMENT;
    block[-1] = (unsigned char)(block - start);
    /* Faulting in a picture 4 KB at a time can cost as much as decoding it. The advice is only a hint. */
    if (bytes >= 2 * HUGE_PAGE) {
        const size_t before = -(uintptr_t)block % HUGE_PAGE;
        madvise(block + before, (bytes - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
    return block;
}

void *mrf_allocate_zeroed(size_t count, size_t size) {
    void *block = mrf_allocate(count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

void mrf_free(void *block) {
    unsigned char *bytes = block;
    if (bytes)
        free(bytes - bytes[-1]);
}
