/* The exponential and the logarithm of a vector, to about a millionth. */
#ifndef MRF_SIMD_EXPONENTIAL_H
#define MRF_SIMD_EXPONENTIAL_H

#include "core/simd/vector.h"

#define MRF_LN2 0.69314718F

/* Arguments are held within ±60, so that results and their products stay far from the denormals. */
MRF_INLINE mrf_vector mrf_vector_exp(mrf_vector value) {
    value = mrf_vector_min(mrf_vector_max(value, mrf_splat(-60)), mrf_splat(60));
    const mrf_int_vector biased = __builtin_convertvector(value * (1 / MRF_LN2) + 127.5F, mrf_int_vector);
    const mrf_vector rest = value - __builtin_convertvector(biased - 127, mrf_vector) * MRF_LN2;
    mrf_vector series = mrf_splat(1.0F / 720);
    series = series * rest + 1.0F / 120;
    series = series * rest + 1.0F / 24;
    series = series * rest + 1.0F / 6;
    series = series * rest + 0.5F;
    series = series * rest + 1;
    return (series * rest + 1) * (mrf_vector)(biased << 23);
}

/* For positive, normal numbers. With m in [√½, √2) and t = (m − 1)/(m + 1), log m = 2 atanh t. */
MRF_INLINE mrf_vector mrf_vector_log(mrf_vector value) {
    const mrf_int_vector root_of_half = (mrf_int_vector)mrf_splat(0.70710678F);
    const mrf_int_vector shifted = (mrf_int_vector)value - root_of_half;
    const mrf_vector mantissa = (mrf_vector)((shifted & 0x7fffff) + root_of_half);
    const mrf_vector t = (mantissa - 1) / (mantissa + 1), square = t * t;
    const mrf_vector series = ((square * (2.0F / 7) + 2.0F / 5) * square + 2.0F / 3) * square + 2;
    return series * t + __builtin_convertvector(shifted >> 23, mrf_vector) * MRF_LN2;
}

#endif
