/* The matrix products that carry nearly all of a cascade's work. Where the processor has bfloat16, they
 * round their factors to it, and sum in float. Every width is a multiple of 16. */
#ifndef MRF_SIMD_PRODUCT_H
#define MRF_SIMD_PRODUCT_H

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

typedef struct {
    /* Puts a matrix of `depth` rows in the form that `multiply` reads, which is no larger. */
    void (*pack)(mrf_columns matrix, int depth, float *packed);
    /* result = left · packed. A row's result does not depend on the other rows. */
    void (*multiply)(mrf_columns left, int rows, const float *packed, mrf_columns result, mrf_wanted wanted);
    /* result = leftᵀ · right, whose rows are right.width apart. */
    void (*correlate)(mrf_columns left, mrf_columns right, int rows, float *result);
} mrf_product_kernels;

MRF_DECLARE_KERNELS(mrf_product_kernels)

/* Products that round nothing. Their packed form is the matrix itself. */
static inline const mrf_product_kernels *mrf_float_products(mrf_isa isa) {
    return mrf_product_kernels_for(isa == MRF_ISA_AVX512_BF16 ? MRF_ISA_AVX512 : isa);
}

static inline mrf_columns mrf_whole(float *values, int width) {
    return (mrf_columns){values, width, width};
}

#endif
