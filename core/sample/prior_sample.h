/* Pictures drawn from a prior alone. */
#ifndef MRF_SAMPLE_PRIOR_SAMPLE_H
#define MRF_SAMPLE_PRIOR_SAMPLE_H

#include "core/base/context.h"
#include "core/base/raster.h"
#include "core/cholesky/cholesky.h"

#define MRF_MAX_SAMPLE_SIDE 512

/* Draws one grey picture of the sink's size, with sides up to MRF_MAX_SAMPLE_SIDE. Its mean is mid-grey, and
 * it is not clipped. `structures` may be NULL. */
bool mrf_sample_prior(const mrf_prior *prior, uint64_t seed, mrf_structure_cache *structures,
                      const mrf_sink *picture, const mrf_context *context, mrf_error *error);

/* The memory that a draw allocates, if up to `threads` of its tasks run at once. */
size_t mrf_sample_prior_bytes(const mrf_prior *prior, int width, int height, int threads);

/* Replaces the pixels of a plane that are marked in `missing` by a draw from the prior given the others.
 * The gaps should be a few dozen pixels across at most. */
bool mrf_sample_prior_within(const mrf_prior *prior, uint64_t seed, float *plane, const uint8_t *missing,
                             int width, int height, const mrf_context *context, mrf_error *error);

size_t mrf_sample_prior_within_bytes(const mrf_prior *prior, size_t pixels, int threads);

#endif
