/* The priors from which learning starts. Their responses are measured against the noise: the gain is
 * MRF_REFERENCE_SIGMA / σ. */
#ifndef MRF_VML_START_H
#define MRF_VML_START_H

#include "core/prior/prior.h"

#include <stdint.h>

#define MRF_REFERENCE_SIGMA 25

/* The Robust Derivative model's filters: the nine derivatives of first, second and third order. */
mrf_prior *mrf_derivative_prior(mrf_error *error);

/* Square filters: the basis's own, slightly disturbed, and random ones once those run out. */
mrf_prior *mrf_basis_prior(int expert_count, int side, uint64_t seed, mrf_error *error);

/* A tap of the orthonormal basis of square filters with zero mean: the side² − 1 cosines. */
float mrf_basis_tap(int side, int index, int tap);

#endif
