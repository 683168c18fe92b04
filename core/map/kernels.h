/* The vector kernels of the matrix-free solver. Each works on one row, whose length is a multiple of
 * MRF_ROW_STEP. */
#ifndef MRF_MAP_KERNELS_H
#define MRF_MAP_KERNELS_H

#include "core/prior/prior.h"
#include "core/simd/isa.h"

#include <stddef.h>

#define MRF_ROW_STEP 16
#define MRF_STENCIL_OUTPUTS 6
#define MRF_SPARSE_OUTPUTS 2 /* so few leave registers for twice as many pixels */

typedef struct {
    int row, column;
} mrf_term;

/* Up to MRF_STENCIL_OUTPUTS rows, each a combination of the same shifted rows of an input, so that one load
 * serves them all. Both filtering and its transpose are made of these. */
typedef struct {
    int first_output, output_count, term_count;
    mrf_term *terms;
    float *coefficients; /* for each term, one for each output */
} mrf_stencil;

typedef struct {
    const float *input;
    float *output;
    ptrdiff_t input_pitch, output_pitch;
    int length;
    bool adds;            /* to what the output holds */
    const float *factors; /* NULL, or laid out like the output, which they multiply */
} mrf_stencil_rows;

/* One iteration: next = current + momentum·(current − previous) + pace·rates·residual, where the residual is
 * precision·(observed − current) − tension. `next` may be `previous`. */
typedef struct {
    const float *observed, *precision, *rates, *current, *previous;
    float *tension; /* Σ Fᵀ w F·current; left zeroed */
    float *next;
    float momentum, pace;
    int length;
} mrf_advance_rows;

typedef struct {
    void (*apply_stencil)(const mrf_stencil *stencil, const mrf_stencil_rows *rows);
    /* Sets the first `count` weights to strength·gain²·w(gain·r) and the rest to 0, and multiplies the
     * responses by them. */
    void (*weigh)(const mrf_potential *potential, float gain, float strength, int count, int length,
                  float *responses, float *weights);
    /* rates = 1 / (precision + bound), and leaves `bound` zeroed. */
    void (*invert_bound)(const float *precision, float *bound, int length, float *rates);
    void (*advance)(const mrf_advance_rows *rows);
    /* Moves pixels 1 to width − 2 of a row by `blur` toward their 3×3 binomial mean. */
    void (*soften)(const float *row, ptrdiff_t stride, int width, float blur, float *softened);
} mrf_map_kernels;

MRF_DECLARE_KERNELS(mrf_map_kernels)

#endif
