/* The 32-bit words that products work on: one float, or several rounded terms that one instruction multiplies
 * and adds. Each instruction set supplies its fastest kinds: how two are multiplied, how a matrix is packed
 * into them, and how rows become words. Only product_kernels.c includes this. */
#ifndef MRF_MATRIX_WORDS_H
#define MRF_MATRIX_WORDS_H

#include "core/base/numbers.h"
#include "core/matrix/product.h"
#include "core/simd/vector.h"

#include <math.h>
#include <string.h>

enum { MULTIPLY_CHUNK = 32 }; /* rows that stay in the first cache while the weights pass */

typedef enum { FLOATS, BFLOATS, SHORTS, BYTES } word_kind;

MRF_INLINE int terms_per_word(word_kind kind) {
    return kind == FLOATS ? 1 : kind == BYTES ? 4 : 2;
}

#ifdef __AVX512BF16__
#define KIND_ACROSS BFLOATS
#define KIND_DOWN BFLOATS
#define add_terms(sum, left, right, kind)                                                                    \
    (mrf_vector) _mm512_dpbf16_ps(sum, (__m512bh)(left), (__m512bh)(right))
#define total_of(sum, scales, kind) (sum)

static void pack(mrf_columns matrix, int depth, float *packed) {
    const __m512i interleave = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,
                                                23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    for (int row = 0; row < depth; row += 2, packed += matrix.width) {
        const float *first = matrix.values + (size_t)row * matrix.pitch;
        for (int i = 0; i < matrix.width; i += MRF_LANES) {
            const mrf_vector second = row + 1 < depth ? mrf_load(first + matrix.pitch + i) : mrf_splat(0);
            const __m512i halves = (__m512i)_mm512_cvtne2ps_pbh(second, mrf_load(first + i));
            mrf_store(packed + i, (mrf_vector)_mm512_permutexvar_epi16(interleave, halves));
        }
    }
}

/* Words of terms that follow each other along the rows, of which there is an even number. */
MRF_INLINE mrf_columns words_across(mrf_columns matrix, int rows, float *room) {
    const size_t width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    if (pitch == width) {
        for (size_t i = 0; i < rows * width; i += 2 * MRF_LANES)
            mrf_store(room + i / 2, (mrf_vector)_mm512_cvtne2ps_pbh(mrf_load(matrix.values + i + MRF_LANES),
                                                                    mrf_load(matrix.values + i)));
    } else {
        for (size_t i = 0; i < width; i += MRF_LANES)
            for (size_t row = 0; row < (size_t)rows; row++)
                _mm256_store_ps(room + (row * width + i) / 2,
                                (__m256)_mm512_cvtneps_pbh(mrf_load(matrix.values + row * pitch + i)));
    }
    return mrf_whole(room, matrix.width / 2);
}

/* Words of terms that follow each other down the columns. */
MRF_INLINE mrf_columns words_down(mrf_columns matrix, int rows, float *room) {
    pack(matrix, rows, room);
    return mrf_whole(room, matrix.width);
}
#else
/* The terms of a gradient's sum differ too much in size to share a scale. */
#define KIND_DOWN FLOATS
#define words_down(matrix, rows, room) ((void)(room), matrix)

#if MRF_LANES == 8
#include "core/matrix/integer_words.h"
#else
#define KIND_ACROSS FLOATS
#define add_terms(sum, left, right, kind) (sum)
#define total_of(sum, scales, kind) (sum)
#define words_across(matrix, rows, room) ((void)(room), matrix)

static void pack(mrf_columns matrix, int depth, float *packed) {
    for (size_t row = 0; row < (size_t)depth; row++)
        memcpy(packed + row * matrix.width, matrix.values + row * matrix.pitch, matrix.width * sizeof(float));
}
#endif
#endif

#endif
