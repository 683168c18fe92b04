/* One expert's energy on a plane, and its derivatives. */
#ifndef MRF_CD_ENERGY_KERNELS_H
#define MRF_CD_ENERGY_KERNELS_H

#include "core/sample/mixture.h"
#include "core/simd/isa.h"

/* The kernel reads this many floats past a plane's end. They must be finite. */
#define MRF_ENERGY_OVERHANG 16

typedef struct {
    double energy;                   /* plus a constant */
    float by_height[MRF_MAX_SCALES]; /* in the natural logarithm of each term's height */
    float by_tap[MRF_MAX_FILTER_SIDE * MRF_MAX_FILTER_SIDE];
} mrf_energy_gradient;

typedef struct {
    /* Sums over the cliques of a square plane. */
    void (*differentiate)(const mrf_expert *expert, const mrf_mixture *mixture, const float *plane, int side,
                          mrf_energy_gradient *gradient);
} mrf_energy_kernels;

MRF_DECLARE_KERNELS(mrf_energy_kernels)

#endif
