/* Whether Markov chains have converged. */
#ifndef MRF_SAMPLE_DIAGNOSTICS_H
#define MRF_SAMPLE_DIAGNOSTICS_H

#include "core/sample/chain.h"

#include <stddef.h>

#define MRF_LARGEST_R_HAT 1000

/* Gelman and Rubin's R̂, from `length` rows of one value for each chain. It needs two chains and two rows to
 * be less than MRF_LARGEST_R_HAT. */
double mrf_r_hat(const double *values, int chain_count, int length);

typedef struct {
    float offset; /* the mean, less the observed value */
    float variance;
    float error; /* the variance of that mean, as the differences between chains show it */
} mrf_pixel_estimate;

/* What the chains' tallies say of one pixel. One that was never drawn has the mean of its states. */
mrf_pixel_estimate mrf_estimate_pixel(const mrf_field *field, const mrf_chain *chains, int chain_count,
                                      size_t pixel);

/* The squared error of the means over the posterior variance, each summed over the field. It is the share
 * that the finite run adds to the expected squared error of the result. Missing pixels mix more slowly, and
 * are allowed three times the error. */
double mrf_disagreement(const mrf_field *field, const mrf_chain *chains, int chain_count);

#endif
