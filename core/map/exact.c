/* The variational steps with exact solves: equations 11 and 14 of Tappen's paper. */
#include "core/base/memory.h"
#include "core/map/relaxation.h"

#include <string.h>

/* Planes without padding, as the factorisation takes them. */
enum { OBSERVED, PRECISION, SOLUTION, FIRST_WEIGHTS };

static void copy_rows(const float *from, size_t from_stride, float *to, size_t to_stride, int width,
                      int height) {
    for (int y = 0; y < height; y++)
        memcpy(to + y * to_stride, from + y * from_stride, width * sizeof(float));
}

static bool take_step(const mrf_relaxation *solver, mrf_cholesky *system, float *packed, float *x,
                      mrf_error *error) {
    const int width = solver->width, height = solver->height;
    const size_t area = (size_t)width * height;
    float *weights = packed + FIRST_WEIGHTS * area, *solution = packed + SOLUTION * area;
    for (int y = 0; y < height; y++) {
        mrf_relaxation_weigh(solver, x, y);
        copy_rows(mrf_relaxation_weights(solver, y), solver->pitch, weights + (size_t)y * width, area, width,
                  solver->bank->prior->expert_count);
    }
    if (!mrf_cholesky_factorise(system, packed + PRECISION * area, weights, error) ||
        !mrf_cholesky_solve(system, packed + OBSERVED * area, NULL, solution, error))
        return false;
    copy_rows(solution, width, x, solver->stride, width, height);
    return true;
}

bool mrf_relax_exactly(const mrf_relaxation *solver, mrf_structure_cache *structures, float *plane,
                       const mrf_context *context, mrf_error *error) {
    const mrf_prior *prior = solver->bank->prior;
    const int width = solver->width, height = solver->height, steps = solver->tuning.steps;
    const size_t area = (size_t)width * height;
    mrf_cholesky *system = mrf_cholesky_new(structures, prior, width, height, error);
    if (!system)
        return false;
    float *packed = mrf_allocate(area, (FIRST_WEIGHTS + prior->expert_count) * sizeof(float));
    bool ok = packed || mrf_out_of_memory(error);
    if (ok) {
        copy_rows(plane, solver->stride, packed + OBSERVED * area, width, width, height);
        copy_rows(solver->precision, solver->stride, packed + PRECISION * area, width, width, height);
        mrf_relaxation_start(solver, plane, solver->tuning.blur, solver->iterates[0]);
        memcpy(plane, solver->iterates[0], solver->plane_floats * sizeof(float));
    }
    for (int step = 0; ok && step < steps; step++) {
        ok = mrf_keep_going(context, error) && take_step(solver, system, packed, plane, error);
        mrf_progress(context, (step + 1.0) / steps);
    }
    mrf_free(packed);
    mrf_cholesky_free(system);
    return ok;
}

size_t mrf_relax_exactly_bytes(const mrf_prior *prior, int width, int height) {
    return mrf_cholesky_bytes(prior, width, height) +
           (size_t)width * height * (FIRST_WEIGHTS + prior->expert_count) * sizeof(float);
}
