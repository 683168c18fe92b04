#include "core/base/context.h"

#include "core/base/memory.h"

bool mrf_keep_going(const mrf_context *context, mrf_error *error) {
    if (context->is_cancelled && context->is_cancelled(context->owner))
        return mrf_fail(error, MRF_CANCELLED, "the work was cancelled");
    return true;
}

bool mrf_parallel(const mrf_context *context, mrf_loop loop, mrf_error *error) {
    if (context->run)
        return context->run(context->owner, &loop, error);
    void *scratch = mrf_allocate(loop.scratch_bytes, 1);
    if (!scratch)
        return mrf_out_of_memory(error);
    size_t done = 0;
    for (; done < loop.count && mrf_keep_going(context, error); done++)
        loop.task(loop.argument, done, scratch);
    mrf_free(scratch);
    return done == loop.count;
}

static double fraction_of_whole(const mrf_context *context, double fraction) {
    return context->progress_before + fraction * (1 - context->progress_before - context->progress_after);
}

void mrf_progress(const mrf_context *context, double fraction) {
    if (context->report_progress)
        context->report_progress(context->owner, fraction_of_whole(context, fraction));
}

mrf_context mrf_context_part(const mrf_context *context, double from, double to) {
    mrf_context part = *context;
    part.progress_before = fraction_of_whole(context, from);
    part.progress_after = 1 - fraction_of_whole(context, to);
    return part;
}
