/* The loss of the default solver's result on one example, and its exact gradient: section 5 of Tappen's
 * paper, carried back through every iteration of every step. */
#ifndef MRF_VML_UNROLL_H
#define MRF_VML_UNROLL_H

#include "core/map/bank.h"
#include "core/train/learner.h"

/* A prior of Lorentzians, and how to run it. */
typedef struct {
    const mrf_bank *bank;
    mrf_tuning tuning; /* `iterations` is not 0 */
    int side;          /* of the examples */
    bool wants_taps;   /* the filters are then squares of one size */
    mrf_isa isa;
} mrf_unrolling;

typedef struct {
    double log_alpha[MRF_MAX_EXPERTS], log_beta[MRF_MAX_EXPERTS];
    double blur;
    float taps[MRF_MAX_TAPS]; /* expert by expert */
} mrf_prior_gradient;

size_t mrf_unrolling_bytes(const mrf_unrolling *plan);

double mrf_unroll(const mrf_unrolling *plan, const mrf_example *example, mrf_prior_gradient *gradient,
                  void *scratch);

#endif
