/* Preloaded into the daemon, this fails one allocation on demand. The file that FAILING_MALLOC names holds
 * a countdown, which the test sets; the allocation that brings it to zero fails. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_long *countdown;

__attribute__((constructor)) static void map_countdown(void) {
    const int file =
        open(getenv("FAILING_MALLOC"), O_RDWR); /* NOLINT(clang-analyzer-core.NonNullParamChecker) */
    countdown = mmap(NULL, sizeof *countdown, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

static bool fails(void) {
    if (!countdown || --*countdown != 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define FORWARD(function, ...)                                                                               \
    static void *_Atomic next;                                                                               \
    if (!next)                                                                                               \
        next = dlsym(RTLD_NEXT, #function);                                                                  \
    return fails() ? NULL : ((__typeof__(&(function)))next)(__VA_ARGS__)

void *malloc(size_t size) {
    FORWARD(malloc, size);
}

void *calloc(size_t count, size_t size) {
    FORWARD(calloc, count, size);
}

void *realloc(void *block, size_t size) {
    FORWARD(realloc, block, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    FORWARD(aligned_alloc, alignment, size);
}
