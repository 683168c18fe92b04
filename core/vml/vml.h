/* Variational Mode Learning (Tappen 2007): fits a prior of Lorentzians so that a fixed number of MAP steps
 * returns the clean picture. It learns each α and β, how λ, the gain and the start vary with the noise, and
 * for a Field of Experts the filters, on a basis. */
#ifndef MRF_VML_VML_H
#define MRF_VML_VML_H

#include "core/prior/prior.h"
#include "core/train/learner.h"

typedef struct {
    mrf_kind kind;          /* MRF_KIND_RD keeps its filters; MRF_KIND_FOE learns them */
    const mrf_prior *start; /* copied */
    int steps, iterations;  /* of the solver, at least 1 */
    int patch;              /* the side of the examples */
    mrf_isa isa;
    float sigma_low, sigma_high; /* of the examples' noise */
} mrf_vml_options;

/* Fails with MRF_INVALID for a start that cannot be learned. */
mrf_learner *mrf_vml_learner_new(const mrf_vml_options *options, mrf_error *error);

#endif
