/* The steps of a stage between its matrix products, forward and backward. cascade.h has the equations.
 * Every array has one row for each cell. */
#ifndef MRF_CASCADE_EXPERT_H
#define MRF_CASCADE_EXPERT_H

#include "core/matrix/product.h"

/* A row of cells, with those above and below it. Beyond its ends all is zero. A kernel starts at `first`. */
typedef struct {
    const float *rows[3];
    int count, groups, first;
} mrf_window;

/* What the noise means for a run of cells. */
typedef struct {
    mrf_shared_run guides, gains;
    int count, filters, groups, guide_count;
} mrf_run_noise;

/* The places of the gains, as in MRF_RESPONSE. */
typedef struct {
    size_t alpha, gamma, beta, bias, lambda;
} mrf_gain_places;

static inline mrf_gain_places mrf_gain_places_of(size_t filters, size_t groups) {
    return (mrf_gain_places){0, filters, 2 * filters, 2 * filters + groups, 2 * filters + 2 * groups};
}

typedef struct {
    /* Takes the first `count` of each row from their logarithms. */
    void (*exponentiate)(float *gains, int rows, size_t pitch, size_t count);
    /* Holds r within its limit, and gives γ r². */
    void (*square)(float *r, const mrf_run_noise *noise, float *result);
    /* α w r. */
    void (*force)(const float *w, const float *r, const mrf_run_noise *noise, float *result);
    /* These write u and v, the halves of rows that are 2G wide. */
    void (*weigh)(mrf_window energy, const float *pool, const mrf_run_noise *noise, float *weights);
    void (*consult)(mrf_window mixed, const float *context, const float *guidance, const mrf_run_noise *noise,
                    float *weights);
} mrf_expert_kernels;

/* Names with d_ are derivatives of the loss. Those of parameters are added to. `d_gains` are laid out as the
 * gains, and are by their logarithms. */
typedef struct {
    /* From force = α w r. d_force becomes d_w. */
    void (*force)(float *d_force, const float *w, const float *r, const mrf_run_noise *noise, float *d_r,
                  mrf_shared_run d_gains);
    /* From γ r², and the limit. It adds to d_r. */
    void (*square)(const float *d_square, const float *r, const mrf_run_noise *noise, float *d_r,
                   mrf_shared_run d_gains);
    /* From v to the context filter's output. */
    void (*consult)(const float *d_weights, const float *weights, const mrf_run_noise *noise,
                    float *d_filtered, mrf_shared_run d_gains, float *d_guidance);
    /* From u to the pool's output. d_pooled comes in holding what u's second use contributes. */
    void (*weigh)(const float *d_weights, const float *weights, const mrf_run_noise *noise, float *d_pooled,
                  mrf_shared_run d_gains);
    /* From a 3×3 filter's output to its input and its taps. */
    void (*filter)(mrf_window d_output, const float *input, const float *taps, float *d_input, float *d_taps);
} mrf_expert_gradient_kernels;

MRF_DECLARE_KERNELS(mrf_expert_kernels)
MRF_DECLARE_KERNELS(mrf_expert_gradient_kernels)

#endif
