/* Any model on any problem: the one place that picks a solver. Training, evaluation and requests all
 * come through here. */
#ifndef MRF_RESTORE_SOLVE_H
#define MRF_RESTORE_SOLVE_H

#include "core/sample/mmse.h"

typedef enum { MRF_METHOD_MAP, MRF_METHOD_MMSE } mrf_method;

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
} mrf_solve_options;

/* How MMSE went. It stays zeroed for MAP. */
typedef mrf_mmse_report mrf_convergence;

/* Solves a grey or colour problem. It fails with MRF_INVALID if a cascade lacks the part for it.
 * `convergence` may be NULL. */
bool mrf_solve(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
               mrf_convergence *convergence, mrf_error *error);

/* The memory that a solve allocates, if up to `threads` of its tasks run at once. */
size_t mrf_solve_bytes(const mrf_solve_options *options, int width, int height, int channels,
                       bool has_missing, int threads);

#endif
