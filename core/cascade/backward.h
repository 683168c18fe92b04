/* The gradient of a cascade's loss on one example, by its weights. */
#ifndef MRF_CASCADE_BACKWARD_H
#define MRF_CASCADE_BACKWARD_H

#include "core/cascade/stage.h"
#include "core/train/learner.h"

typedef struct {
    const mrf_cascade *cascade;
    mrf_isa isa;
    mrf_packed_stage forward[MRF_CASCADE_MOST_STAGES];
    mrf_packed_stage transposed[MRF_CASCADE_MOST_STAGES]; /* the products alone */
} mrf_packed_cascade;

size_t mrf_cascade_gradient_bytes(const mrf_cascade *cascade, int side);

/* The loss is log((mean squared error + the example's least error²) / σ² + 0.02): like PSNR it weighs easy
 * and hard pictures alike, and the constants keep flat and clean patches from ruling. The side is a multiple
 * of 4. It overwrites the gradient up to the survey's. The probe's is that of the Gaussian likelihood of the
 * errors, which changes nothing else. With a map, it adds the derivatives by the codes to `d_findings`. */
double mrf_cascade_gradient(const mrf_packed_cascade *packed, const mrf_example *example,
                            mrf_found_noise found, mrf_finding *d_findings, float *gradient, void *scratch);

#endif
