/* The priors that generative training starts from. Each is released by free(). */
#ifndef MRF_CD_START_H
#define MRF_CD_START_H

#include "core/base/random.h"
#include "core/prior/prior.h"

/* A GSM whose precisions run evenly in the logarithm, and which falls roughly as |r|^−tail. */
mrf_potential mrf_mixture_between(double widest, double narrowest, int scale_count, double tail);

/* The same from the widest responses to the rounding of 8-bit values. */
mrf_potential mrf_broad_mixture(int scale_count, double tail);

/* Sets a GSM's proportions from the logarithms of its terms' heights at 0, and the reverse. */
void mrf_mixture_set_heights(mrf_potential *mixture, const float *log_heights);
void mrf_mixture_get_heights(const mrf_potential *mixture, float *log_heights);

/* The horizontal and the vertical first difference, with one potential. */
mrf_prior *mrf_pairwise_prior(const mrf_potential *potential, mrf_error *error);

bool mrf_prior_is_pairwise(const mrf_prior *prior);

/* Square filters of random taps, with a broad mixture on each. */
mrf_prior *mrf_random_prior(int side, int expert_count, int scale_count, mrf_random random, mrf_error *error);

#endif
