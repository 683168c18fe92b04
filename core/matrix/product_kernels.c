/* Products of floats. Where integers are faster, `multiply` is that of integer_product.h. */
#include "core/matrix/product.h"

#include "core/base/numbers.h"
#include "core/simd/vector.h"

#include <string.h>

enum {
    BLOCK_ROWS = MRF_REGISTERS == 32 ? 8 : 4,
    LEAST_ROWS = 4, /* of the last block */
    BLOCK_VECTORS = 3,
    CORRELATE_CHUNK = 64, /* terms of a sum that stay in the first cache */
};

typedef struct {
    const float *left;
    size_t row_step, word_step; /* through `left` */
    mrf_columns right, result;
    int rows, words;
    bool adds; /* to the result, in place of replacing it */
} product;

#ifdef __AVX512BF16__
/* The terms of a gradient's sum differ too much in size to be integers, but two bfloat16 fit a word. */
#define PAIRS_TERMS true
#define add_pair(sum, left, right) (mrf_vector) _mm512_dpbf16_ps(sum, (__m512bh)(left), (__m512bh)(right))

MRF_INLINE mrf_columns words_down(mrf_columns matrix, int rows, float *room) {
    const __m512i interleave = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,
                                                23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    for (size_t row = 0; row < (size_t)rows; row += 2) {
        const float *first = matrix.values + row * matrix.pitch;
        for (int i = 0; i < matrix.width; i += MRF_LANES) {
            const mrf_vector second =
                row + 1 < (size_t)rows ? mrf_load(first + matrix.pitch + i) : mrf_splat(0);
            const __m512i halves = (__m512i)_mm512_cvtne2ps_pbh(second, mrf_load(first + i));
            mrf_store(room + row / 2 * matrix.width + i,
                      (mrf_vector)_mm512_permutexvar_epi16(interleave, halves));
        }
    }
    return mrf_whole(room, matrix.width);
}
#else
#define PAIRS_TERMS false
#define add_pair(sum, left, right) (sum)
#define words_down(matrix, rows, room) ((void)(room), matrix)
#endif

MRF_INLINE void multiply_block(const product *job, int first, int column, const size_t rows,
                               const size_t vectors, const bool is_paired) {
    const size_t row_step = job->row_step, word_step = job->word_step, right_pitch = job->right.pitch,
                 result_pitch = job->result.pitch;
    const float *left = job->left + first * row_step, *right = job->right.values + column;
    float *result = job->result.values + first * result_pitch + column;
    mrf_vector sums[BLOCK_ROWS][BLOCK_VECTORS];
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[row][i] = job->adds ? mrf_load(result + row * result_pitch + i * MRF_LANES) : mrf_splat(0);
    }
    for (int words = job->words; words > 0; words--, left += word_step, right += right_pitch) {
        MRF_UNROLL
        for (size_t row = 0; row < rows; row++) {
            const mrf_vector term = mrf_splat_bits(left + row * row_step);
            MRF_UNROLL
            for (size_t i = 0; i < vectors; i++) {
                const mrf_vector weights = mrf_load(right + i * MRF_LANES);
                sums[row][i] =
                    is_paired ? add_pair(sums[row][i], term, weights) : sums[row][i] + term * weights;
            }
        }
    }
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            mrf_store(result + row * result_pitch + i * MRF_LANES, sums[row][i]);
    }
}

MRF_INLINE void multiply_panel(const product *job, int column, const size_t vectors, const bool is_paired) {
    int first = 0;
    for (; first + BLOCK_ROWS <= job->rows; first += BLOCK_ROWS)
        multiply_block(job, first, column, BLOCK_ROWS, vectors, is_paired);
    if (LEAST_ROWS < BLOCK_ROWS && first < job->rows)
        multiply_block(job, first, column, LEAST_ROWS, vectors, is_paired);
}

/* Panels are three or two vectors wide where they can be: one alone cannot keep the multipliers busy. */
MRF_INLINE void multiply_panels(const product *job, const bool is_paired) {
    int column = 0, vectors = job->result.width / MRF_LANES;
    for (; vectors >= 3 && vectors != 4; vectors -= 3, column += 3 * MRF_LANES)
        multiply_panel(job, column, 3, is_paired);
    for (; vectors >= 2; vectors -= 2, column += 2 * MRF_LANES)
        multiply_panel(job, column, 2, is_paired);
    if (MRF_LANES == 16 && vectors)
        multiply_panel(job, column, 1, is_paired);
}

static void multiply_exactly(mrf_columns left, int rows, const float *matrix, mrf_columns result) {
    multiply_panels(&(product){left.values, (size_t)left.pitch, 1, mrf_whole((float *)matrix, result.width),
                               result, mrf_round_up(rows, LEAST_ROWS), .words = left.width},
                    false);
}

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
#include "core/matrix/integer_product.h"
#else
static void pack(mrf_columns matrix, int depth, float *packed) {
    for (size_t row = 0; row < (size_t)depth; row++)
        memcpy(packed + row * matrix.width, matrix.values + row * matrix.pitch, matrix.width * sizeof(float));
}

static void multiply(mrf_columns left, int rows, const float *packed, const mrf_rounding *rounding,
                     mrf_columns result, mrf_wanted wanted) {
    (void)rounding, (void)wanted;
    multiply_exactly(left, rows, packed, result);
}
#endif

static void correlate(mrf_columns left, mrf_columns right, int rows, float *result) {
    _Alignas(64) float rooms[2][CORRELATE_CHUNK / 2 * MRF_PRODUCT_WIDEST];
    for (int done = 0; done < rows; done += CORRELATE_CHUNK) {
        const int chunk = mrf_min(rows - done, CORRELATE_CHUNK);
        const mrf_columns words = words_down(left, chunk, rooms[0]);
        multiply_panels(&(product){words.values, 1, words.pitch, words_down(right, chunk, rooms[1]),
                                   mrf_whole(result, right.width), left.width,
                                   mrf_ceil_div(chunk, 1 + PAIRS_TERMS), done > 0},
                        PAIRS_TERMS);
        left.values += (size_t)chunk * left.pitch;
        right.values += (size_t)chunk * right.pitch;
    }
}

static double spin(int turns, float *result) {
    enum { CHAINS = MRF_REGISTERS - 4 };
    const mrf_vector factor = mrf_splat(0.5F), term = mrf_splat((float)turns);
    mrf_vector sums[CHAINS], total = {0};
    for (int i = 0; i < CHAINS; i++)
        sums[i] = mrf_splat((float)i);
    for (int turn = 0; turn < turns; turn++) {
        MRF_UNROLL
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * factor + term;
    }
    for (int i = 0; i < CHAINS; i++)
        total += sums[i];
    mrf_store(result, total);
    return 2.0 * turns * CHAINS * MRF_LANES;
}

const mrf_product_kernels MRF_KERNELS(mrf_product_kernels) = {pack, multiply, multiply_exactly, correlate,
                                                              spin};
