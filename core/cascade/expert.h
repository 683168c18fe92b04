/* The steps of a stage between its matrix products, forward and backward. cascade.h has the equations.
 * Every array has one row for each cell. */
#ifndef MRF_CASCADE_EXPERT_H
#define MRF_CASCADE_EXPERT_H

#include "core/simd/isa.h"

#include <stddef.h>

/* A run of cells, with the runs above and below it. Beyond its ends all is zero. */
typedef struct {
    const float *rows[3];
    int count, groups;
} mrf_window;

/* Cell i of a run has the block (first + i) >> shift. */
typedef struct {
    const float *blocks;
    int first, shift, count; /* of guides in a block */
} mrf_guide_run;

typedef struct {
    /* result = scale · a · b, with one scale for each column. */
    void (*scale_product)(const float *a, const float *b, const float *scales, int cells, int width,
                          float *result);
    /* These write u and v, the halves of rows that are 2G wide. */
    void (*weigh)(mrf_window energy, const float *pool, const float *beta, mrf_guide_run guides,
                  float *weights);
    void (*consult)(mrf_window mixed, const float *context, const float *bias, const float *guidance,
                    mrf_guide_run guides, float *weights);
} mrf_expert_kernels;

/* Names with d_ are derivatives of the loss. Those of parameters are added to. */
typedef struct {
    /* From force = α w r. d_force becomes d_w. */
    void (*force)(float *d_force, const float *w, const float *r, const float *alpha, int cells, int filters,
                  float *d_r, float *d_log_alpha);
    /* From γ r². It adds to d_r. */
    void (*square)(const float *d_square, const float *r, const float *gamma, int cells, int filters,
                   float *d_r, float *d_log_gamma);
    /* From v to the context filter's output. */
    void (*consult)(const float *d_weights, const float *weights, mrf_guide_run guides, int cells, int groups,
                    float *d_filtered, float *d_bias, float *d_guidance);
    /* From u to the pool's output. d_pooled comes in holding what u's second use contributes. */
    void (*weigh)(const float *d_weights, const float *weights, const float *beta, mrf_guide_run guides,
                  int cells, int groups, float *d_pooled, float *d_log_beta);
    /* From a 3×3 filter's output to its input and its taps. */
    void (*filter)(mrf_window d_output, const float *input, const float *taps, float *d_input, float *d_taps);
} mrf_expert_gradient_kernels;

MRF_DECLARE_KERNELS(mrf_expert_kernels)
MRF_DECLARE_KERNELS(mrf_expert_gradient_kernels)

#endif
