#include "server/work/machine.h"

#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

/* The number at `position` in a file's first line. A missing file, "max" and -1 all mean no limit. */
static double read_limit(const char *folder, const char *name, int position) {
    char path[PATH_MAX + 32], line[128] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    char *cursor = fgets(line, sizeof line, file);
    fclose(file);
    double number = 0;
    for (int i = 0; cursor && i <= position; i++)
        number = strtod(cursor, &cursor);
    return number > 0 ? number : INFINITY;
}

static void tighten(cgroup_limits *limits, const char *folder) {
    /* Without a quota these are NaN or infinite, and fmin passes over both. */
    const double cpus_1 =
        read_limit(folder, "cpu.cfs_quota_us", 0) / read_limit(folder, "cpu.cfs_period_us", 0);
    const double cpus_2 = read_limit(folder, "cpu.max", 0) / read_limit(folder, "cpu.max", 1);
    limits->cpus = fmin(limits->cpus, fmin(cpus_1, cpus_2));
    limits->memory_bytes = fmin(limits->memory_bytes, read_limit(folder, "memory.limit_in_bytes", 0));
    limits->memory_bytes = fmin(limits->memory_bytes, read_limit(folder, "memory.max", 0));
}

/* A line reads "ID:CONTROLLERS:PATH". A container may see its own group as the root, so every folder on
 * the path is tried. */
static void tighten_along(cgroup_limits *limits, const char *mount, char *line) {
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line || !(!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory")))
        return;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, strsep(&line, "\n"));
    for (char *end = folder + strlen(folder); end && end > folder + strlen(mount);
         end = strrchr(folder, '/')) {
        *end = '\0';
        tighten(limits, folder);
    }
}

cgroup_limits machine_cgroup_limits(const char *membership, const char *mount) {
    cgroup_limits limits = {INFINITY, INFINITY};
    FILE *file = fopen(membership, "re");
    if (!file)
        return limits;
    char line[1024];
    while (fgets(line, sizeof line, file))
        tighten_along(&limits, mount, line);
    fclose(file);
    return limits;
}

static cgroup_limits own_cgroup_limits(void) {
    return machine_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

int machine_cpu_count(void) {
    cpu_set_t allowed;
    const long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                           : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin((double)count, ceil(own_cgroup_limits().cpus)));
}

static double process_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? (double)limit.rlim_cur : INFINITY;
}

size_t machine_memory_bytes(void) {
    const double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double own = fmin(process_limit(RLIMIT_AS), process_limit(RLIMIT_DATA));
    return (size_t)fmin(fmin(installed, own), own_cgroup_limits().memory_bytes);
}

size_t machine_resident_bytes(void) {
    const double pages = read_limit("/proc/self", "statm", 1);
    return isfinite(pages) ? (size_t)pages * (size_t)sysconf(_SC_PAGESIZE) : 0;
}

void machine_prepare_process(void) {
    /* Each queued request may have a thread, and the usual 8 MB of stack count against some limits. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    /* One arena, since malloc_trim leaves the tops of the others alone. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

void machine_release_memory(void) {
    malloc_trim(0);
}

/* Present where CHOLMOD or the BLAS was built with OpenMP. */
extern void omp_set_num_threads(int threads) __attribute__((weak));
extern void omp_set_max_active_levels(int levels) __attribute__((weak));

void machine_prepare_thread(void) {
    /* CHOLMOD asks for four threads regardless, which the second denies. OpenBLAS must not count on more than
     * it then gets, or its first part waits for the others for ever. */
    if (omp_set_num_threads && omp_set_max_active_levels) {
        omp_set_num_threads(1);
        omp_set_max_active_levels(0);
    }
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
    unsigned long control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1UL << 24));
#endif
}
