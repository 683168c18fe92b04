/* Adam for single parameters, and SOAP (Vyas et al. 2024) for matrices: Adam in the eigenbases of the
 * gradient's row and column covariances. */
#ifndef MRF_TRAIN_OPTIMISER_H
#define MRF_TRAIN_OPTIMISER_H

#include "core/train/learner.h"

/* The size of the optimiser's state, which starts as zeros. */
size_t mrf_optimiser_floats(const mrf_learner *learner);

/* Takes the step numbered `step`, from 1. The gradient is used up. */
bool mrf_optimiser_step(mrf_learner *learner, float *state, float *gradient, int step, float rate,
                        const mrf_context *context, mrf_error *error);

#endif
