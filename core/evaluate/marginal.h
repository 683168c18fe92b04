/* Histograms of filter responses, which judge a prior or a result by its statistics. */
#ifndef MRF_EVALUATE_MARGINAL_H
#define MRF_EVALUATE_MARGINAL_H

#include "core/prior/prior.h"

#include <stddef.h>

#define MRF_MARGINAL_REACH 200
#define MRF_MARGINAL_BINS (2 * MRF_MARGINAL_REACH + 1)

/* Unit bins centred on the integers from −MRF_MARGINAL_REACH up. The end bins take all that lies beyond.
 * A zeroed marginal is empty. */
typedef struct {
    double counts[MRF_MARGINAL_BINS];
    double total;
} mrf_marginal;

/* Part of a plane whose rows are `stride` apart. */
typedef struct {
    const float *pixels;
    int width, height, stride;
} mrf_region;

/* Counts the responses of the cliques inside a region to a filter, which is scaled to the length of a first
 * difference. Differences of whole numbers then fall in the middle of bins, and make no comb. */
void mrf_marginal_add_responses(mrf_marginal *marginal, const mrf_expert *expert, mrf_region region);

/* Counts the horizontal and vertical first differences. */
void mrf_marginal_add_differences(mrf_marginal *marginal, mrf_region region);

/* A bin's probability. Each bin gets half a count extra, so that none is impossible. */
double mrf_marginal_probability(const mrf_marginal *marginal, int bin);

/* KL(truth ‖ other), in nats. */
double mrf_marginal_divergence(const mrf_marginal *truth, const mrf_marginal *other);

#endif
