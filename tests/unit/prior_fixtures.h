/* Priors and pictures for the tests of the solvers. Each result is released by free(). */
#ifndef TESTS_UNIT_PRIOR_FIXTURES_H
#define TESTS_UNIT_PRIOR_FIXTURES_H

#include "core/prior/prior.h"

#include <stdint.h>

/* Random zero-mean filters of mixed shapes up to `side`, with potentials of one kind and no tunings. */
mrf_prior *test_random_prior(mrf_potential_kind kind, int expert_count, int side, uint64_t seed);

/* Ramps, edges and a ripple between 20 and 235, with white noise. */
float *test_noisy_scene(int width, int height, int channels, float sigma);

#endif
