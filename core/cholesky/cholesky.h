/* Exact solves, by CHOLMOD, with the matrix that MAP, Gibbs sampling and learning all meet:
 *
 *     A = D + Σ Fᵢᵀ diag(wᵢ) Fᵢ
 *
 * D holds each pixel's data precision, and wᵢ a weight for each clique of expert i. */
#ifndef MRF_CHOLESKY_CHOLESKY_H
#define MRF_CHOLESKY_CHOLESKY_H

#include "core/prior/prior.h"

#include <stddef.h>
#include <stdint.h>

/* A's pattern and symbolic analysis depend only on the plane's size and the filters' shapes. The cache
 * computes each once, and shares it among threads. */
typedef struct mrf_structure_cache mrf_structure_cache;

typedef struct {
    uint64_t hits, misses;
    size_t entries, bytes;
} mrf_structure_counts;

/* Keeps the most recently used analyses, up to `capacity_bytes`. A system that needs more than
 * `system_limit_bytes` is refused. */
mrf_structure_cache *mrf_structure_cache_new(size_t capacity_bytes, size_t system_limit_bytes,
                                             mrf_error *error);

/* Accepts NULL. Its systems must have been freed. */
void mrf_structure_cache_free(mrf_structure_cache *cache);

mrf_structure_counts mrf_structure_cache_counts(mrf_structure_cache *cache);

/* The system for one plane. One thread uses it at a time. */
typedef struct mrf_cholesky mrf_cholesky;

/* An upper estimate of a system's memory, found at once and without an analysis. */
size_t mrf_cholesky_bytes(const mrf_prior *prior, int width, int height);

/* Fails with MRF_TOO_LARGE if a system would not fit the cache's limit or, without a cache, 4 GiB. */
bool mrf_cholesky_check_size(const mrf_structure_cache *cache, const mrf_prior *prior, int width, int height,
                             mrf_error *error);

/* Checks the size likewise. The prior must outlive it; its taps may change
 * between factorisations, but not its shapes. Without a cache, the analysis is the system's own. */
mrf_cholesky *mrf_cholesky_new(mrf_structure_cache *cache, const mrf_prior *prior, int width, int height,
                               mrf_error *error);

/* Accepts NULL. */
void mrf_cholesky_free(mrf_cholesky *system);

/* Assembles and factorises A.
 *
 * `precision` is D, a plane: 0 on a missing pixel, and INFINITY on one that is held at its value. 0 counts
 * as a tiny ε, which keeps A definite. `weights` is a width × height plane for each expert, with a clique's
 * weight at its top left pixel; entries of cliques that cross the edge are not read. */
bool mrf_cholesky_factorise(mrf_cholesky *system, const float *precision, const float *weights,
                            mrf_error *error);

/* Solves A x = D·values + push with the latest factor. Held pixels get their values, and `push`, which may
 * be NULL, is not read there. All values must be finite. `x` may be either input. */
bool mrf_cholesky_solve(mrf_cholesky *system, const float *values, const float *push, float *x,
                        mrf_error *error);

#endif
