/* Preloaded into the daemon, this fails one allocation on demand. The file that FAILING_MALLOC names holds
 * a countdown, which the test sets; the allocation that brings it to zero fails. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_long *countdown;

__attribute__((constructor)) static void map_countdown(void) {
    const int file =
        open(getenv("FAILING_MALLOC"), O_RDWR); /* NOLINT(clang-analyzer-core.NonNullParamChecker) */
    countdown = mmap(NULL, sizeof *countdown, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

/* libtiff 4.5 crashes when one of its own small allocations fails while it reads a directory. */
static bool is_spared(const void *caller) {
    Dl_info place;
    return dladdr(caller, &place) && strstr(place.dli_fname, "libtiff");
}

/* AddressSanitizer asks this as a thread starts, and aborts if the allocations inside it fail. */
static _Thread_local bool is_starting_thread __attribute__((tls_model("initial-exec")));

int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    is_starting_thread = true;
    const int status =
        ((__typeof__(&pthread_getattr_np))dlsym(RTLD_NEXT, "pthread_getattr_np"))(thread, attributes);
    is_starting_thread = false;
    return status;
}

static bool fails(const void *caller) {
    if (!countdown || is_starting_thread || --*countdown != 0 || is_spared(caller))
        return false;
    errno = ENOMEM;
    return true;
}

#define FORWARD(function, ...)                                                                               \
    static void *_Atomic next;                                                                               \
    if (!next)                                                                                               \
        next = dlsym(RTLD_NEXT, #function);                                                                  \
    return fails(__builtin_return_address(0)) ? NULL : ((__typeof__(&(function)))next)(__VA_ARGS__)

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
