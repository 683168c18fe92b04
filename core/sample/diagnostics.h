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

/* These compare the squared error of the means with the posterior variance, each summed over some pixels.
 * That is the share which the finite run adds to the result's expected squared error. They give it as a
 * multiple of the share that is allowed, so the chains agree at 1 or less. */

/* Of the noisy pixels. */
double mrf_noisy_disagreement(const mrf_field *field, const mrf_chain *chains, int chain_count);

/* The sums over the missing pixels in one small square of the field. */
typedef struct {
    float error, variance;
    int count;
} mrf_gap_square;

size_t mrf_gap_square_count(const mrf_field *field);

/* Of the missing pixels: the worst of all together and of each square, so that no hole hides behind the rest.
 * It also copies the precisions to `wanted`, with INFINITY on the missing pixels that need no more draws. */
double mrf_gap_disagreement(const mrf_field *field, const mrf_chain *chains, int chain_count,
                            mrf_gap_square *squares, float *wanted);

#endif
