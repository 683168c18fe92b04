/* The cascade: a fixed number of learned steps toward the mode, each with experts of its own. */
#ifndef MRF_CASCADE_CASCADE_H
#define MRF_CASCADE_CASCADE_H

#include "core/base/context.h"
#include "core/base/problem.h"
#include "core/model.h"

/* Writes `problem->image` and `problem->weights`. The picture has as many channels as the cascade, and
 * nothing missing. The cascade uses the whole noise description, and undoes the bias of clipping. */
bool mrf_cascade_solve(const mrf_cascade *cascade, const mrf_problem *problem, const mrf_context *context,
                       mrf_error *error);

/* The memory that a solve allocates. */
size_t mrf_cascade_solve_bytes(const mrf_cascade *cascade, int width, int height);

void mrf_cascade_free(mrf_cascade *cascade);

#endif
