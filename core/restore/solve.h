/* Any model on any problem: the one place that picks a solver. Training, evaluation and requests all
 * come through here. */
#ifndef MRF_RESTORE_SOLVE_H
#define MRF_RESTORE_SOLVE_H

#include "core/base/context.h"
#include "core/base/problem.h"
#include "core/model.h"

typedef enum { MRF_METHOD_MAP, MRF_METHOD_MMSE } mrf_method;

typedef struct mrf_structure_cache mrf_structure_cache;

/* Every number that is 0 takes its default, so `{.model = model}` is that model's own MAP. */
typedef struct {
    const mrf_model *model;
    mrf_method method;
    bool use_cholesky;
    mrf_structure_cache *structures; /* for use_cholesky; may be NULL */
    float lambda;
    int steps;
    uint64_t seed;
    int chains, max_samples;
} mrf_solver;

/* How MMSE went. It stays zeroed for MAP. */
typedef struct {
    int samples;
    double r_hat;
    bool has_converged;
} mrf_convergence;

/* Solves a grey or colour problem. A cascade without a colour part takes the channels one by one.
 * `convergence` may be NULL. */
bool mrf_solve(const mrf_solver *solver, const mrf_problem *problem, const mrf_context *context,
               mrf_convergence *convergence, mrf_error *error);

/* The memory that a solve allocates. */
size_t mrf_solve_bytes(const mrf_solver *solver, int width, int height, int channels);

#endif
