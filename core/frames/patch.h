/* Compares and moves squares of 8×8 samples. */
#ifndef MRF_FRAMES_PATCH_H
#define MRF_FRAMES_PATCH_H

#include "core/frames/grid.h"

#define MRF_PATCH 8
#define MRF_PATCH_TAPS 6 /* of the interpolation */

typedef struct {
    float x, y;
} mrf_shift;

/* Sums over a patch a and its counterpart b, each less its mean. */
typedef struct {
    float cost;       /* Σ (b − a)² */
    float means[2];   /* of a and b */
    mrf_shift slope;  /* Σ ∇a (b − a) */
    float xx, xy, yy; /* Σ ∇a ∇aᵀ */
} mrf_comparison;

typedef struct {
    /* Both patches lie inside their grids of one pitch, `a` with one more sample all around, and `b` with one
     * to the right and below, towards which it is moved by `fraction`. */
    float (*cost)(const float *a, const float *b, size_t pitch, mrf_shift fraction);
    mrf_comparison (*compare)(const float *a, const float *b, size_t pitch, mrf_shift fraction);
    /* Interpolates the patch that starts at (x, y) + shift, into interleaved pixels. */
    void (*fetch)(const mrf_source *source, int x, int y, mrf_shift shift, float *to, size_t pitch);
} mrf_frame_patch_kernels;

MRF_DECLARE_KERNELS(mrf_frame_patch_kernels)

#endif
