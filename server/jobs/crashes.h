/* Tells a job that crashes the daemon from one that merely was running when the daemon died.
 *
 * Each thread knows which job it is working for. On a fault or an abort in such a thread, the handler leaves
 * a note named after the job, which the next start counts against it. A signal from outside leaves none. */
#ifndef SERVER_JOBS_CRASHES_H
#define SERVER_JOBS_CRASHES_H

#include "core/base/context.h"
#include "server/store/store.h"

/* Reports the notes in `data_dir` to the store, and installs the handler. Call it before running jobs. */
bool crashes_watch(store *jobs, const char *data_dir, mrf_error *error);

typedef struct {
    mrf_context inner;
    const char *job;
} crash_guard;

/* Until crashes_leave, the calling thread works for this job, and so do the tasks of the returned context,
 * which refers to `guard`. */
mrf_context crashes_enter(crash_guard *guard, const mrf_context *context, const char *job);
void crashes_leave(void);

#endif
