/* Learns a prior of Gaussian scale mixtures by contrastive divergence (Hinton; Schmidt, Gao and Roth).
 *
 * The likelihood's gradient is that of the energy on the data, less that on samples from the model. A few
 * Gibbs sweeps that start from the data stand in for those samples. They hold each patch's border, whose
 * pixels lie in too few cliques to be drawn well. */
#ifndef MRF_CD_GSM_LEARNER_H
#define MRF_CD_GSM_LEARNER_H

#include "core/prior/prior.h"
#include "core/train/learner.h"

#define MRF_MAX_LEARNED_SIDE 7

typedef struct {
    const mrf_prior *from; /* NULL, or a GSM prior whose shapes and scales replace the next three */
    int filter_side;       /* 0 for the two first differences, which are fixed and share one potential */
    int expert_count, scale_count;
    int sweeps;
    int patch;
    uint64_t seed;
    mrf_isa isa;
} mrf_gsm_recipe;

mrf_learner *mrf_gsm_learner_new(const mrf_gsm_recipe *recipe, mrf_error *error);

#endif
