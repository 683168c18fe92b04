/* What this process may use of the machine, and the tuning of its threads and heap. */
#ifndef SERVER_WORK_MACHINE_H
#define SERVER_WORK_MACHINE_H

#include <stddef.h>

typedef struct {
    double cpus, memory_bytes; /* INFINITY where there is no limit */
} cgroup_limits;

/* The tightest limits on the groups, of version 1 or 2, that the file `membership` lists, and on their
 * parents, as mounted under `mount`. */
cgroup_limits machine_cgroup_limits(const char *membership, const char *mount);

/* By the affinity mask and the container's quota. */
int machine_cpu_count(void);

/* The least of the installed memory, the container's limit and the process's own. */
size_t machine_memory_bytes(void);

size_t machine_resident_bytes(void);

/* Keeps freed buffers in the heap, so that repeated requests pay no page faults, and makes stacks small. Call
 * it first. */
void machine_prepare_process(void);

/* Returns the heap's free pages to the system. */
void machine_release_memory(void);

/* Flushes denormal numbers to zero on this thread: they are slow, and results must not depend on which
 * thread ran a task. Also keeps the libraries that it calls from starting threads of their own. */
void machine_prepare_thread(void);

#endif
