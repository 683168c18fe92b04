/* A potential as the sampler sees it: exp(−ρ(r)) ∝ Σⱼ cⱼ exp(−sⱼ r²/2). Given r, the Gibbs sampler draws the
 * weight sⱼ with a probability in proportion to term j. */
#ifndef MRF_SAMPLE_MIXTURE_H
#define MRF_SAMPLE_MIXTURE_H

#include "core/prior/prior.h"

#define MRF_CLIQUE_GROUP 5

/* Terms are relative to the first and widest, so that their sum never underflows: term j is
 * 2^(e / 2²³ − 127), where e = log_heights[j] − decays[j] · r². */
typedef struct {
    int count;
    float precisions[MRF_MAX_SCALES];
    float log_heights[MRF_MAX_SCALES], decays[MRF_MAX_SCALES];
} mrf_mixture;

/* The mixture for an expert's potential of `gain` × its response. A GSM keeps its scales and their order,
 * if they rise and none is negligible. The Lorentzian and the Laplacians are continuous mixtures, and are
 * fitted on a grid of scales. */
mrf_mixture mrf_mixture_of(const mrf_expert *expert, float gain);

#endif
