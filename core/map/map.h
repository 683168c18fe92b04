/* The maximum a posteriori picture, by Tappen's variational scheme: give each response the weight ρ′(r)/r,
 * lower the quadratic bound that these weights define, and repeat. The energy never rises. */
#ifndef MRF_MAP_MAP_H
#define MRF_MAP_MAP_H

#include "core/base/context.h"
#include "core/cholesky/cholesky.h"
#include "core/noise/problem.h"
#include "core/prior/prior.h"

#define MRF_MIN_LAMBDA 1e-6
#define MRF_MAX_LAMBDA 1000

typedef enum {
    MRF_SOLVER_AUTO,     /* matrix-free, in tiles, on all threads */
    MRF_SOLVER_CHOLESKY, /* exact solves of the whole picture */
} mrf_solver;

/* Zeroed options are the defaults. */
typedef struct {
    float lambda; /* up to MRF_MAX_LAMBDA; 0 takes the prior's tuned value */
    int steps;    /* up to MRF_MAX_STEPS; 0 takes the prior's own */
    mrf_solver solver;
    mrf_structure_cache *structures; /* for MRF_SOLVER_CHOLESKY; may be NULL */
    bool is_untiled; /* the default solver takes the picture in one piece: the reference for tiling */
} mrf_map_options;

/* Writes `problem->image` and `problem->weights`. Colour is solved on the opponent axes.
 *
 * Missing pixels are filled, and their values never used. Where the noise's level is 0, the other pixels
 * come back exactly. The solver evens out the noise's dependence on channel and brightness, undoes the
 * bias of clipping, and takes one level for each axis from the spectrum. */
bool mrf_map_solve(const mrf_prior *prior, const mrf_problem *problem, const mrf_map_options *options,
                   const mrf_context *context, mrf_error *error);

/* The memory that a solve allocates, if up to `threads` of its tasks run at once. */
size_t mrf_map_solve_bytes(const mrf_prior *prior, const mrf_map_options *options, int width, int height,
                           bool has_missing, int threads);

/* Replaces the prior's tunings with the λ, start and steps that best denoise a small generated scene, at
 * levels from 2 to 75. It is for generative priors, whose gain is 1, and takes about a second. */
bool mrf_map_tune(mrf_prior *prior, const mrf_context *context, mrf_error *error);

/* The same on a clean grey picture of the caller's, at least 16 pixels a side. */
bool mrf_map_tune_on(mrf_prior *prior, const float *clean, int width, int height, const mrf_context *context,
                     mrf_error *error);

#endif
