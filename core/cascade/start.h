/* Where a cascade's training starts: DCT filters with Lorentzian weights, which already denoise a little. */
#ifndef MRF_CASCADE_START_H
#define MRF_CASCADE_START_H

#include "core/base/random.h"
#include "core/cascade/cascade.h"

/* Fills a stage's parameters, which start as zeros. */
void mrf_stage_start(const mrf_stage *stage, mrf_random *random, float *parameters);

/* For stages that get their first survey: its first code says how much more noise than the level to assume,
 * and the expected error starts at a third of the level. */
void mrf_cascade_start_steering(const mrf_cascade *cascade, float *parameters);

/* A copy that repeats the `count` stages before the last. The repeats start without effect, so it gives the
 * same results. A negative count leaves out that many stages in the middle. */
mrf_cascade *mrf_cascade_deepened(const mrf_cascade *cascade, int count, mrf_error *error);

#endif
