/* The vector of the instruction set being compiled for. Only *_kernels.c files include this.
 * Arithmetic uses C's operators, and a * b + c fuses where the processor can. */
#ifndef MRF_SIMD_VECTOR_H
#define MRF_SIMD_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#ifndef MRF_ISA_SUFFIX
#define MRF_ISA_SUFFIX baseline
#endif
#define MRF_PASTE(table, suffix) table##_##suffix
#define MRF_EXPAND_AND_PASTE(table, suffix) MRF_PASTE(table, suffix)
#define MRF_KERNELS(table) MRF_EXPAND_AND_PASTE(table, MRF_ISA_SUFFIX)

/* MRF_NATIVE(op) names the intrinsic for a whole vector. */
#if defined(__AVX512F__)
#define MRF_LANES 16
#define MRF_REGISTERS 32
#define MRF_NATIVE(op) _mm512_##op##_ps
#elif defined(__AVX2__)
#define MRF_LANES 8
#define MRF_REGISTERS 16
#define MRF_NATIVE(op) _mm256_##op##_ps
#elif defined(__x86_64__)
#define MRF_LANES 4
#define MRF_REGISTERS 16
#define MRF_NATIVE(op) _mm_##op##_ps
#else
#define MRF_LANES 4
#define MRF_REGISTERS 32
#define MRF_NATIVE(op) v##op##q_f32
#endif

#define MRF_INLINE static inline __attribute__((always_inline))
#define MRF_UNROLL _Pragma("GCC unroll 32")

typedef float mrf_vector __attribute__((vector_size(4 * MRF_LANES)));
typedef int32_t mrf_int_vector __attribute__((vector_size(4 * MRF_LANES)));
typedef uint32_t mrf_bit_vector __attribute__((vector_size(4 * MRF_LANES)));
typedef float mrf_unaligned_vector __attribute__((vector_size(4 * MRF_LANES), aligned(4), may_alias));

MRF_INLINE mrf_vector mrf_load(const float *from) {
    return *(const mrf_unaligned_vector *)from;
}

MRF_INLINE void mrf_store(float *to, mrf_vector value) {
    *(mrf_unaligned_vector *)to = value;
}

/* A vector joined from runs of 4 or 8 floats, or the start of the first run if that fills it. */
MRF_INLINE mrf_vector mrf_load_runs(const float *const *runs, size_t at, const size_t length) {
#if MRF_LANES == 16
    if (length == 8)
        return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(runs[0] + at)),
                                  _mm256_loadu_ps(runs[1] + at), 1);
    mrf_vector joined = _mm512_castps128_ps512(_mm_loadu_ps(runs[0] + at));
    joined = _mm512_insertf32x4(joined, _mm_loadu_ps(runs[1] + at), 1);
    joined = _mm512_insertf32x4(joined, _mm_loadu_ps(runs[2] + at), 2);
    return _mm512_insertf32x4(joined, _mm_loadu_ps(runs[3] + at), 3);
#elif MRF_LANES == 8
    return length == 8 ? mrf_load(runs[0] + at) : (mrf_vector)_mm256_loadu2_m128(runs[1] + at, runs[0] + at);
#else
    (void)length;
    return mrf_load(runs[0] + at);
#endif
}

MRF_INLINE mrf_vector mrf_splat(float value) {
    return value - (mrf_vector){0};
}

/* The same for a word that need not be a float. */
MRF_INLINE mrf_vector mrf_splat_bits(const float *from) {
    typedef int32_t any_word __attribute__((may_alias));
    return (mrf_vector)(*(const any_word *)from + (mrf_int_vector){0});
}

/* `yes` in the lanes where a comparison held, else `no`. */
MRF_INLINE mrf_vector mrf_select(mrf_int_vector holds, mrf_vector yes, mrf_vector no) {
    return (mrf_vector)((holds & (mrf_int_vector)yes) | (~holds & (mrf_int_vector)no));
}

MRF_INLINE bool mrf_any_lane(mrf_int_vector holds) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)holds) != 0;
#elif defined(__x86_64__)
    return MRF_NATIVE(movemask)((mrf_vector)holds) != 0;
#else
    return vmaxvq_u32((uint32x4_t)holds) != 0;
#endif
}

MRF_INLINE mrf_vector mrf_vector_min(mrf_vector a, mrf_vector b) {
    return MRF_NATIVE(min)(a, b);
}

MRF_INLINE mrf_vector mrf_vector_max(mrf_vector a, mrf_vector b) {
    return MRF_NATIVE(max)(a, b);
}

MRF_INLINE mrf_vector mrf_vector_sqrt(mrf_vector value) {
    return MRF_NATIVE(sqrt)(value);
}

/* 1 / value. With AVX it is right to only 11 bits. */
MRF_INLINE mrf_vector mrf_rough_inverse(mrf_vector value) {
#if defined(__AVX512F__)
    return MRF_NATIVE(rcp14)(value);
#elif defined(__AVX2__)
    return MRF_NATIVE(rcp)(value);
#else
    return 1 / value;
#endif
}

MRF_INLINE float mrf_sum_lanes(mrf_vector value) {
#if defined(__AVX512F__)
    return _mm512_reduce_add_ps(value);
#else
    float sum = 0;
    for (int lane = 0; lane < MRF_LANES; lane += 4)
        sum += (value[lane] + value[lane + 2]) + (value[lane + 1] + value[lane + 3]);
    return sum;
#endif
}

#endif
