/* A prior's filters, arranged for the kernels. */
#ifndef MRF_MAP_BANK_H
#define MRF_MAP_BANK_H

#include "core/map/kernels.h"

typedef struct {
    int count;
    mrf_stencil stencils[MRF_MAX_EXPERTS / MRF_SPARSE_OUTPUTS];
} mrf_stencil_list;

/* How stiff the prior can get: the largest eigenvalue of Σ Fᵢᵀ wᵢ(0) Fᵢ, which is the peak of a spectrum. */
typedef struct {
    double bound;                    /* `margin` times the highest value on a grid of frequencies */
    double margin;                   /* covers the frequencies in between */
    double frequency_x, frequency_y; /* of that value, in radians a pixel */
} mrf_stiffness;

typedef struct {
    const mrf_prior *prior;
    int reach;
    mrf_stencil_list forward;    /* F: from a plane's rows to a row of responses for each expert */
    mrf_stencil_list transposed; /* Fᵀ */
    mrf_stencil_list bounding;   /* ‖f‖₁·|F|ᵀ: from weights to a diagonal that lies above Fᵀ w F */
    mrf_stiffness stiffness;
} mrf_bank;

/* Released by mrf_free. The prior must outlive it. */
mrf_bank *mrf_bank_new(const mrf_prior *prior, mrf_error *error);

/* Follows a change in the prior's taps or potentials, though not in its shapes. */
void mrf_bank_refresh(mrf_bank *bank);

size_t mrf_bank_bytes(const mrf_prior *prior);

mrf_stiffness mrf_prior_stiffness(const mrf_prior *prior);

#endif
