/* The classic pairwise priors, whose potential is fitted by maximum likelihood to the histogram of first
 * differences, as if those were independent. They are the baselines of contrastive divergence. */
#ifndef MRF_CD_MARGINAL_LEARNER_H
#define MRF_CD_MARGINAL_LEARNER_H

#include "core/train/learner.h"

typedef enum { MRF_FIT_GSM, MRF_FIT_LAPLACIAN, MRF_FIT_GENERALIZED_LAPLACIAN } mrf_marginal_family;

/* `scale_count` is for MRF_FIT_GSM. */
mrf_learner *mrf_marginal_learner_new(mrf_marginal_family family, int scale_count, mrf_error *error);

#endif
