/* What long work needs from its caller: threads, cancellation, progress, and the choice of kernels.
 * The daemon, the command line and the tests each supply one, and call the same functions. */
#ifndef MRF_BASE_CONTEXT_H
#define MRF_BASE_CONTEXT_H

#include "core/base/error.h"
#include "core/simd/isa.h"

#include <stddef.h>

/* One piece of a parallel loop. `scratch` is aligned, uninitialised and private to the call.
 * A task never starts a loop of its own, and should last milliseconds: between tasks is where work is
 * cancelled and gives way to other requests. */
typedef void mrf_task(void *argument, size_t index, void *scratch);

typedef struct {
    size_t count;
    size_t scratch_bytes;
    mrf_task *task;
    void *argument;
} mrf_loop;

/* Any callback may be NULL: `(mrf_context){.isa = mrf_isa_best()}` runs on the calling thread. */
typedef struct {
    mrf_isa isa;
    int threads; /* that may run a loop's tasks, or 0 for one. No result may depend on it. */
    void *owner; /* the callbacks' first argument */
    /* Runs every task, in any order and on any thread, or fails once those that began have ended. */
    bool (*run)(void *owner, const mrf_loop *loop, mrf_error *error);
    bool (*is_cancelled)(void *owner);
    void (*report_progress)(void *owner, double fraction);
    /* The work at hand covers this part of the whole: see mrf_context_part. */
    double progress_before, progress_after;
} mrf_context;

/* Runs a loop. Fails on cancellation or for lack of scratch memory. */
bool mrf_parallel(const mrf_context *context, mrf_loop loop, mrf_error *error);

/* Fails with MRF_CANCELLED if the work is no longer wanted. */
bool mrf_keep_going(const mrf_context *context, mrf_error *error);

/* Says how much of the work at hand is done, from 0 to 1. Call it outside tasks. */
void mrf_progress(const mrf_context *context, double fraction);

/* The context for a step that takes the work at hand from fraction `from` to `to`. */
mrf_context mrf_context_part(const mrf_context *context, double from, double to);

#endif
