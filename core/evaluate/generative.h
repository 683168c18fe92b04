/* Judges a prior by its samples: do filters respond to them as they do to real pictures? */
#ifndef MRF_EVALUATE_GENERATIVE_H
#define MRF_EVALUATE_GENERATIVE_H

#include "core/base/context.h"
#include "core/evaluate/marginal.h"

#include <stdint.h>

typedef struct {
    mrf_marginal real, other;
} mrf_marginal_pair;

/* The side of the patches that suit a prior. */
int mrf_generative_patch_side(const mrf_prior *prior);

/* `patches` are real grey patches of that side, one after another. The interior of each is replaced by a
 * draw from the prior given its border, and the middle 30×30 pixels are counted before and after.
 * `marginals` has a zeroed pair for each expert, and a last one for the first differences. */
bool mrf_compare_samples(const mrf_prior *prior, float *patches, int patch_count, uint64_t seed,
                         const mrf_context *context, mrf_marginal_pair *marginals, mrf_error *error);

#endif
