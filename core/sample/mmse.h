/* The posterior mean, by averaging Markov chains of the auxiliary-variable Gibbs sampler (Schmidt, Gao and
 * Roth). The chains start far apart. Their burn-in ends when R̂ of the energy falls under 1.1, and they stop
 * when their means agree, on the noisy pixels and in every gap. The result depends on the seed, and never on
 * the threads. */
#ifndef MRF_SAMPLE_MMSE_H
#define MRF_SAMPLE_MMSE_H

#include "core/map/map.h"

#define MRF_MAX_CHAINS 16
#define MRF_MAX_SAMPLES 100000

/* Zeroed options are the defaults. */
typedef struct {
    uint64_t seed;
    int chains;        /* up to MRF_MAX_CHAINS; 0 takes 4; a single chain cannot show convergence */
    int max_samples;   /* kept from all chains together, up to MRF_MAX_SAMPLES; 0 takes 2000 */
    mrf_solver solver; /* auto draws small blocks, and cholesky the whole picture */
    mrf_structure_cache *structures; /* for MRF_SOLVER_CHOLESKY; may be NULL */
} mrf_mmse_options;

/* Each colour axis, and each tile of a large picture, has chains of its own. This tells of the worst. */
typedef struct {
    int samples;
    double r_hat; /* when it fell under 1.1, or else at the end; always finite */
    bool has_converged;
} mrf_mmse_report;

/* Folds one more report into a zeroed or earlier one. A report without samples counts only if all are so. */
void mrf_mmse_report_merge(mrf_mmse_report *worst, const mrf_mmse_report *report);

/* Writes `problem->image`, `uncertainty` and `sample`, for a prior with any kind of potential.
 *
 * Missing pixels are filled, and their values never used; for wide holes, use mrf_inpaint. Where the noise's
 * level is 0, the other pixels come back exactly. */
bool mrf_mmse_solve(const mrf_prior *prior, const mrf_problem *problem, const mrf_mmse_options *options,
                    const mrf_context *context, mrf_mmse_report *report, mrf_error *error);

/* The memory that a solve allocates, if up to `threads` of its tasks run at once. */
size_t mrf_mmse_solve_bytes(const mrf_prior *prior, const mrf_mmse_options *options, int width, int height,
                            int channels, int threads);

#endif
