/* The free parameters behind a stage's weights. They have the same layout, with three differences: gather
 * and pool hold square roots, analysis has its means removed on the way, and synthesis holds only its
 * departure from a gradient step, whose filters are those of analysis. */
#ifndef MRF_CASCADE_PARAMETERS_H
#define MRF_CASCADE_PARAMETERS_H

#include "core/cascade/cascade.h"

/* Each changes a copy of what it reads. */
void mrf_stage_weights_from(const mrf_stage *stage, const float *parameters, float *weights);
void mrf_stage_parameters_from(const mrf_stage *stage, const float *weights, float *parameters);

/* Turns a gradient by the weights into one by the parameters. */
void mrf_stage_chain_gradient(const mrf_stage *stage, const float *parameters, float *gradient);

#endif
