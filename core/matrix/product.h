/* The matrix products that carry nearly all of a cascade's work. Where that is faster, they round their
 * factors to integers: on all but the baseline. Every width is a multiple of 16. */
#ifndef MRF_MATRIX_PRODUCT_H
#define MRF_MATRIX_PRODUCT_H

#include "core/simd/isa.h"

#include <stddef.h>

/* `multiply` works on whole blocks of rows, so its matrices need room for this many more. */
#define MRF_PRODUCT_SLACK 8
#define MRF_PRODUCT_WIDEST 256

/* Part of a row-major matrix. */
typedef struct {
    float *values;
    int width, pitch;
} mrf_columns;

/* Memory that the caller will need soon. A product leaves the memory bus idle, so it fetches this meanwhile.
 */
typedef struct {
    const float *values;
    size_t count;
} mrf_wanted;

/* Floats that several rows share: row i has those at pitch · ((first + i) >> shift). */
typedef struct {
    float *values;
    size_t pitch;
    int first, shift;
} mrf_shared_run;

static inline float *mrf_shared_at(mrf_shared_run run, int row) {
    return run.values + (size_t)((run.first + row) >> run.shift) * run.pitch;
}

/* A product keeps 16 bits of each factor, and is then right to about 2⁻¹⁵ of the norms of the row and the
 * column. It may keep only 8 of a row whose norm is under `limit`, times the row's level if it has one,
 * or times that level's square if the row holds energies. */
typedef struct {
    float limit;
    mrf_shared_run levels;
    bool is_energy;
} mrf_rounding;

typedef struct {
    /* Puts a matrix of `depth` rows in the form that `multiply` reads, which is no larger. */
    void (*pack)(mrf_columns matrix, int depth, float *packed);
    /* result = left · packed. A row's result does not depend on the other rows. */
    void (*multiply)(mrf_columns left, int rows, const float *packed, const mrf_rounding *rounding,
                     mrf_columns result, mrf_wanted wanted);
    /* The same with a plain matrix of any depth, and no rounding. */
    void (*multiply_exactly)(mrf_columns left, int rows, const float *matrix, mrf_columns result);
    /* result = leftᵀ · right, whose rows are right.width apart. */
    void (*correlate)(mrf_columns left, mrf_columns right, int rows, float *result);
    /* Multiplies and adds floats as fast as the core can, into one vector. Returns the operations done. */
    double (*spin)(int turns, float *result);
} mrf_product_kernels;

MRF_DECLARE_KERNELS(mrf_product_kernels)

static inline mrf_columns mrf_whole(float *values, int width) {
    return (mrf_columns){values, width, width};
}

#endif
