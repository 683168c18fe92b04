/* Both precisions share one loop over 32-bit words. A word holds one float, or two bfloat16 values that
 * follow each other in the sum. */
#include "core/simd/product.h"

#include "core/base/numbers.h"
#include "core/simd/vector.h"

#include <string.h>

enum {
    BLOCK_ROWS = MRF_REGISTERS == 32 ? 8 : 4,
    LEAST_ROWS = 4, /* of the last block */
    BLOCK_VECTORS = 3,
    MULTIPLY_CHUNK = 32,  /* rows that stay in the first cache while the weights pass */
    CORRELATE_CHUNK = 64, /* likewise for the terms of a sum */
};

#ifdef __AVX512BF16__
enum { TERMS_PER_WORD = 2 };

MRF_INLINE mrf_vector add_terms(mrf_vector sum, mrf_vector left, mrf_vector right) {
    return _mm512_dpbf16_ps(sum, (__m512bh)left, (__m512bh)right);
}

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
enum { TERMS_PER_WORD = 1 };

MRF_INLINE mrf_vector add_terms(mrf_vector sum, mrf_vector left, mrf_vector right) {
    return sum + left * right;
}

static void pack(mrf_columns matrix, int depth, float *packed) {
    for (size_t row = 0; row < (size_t)depth; row++)
        memcpy(packed + row * matrix.width, matrix.values + row * matrix.pitch, matrix.width * sizeof(float));
}

#define words_across(matrix, rows, room) ((void)(room), matrix)
#define words_down words_across
#endif

typedef struct {
    const float *left;
    size_t row_step, word_step; /* through `left` */
    mrf_columns right, result;
    int rows, words;
    bool adds;         /* to the result, in place of replacing it */
    uintptr_t ahead;   /* the address to fetch next */
    size_t ahead_step; /* bytes, for each word of each block */
} product;

MRF_INLINE void multiply_block(product *job, int first, int column, const size_t rows, const size_t vectors) {
    const size_t row_step = job->row_step, word_step = job->word_step, ahead_step = job->ahead_step;
    const size_t right_pitch = job->right.pitch, result_pitch = job->result.pitch;
    const float *left = job->left + first * row_step, *right = job->right.values + column;
    float *result = job->result.values + first * result_pitch + column;
    uintptr_t ahead = job->ahead;
    mrf_vector sums[BLOCK_ROWS][BLOCK_VECTORS];
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[row][i] = job->adds ? mrf_load(result + row * result_pitch + i * MRF_LANES) : mrf_splat(0);
    }
    for (int word = job->words; word > 0;
         word--, left += word_step, right += right_pitch, ahead += ahead_step) {
        __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        MRF_UNROLL
        for (size_t row = 0; row < rows; row++) {
            const mrf_vector term = mrf_splat(left[row * row_step]);
            MRF_UNROLL
            for (size_t i = 0; i < vectors; i++)
                sums[row][i] = add_terms(sums[row][i], term, mrf_load(right + i * MRF_LANES));
        }
    }
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            mrf_store(result + row * result_pitch + i * MRF_LANES, sums[row][i]);
    }
    job->ahead = ahead;
}

MRF_INLINE void multiply_panel(product *job, int column, const size_t vectors) {
    int first = 0;
    for (; first + BLOCK_ROWS <= job->rows; first += BLOCK_ROWS)
        multiply_block(job, first, column, BLOCK_ROWS, vectors);
    if (LEAST_ROWS < BLOCK_ROWS && first < job->rows)
        multiply_block(job, first, column, LEAST_ROWS, vectors);
}

/* Panels are three or two vectors wide where they can be: one alone cannot keep the multipliers busy. */
MRF_INLINE void multiply_panels(product *job) {
    int column = 0, vectors = job->result.width / MRF_LANES;
    for (; vectors >= 3 && vectors != 4; vectors -= 3, column += 3 * MRF_LANES)
        multiply_panel(job, column, 3);
    for (; vectors >= 2; vectors -= 2, column += 2 * MRF_LANES)
        multiply_panel(job, column, 2);
    if (vectors)
        multiply_panel(job, column, 1);
}

static void multiply(mrf_columns left, int rows, const float *packed, mrf_columns result, mrf_wanted wanted) {
    _Alignas(64) float room[MULTIPLY_CHUNK * MRF_PRODUCT_WIDEST / 2];
    const size_t turns = (size_t)mrf_ceil_div(rows, BLOCK_ROWS) * (left.width / TERMS_PER_WORD) *
                         mrf_ceil_div(result.width, BLOCK_VECTORS * MRF_LANES);
    product job = {.word_step = 1,
                   .right = mrf_whole((float *)packed, result.width),
                   .result = result,
                   .words = left.width / TERMS_PER_WORD,
                   .ahead = (uintptr_t)(wanted.count ? wanted.values : packed),
                   .ahead_step = (wanted.count * sizeof(float) + turns - 1) / turns};
    for (; rows > 0; rows -= MULTIPLY_CHUNK) {
        job.rows = mrf_min(mrf_round_up(rows, LEAST_ROWS), MULTIPLY_CHUNK);
        const mrf_columns words = words_across(left, job.rows, room);
        job.left = words.values;
        job.row_step = (size_t)words.pitch;
        multiply_panels(&job);
        left.values += (size_t)job.rows * left.pitch;
        job.result.values += (size_t)job.rows * result.pitch;
    }
}

static void correlate(mrf_columns left, mrf_columns right, int rows, float *result) {
    _Alignas(64) float rooms[2][CORRELATE_CHUNK / 2 * MRF_PRODUCT_WIDEST];
    for (int done = 0; done < rows; done += CORRELATE_CHUNK) {
        const int chunk = mrf_min(rows - done, CORRELATE_CHUNK);
        const mrf_columns words = words_down(left, chunk, rooms[0]);
        multiply_panels(&(product){words.values, 1, words.pitch, words_down(right, chunk, rooms[1]),
                                   mrf_whole(result, right.width), left.width,
                                   mrf_ceil_div(chunk, TERMS_PER_WORD), done > 0, (uintptr_t)result, 0});
        left.values += (size_t)chunk * left.pitch;
        right.values += (size_t)chunk * right.pitch;
    }
}

const mrf_product_kernels MRF_KERNELS(mrf_product_kernels) = {pack, multiply, correlate};
