/* The instructions that integer products need. A word of 32 bits holds two shorts or four bytes, and one step
 * multiplies those of two words and adds them to a sum. Every instruction set rounds to the same integers.
 * Only integer_product.h includes this. */
#ifndef MRF_MATRIX_INTEGER_WORDS_H
#define MRF_MATRIX_INTEGER_WORDS_H

#include "core/simd/vector.h"

typedef enum { SHORTS = 2, BYTES = 4 } word_kind; /* by the terms in a word */

/* Adding this leaves a small value's integer in the low half of a float, and a negative high half. */
#define ROUNDING_SHIFT (-0x1.8p23F)

#ifdef __x86_64__
#define BYTE_RAISE 128 /* the instructions want a row's bytes without sign */
#define KEEP_ORDER(vector) __asm__("" : "+v"(vector))
#if MRF_LANES == 16
#define INTEGERS(op, a, b) (mrf_vector) _mm512_##op((__m512i)(a), (__m512i)(b))
#define nearest(values) (mrf_int_vector) _mm512_cvtps_epi32(values)
#else
#define INTEGERS(op, a, b) (mrf_vector) _mm256_##op((__m256i)(a), (__m256i)(b))
#define nearest(values) (mrf_int_vector) _mm256_cvtps_epi32(values)
#endif

/* These work within each 128 bits, and put what comes from `a` first. */
#define to_shorts(a, b) INTEGERS(packs_epi32, a, b)
#define halve_integers(a, b) INTEGERS(packus_epi16, a, b)
#define fold(a, b) (MRF_NATIVE(unpacklo)(a, b) + MRF_NATIVE(unpackhi)(a, b))
#else
#define BYTE_RAISE 0
#define KEEP_ORDER(vector) __asm__ volatile("" : "+w"(vector))
#define nearest(values) (mrf_int_vector) vcvtnq_s32_f32(values)
#define to_shorts(a, b) (mrf_vector) vuzp1q_s16((int16x8_t)(a), (int16x8_t)(b))
#define halve_integers(a, b) (mrf_vector) vuzp1q_s8((int8x16_t)(a), (int8x16_t)(b))
#define fold(a, b) (vzip1q_f32(a, b) + vzip2q_f32(a, b))
#endif

/* Without an instruction for a whole word, bytes are summed in two shorts, one for each pair of them. */
#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)
#define HAS_SHORT_SUMS false
#define add_halves(sum, scales) (sum)
#else
#define HAS_SHORT_SUMS true
#define add_halves(sum, scales) INTEGERS(madd_epi16, sum, scales)
#endif

MRF_INLINE mrf_int_vector add_terms(mrf_int_vector sum, mrf_vector left, mrf_vector right,
                                    const word_kind kind) {
#if defined(__AVX512VNNI__)
    return (mrf_int_vector)(kind == BYTES ? _mm512_dpbusd_epi32((__m512i)sum, (__m512i)left, (__m512i)right)
                                          : _mm512_dpwssd_epi32((__m512i)sum, (__m512i)left, (__m512i)right));
#elif defined(__x86_64__)
    return (mrf_int_vector)(kind == BYTES ? INTEGERS(add_epi16, sum, INTEGERS(maddubs_epi16, left, right))
                                          : INTEGERS(add_epi32, sum, INTEGERS(madd_epi16, left, right)));
#else
    const int16x8_t a = (int16x8_t)left, b = (int16x8_t)right;
    if (kind == BYTES)
        return vdotq_s32(sum, (int8x16_t)left, (int8x16_t)right);
    return vaddq_s32(sum, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
#endif
}

/* The same for a row of sums. */
MRF_INLINE void add_row(mrf_int_vector *sums, mrf_vector left, const mrf_vector *right, const size_t vectors,
                        const word_kind kind) {
#if MRF_LANES == 8 /* two products and then two sums share out the pipes a tenth better than turns do */
#define TWO_STEPS(multiply, add)                                                                             \
    __asm__(multiply " %5, %4, %2; " multiply " %6, %4, %3; " add " %2, %0, %0; " add " %3, %1, %1"          \
            : "+x"(sums[0]), "+x"(sums[1]), "=&x"(first), "=&x"(second)                                      \
            : "x"(left), "x"(right[0]), "x"(right[1]))
    mrf_vector first, second;
    (void)vectors;
    if (kind == BYTES)
        TWO_STEPS("vpmaddubsw", "vpaddw");
    else
        TWO_STEPS("vpmaddwd", "vpaddd");
#else
    MRF_UNROLL
    for (size_t i = 0; i < vectors; i++) {
        mrf_int_vector sum = add_terms(sums[i], left, right[i], kind);
        KEEP_ORDER(sum); /* the compiler would regroup the sums, and run out of registers */
        sums[i] = sum;
    }
#endif
}

/* Two short sums are added and scaled in one step, so their column's scale is then two shorts. */
MRF_INLINE mrf_vector scale_word(mrf_vector scale, const word_kind kind) {
    return HAS_SHORT_SUMS && kind == BYTES ? (mrf_vector)(nearest(scale) * 0x10001) : scale;
}

MRF_INLINE mrf_vector total_of(mrf_int_vector sum, mrf_vector scales, const word_kind kind) {
    if (HAS_SHORT_SUMS && kind == BYTES)
        return __builtin_convertvector((mrf_int_vector)add_halves(sum, scales), mrf_vector);
    return __builtin_convertvector(sum, mrf_vector) * scales;
}

#endif
