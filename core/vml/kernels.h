/* The vector kernels that carry a gradient back through one iteration of the matrix-free solver. */
#ifndef MRF_VML_KERNELS_H
#define MRF_VML_KERNELS_H

#include "core/map/kernels.h"

/* Sums for the taps are kept for whole blocks of experts and taps, with MRF_ROW_STEP partial sums each. */
#define MRF_EXPERT_BLOCK 4
#define MRF_TAP_BLOCK 5

/* The iteration added −Fᵀ(w·Fx), scaled, to x. u is the loss's gradient in that term. */
typedef struct {
    float *of_u, *of_x; /* responses, which come back multiplied by the weights */
    const float *weights;
    float *weight_gradient; /* gains Fu·Fx */
    int length;
} mrf_retrace_rows;

/* The weight of a Lorentzian is peak / (1 + curvature·r²). */
typedef struct {
    double log_peak, log_curvature;
} mrf_weight_gradient;

typedef struct {
    const float *cliques[2], *planes[2]; /* two pairs, whose correlations are added */
    int pitch, stride, expert_count, side;
    float *sums;
} mrf_correlation_rows;

typedef struct {
    void (*retrace)(const mrf_retrace_rows *rows);
    /* For a step's first iteration, whose x set the weights: also takes their gradient, which it leaves zero,
     * back into the responses `of_u` and the potential. One expert at a time. */
    void (*retrace_weighing)(const mrf_retrace_rows *rows, float peak, float curvature,
                             mrf_weight_gradient *gradient);
    void (*correlate)(const mrf_correlation_rows *rows);
    /* Undoes next = current + momentum·(current − previous) + rate·(y − current − tension) for gradients.
     * `newer` holds next's and gets previous's; `older` gains current's, but for the tension's part; `u` gets
     * the tension's. Returns the gradient in log rate. `iterates` are previous, current and next. */
    double (*retreat)(const float *const iterates[3], float momentum, float rate, size_t length, float *newer,
                      float *older, float *u);
} mrf_vml_kernels;

MRF_DECLARE_KERNELS(mrf_vml_kernels)

#endif
