/* OpenBLAS maps a buffer of 128 MB for each thread that is inside it. Where a limit on the process denies
 * that, it tries again for ever, so callers must ask first. */
#ifndef MRF_BASE_BLAS_H
#define MRF_BASE_BLAS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#define MRF_BLAS_BUFFER_BYTES ((size_t)129 << 20)

/* Whether the process could map these threads' buffers, and `other_bytes` beside them. */
static inline bool mrf_blas_has_room(int threads, size_t other_bytes) {
    const size_t bytes = (size_t)threads * MRF_BLAS_BUFFER_BYTES + other_bytes;
    void *trial =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

#endif
