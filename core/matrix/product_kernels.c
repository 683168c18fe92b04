/* All precisions share one loop over 32-bit words. A word holds one float, or two 16-bit values that are
 * multiplied and added in one instruction. */
#include "core/matrix/product.h"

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

/* Each instruction set supplies its fastest kind of word: how two are multiplied, how a matrix is packed into
 * them, and how rows become words. Scaled words have a factor for each row and each column. */
#ifdef __AVX512BF16__
enum { TERMS_PER_WORD = 2, ARE_WORDS_SCALED = false };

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
MRF_INLINE mrf_columns words_across(mrf_columns matrix, int rows, float *room, const float *scales) {
    (void)scales;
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
#elif MRF_LANES == 8
enum { TERMS_PER_WORD = 2, ARE_WORDS_SCALED = true };

/* Each row and each column is scaled to this norm. By Cauchy and Schwarz no sum can then overflow, whatever
 * the values are, and a product is right to about 2⁻¹⁵ of the two norms. */
#define WORD_NORM 32700.0F
#define LEAST_SQUARES 1e-36F

MRF_INLINE mrf_vector add_terms(mrf_vector sum, mrf_vector left, mrf_vector right) {
    mrf_int_vector total =
        (mrf_int_vector)sum + (mrf_int_vector)_mm256_madd_epi16((__m256i)left, (__m256i)right);
    __asm__("" : "+x"(total)); /* the compiler would regroup integer sums, and run out of registers */
    return (mrf_vector)total;
}

MRF_INLINE mrf_vector pair_up(mrf_vector first, mrf_vector second) {
    return (mrf_vector)_mm256_blend_epi16(_mm256_cvtps_epi32(first),
                                          _mm256_slli_epi32(_mm256_cvtps_epi32(second), 16), 0xAA);
}

/* Of each 16 terms, a word holds one of the first eight and one of the last. The columns' factors follow. */
static void pack(mrf_columns matrix, int depth, float *packed) {
    const size_t width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    for (size_t i = 0; i < width; i += MRF_LANES) {
        mrf_vector squares = mrf_splat(LEAST_SQUARES);
        for (size_t row = 0; row < (size_t)depth; row++)
            squares += mrf_load(matrix.values + row * pitch + i) * mrf_load(matrix.values + row * pitch + i);
        const mrf_vector scale = mrf_vector_sqrt(squares) * (1 / WORD_NORM), gain = 1 / scale;
        for (size_t word = 0; word < (size_t)depth / 2; word++) {
            const float *first = matrix.values + (word + word / 8 * 8) * pitch + i;
            mrf_store(packed + word * width + i,
                      pair_up(gain * mrf_load(first), gain * mrf_load(first + 8 * pitch)));
        }
        mrf_store(packed + (size_t)depth / 2 * width + i, scale);
    }
}

MRF_INLINE mrf_columns words_across(mrf_columns matrix, int rows, float *room, float *scales) {
    const size_t width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    _Alignas(16) float gains[MULTIPLY_CHUNK];
    for (size_t top = 0; top < (size_t)rows; top += 4) {
        mrf_vector squares[4] = {{0}};
        for (size_t i = 0; i < width; i += MRF_LANES) {
            MRF_UNROLL
            for (size_t row = 0; row < 4; row++) {
                const mrf_vector values = mrf_load(matrix.values + (top + row) * pitch + i);
                squares[row] += values * values;
            }
        }
        const __m256 halves =
            _mm256_hadd_ps(_mm256_hadd_ps(squares[0], squares[1]), _mm256_hadd_ps(squares[2], squares[3]));
        const __m128 scale =
            _mm_sqrt_ps(_mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1) + LEAST_SQUARES) *
            (1 / WORD_NORM);
        _mm_storeu_ps(scales + top, scale);
        _mm_store_ps(gains + top, 1 / scale);
    }
    for (size_t row = 0; row < (size_t)rows; row++) {
        const float *values = matrix.values + row * pitch;
        const mrf_vector gain = mrf_splat(gains[row]);
        for (size_t i = 0; i < width; i += 2 * MRF_LANES)
            mrf_store(room + (row * width + i) / 2,
                      pair_up(gain * mrf_load(values + i), gain * mrf_load(values + i + MRF_LANES)));
    }
    return mrf_whole(room, matrix.width / 2);
}
#else
enum { TERMS_PER_WORD = 1, ARE_WORDS_SCALED = false };

MRF_INLINE mrf_vector add_terms(mrf_vector sum, mrf_vector left, mrf_vector right) {
    return sum + left * right;
}

static void pack(mrf_columns matrix, int depth, float *packed) {
    for (size_t row = 0; row < (size_t)depth; row++)
        memcpy(packed + row * matrix.width, matrix.values + row * matrix.pitch, matrix.width * sizeof(float));
}

#define words_across(matrix, rows, room, scales) ((void)(room), matrix)
#endif

/* The terms of a gradient's sum differ too much in size to share a scale. */
#ifdef __AVX512BF16__
enum { CORRELATES_EXACTLY = false };
#else
enum { CORRELATES_EXACTLY = true };
#define words_down(matrix, rows, room) ((void)(room), matrix)
#endif

typedef struct {
    const float *left;
    size_t row_step, word_step; /* through `left` */
    mrf_columns right, result;
    int rows, words;
    bool adds;         /* to the result, in place of replacing it */
    uintptr_t ahead;   /* the address to fetch next */
    size_t ahead_step; /* bytes, for each word of each block */
    const float *row_scales, *column_scales;
} product;

MRF_INLINE void multiply_block(product *job, int first, int column, const size_t rows, const size_t vectors,
                               const bool is_exact) {
    const size_t row_step = job->row_step, word_step = job->word_step, ahead_step = job->ahead_step;
    const size_t right_pitch = job->right.pitch, result_pitch = job->result.pitch;
    const float *left = job->left + first * row_step, *right = job->right.values + column;
    float *result = job->result.values + first * result_pitch + column;
    const bool is_scaled = ARE_WORDS_SCALED && !is_exact;
    const int turn = is_scaled ? 8 : 1; /* words, between which the loop counts and fetches */
    uintptr_t ahead = job->ahead;
    mrf_vector sums[BLOCK_ROWS][BLOCK_VECTORS];
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[row][i] = !is_scaled && job->adds ? mrf_load(result + row * result_pitch + i * MRF_LANES)
                                                   : mrf_splat(0);
    }
    for (int words = job->words; words > 0; words -= turn, ahead += turn * ahead_step) {
        __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        MRF_UNROLL
        for (int word = 0; word < turn; word++, left += is_scaled ? 1 : word_step, right += right_pitch) {
            MRF_UNROLL
            for (size_t row = 0; row < rows; row++) {
                const mrf_vector term = mrf_splat_bits(left + row * row_step);
                MRF_UNROLL
                for (size_t i = 0; i < vectors; i++) {
                    const mrf_vector weights = mrf_load(right + i * MRF_LANES);
                    sums[row][i] =
                        is_exact ? sums[row][i] + term * weights : add_terms(sums[row][i], term, weights);
                }
            }
        }
    }
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++) {
            if (is_scaled)
                sums[row][i] = __builtin_convertvector((mrf_int_vector)sums[row][i], mrf_vector) *
                               job->row_scales[first + row] *
                               mrf_load(job->column_scales + column + i * MRF_LANES);
            mrf_store(result + row * result_pitch + i * MRF_LANES, sums[row][i]);
        }
    }
    job->ahead = ahead;
}

MRF_INLINE void multiply_panel(product *job, int column, const size_t vectors, const bool is_exact) {
    int first = 0;
    for (; first + BLOCK_ROWS <= job->rows; first += BLOCK_ROWS)
        multiply_block(job, first, column, BLOCK_ROWS, vectors, is_exact);
    if (LEAST_ROWS < BLOCK_ROWS && first < job->rows)
        multiply_block(job, first, column, LEAST_ROWS, vectors, is_exact);
}

/* Panels are three or two vectors wide where they can be: one alone cannot keep the multipliers busy.
 * Integers need a register for each product, which leaves room for two. */
MRF_INLINE void multiply_panels(product *job, const bool is_exact) {
    int column = 0, vectors = job->result.width / MRF_LANES;
    for (; (is_exact || !ARE_WORDS_SCALED) && vectors >= 3 && vectors != 4;
         vectors -= 3, column += 3 * MRF_LANES)
        multiply_panel(job, column, 3, is_exact);
    for (; vectors >= 2; vectors -= 2, column += 2 * MRF_LANES)
        multiply_panel(job, column, 2, is_exact);
    if (vectors)
        multiply_panel(job, column, 1, is_exact);
}

static void multiply(mrf_columns left, int rows, const float *packed, mrf_columns result, mrf_wanted wanted) {
    _Alignas(64) float room[MULTIPLY_CHUNK * MRF_PRODUCT_WIDEST / 2];
    float scales[MULTIPLY_CHUNK] = {0};
    const int words = left.width / TERMS_PER_WORD;
    const size_t turns = (size_t)mrf_ceil_div(rows, BLOCK_ROWS) * words *
                         mrf_ceil_div(result.width, (ARE_WORDS_SCALED ? 2 : BLOCK_VECTORS) * MRF_LANES);
    product job = {.word_step = 1,
                   .right = mrf_whole((float *)packed, result.width),
                   .result = result,
                   .words = words,
                   .ahead = (uintptr_t)(wanted.count ? wanted.values : packed),
                   .ahead_step = (wanted.count * sizeof(float) + turns - 1) / turns,
                   .row_scales = scales,
                   .column_scales = packed + (size_t)words * result.width};
    for (; rows > 0; rows -= MULTIPLY_CHUNK) {
        job.rows = mrf_min(mrf_round_up(rows, LEAST_ROWS), MULTIPLY_CHUNK);
        const mrf_columns across = words_across(left, job.rows, room, scales);
        job.left = across.values;
        job.row_step = (size_t)across.pitch;
        multiply_panels(&job, false);
        left.values += (size_t)job.rows * left.pitch;
        job.result.values += (size_t)job.rows * result.pitch;
    }
}

static void multiply_exactly(mrf_columns left, int rows, const float *matrix, mrf_columns result) {
    multiply_panels(&(product){left.values, (size_t)left.pitch, 1, mrf_whole((float *)matrix, result.width),
                               result, mrf_round_up(rows, LEAST_ROWS), left.width,
                               .ahead = (uintptr_t)matrix},
                    true);
}

static void correlate(mrf_columns left, mrf_columns right, int rows, float *result) {
    _Alignas(64) float rooms[2][CORRELATE_CHUNK / 2 * MRF_PRODUCT_WIDEST];
    for (int done = 0; done < rows; done += CORRELATE_CHUNK) {
        const int chunk = mrf_min(rows - done, CORRELATE_CHUNK);
        const mrf_columns words = words_down(left, chunk, rooms[0]);
        multiply_panels(&(product){words.values, 1, words.pitch, words_down(right, chunk, rooms[1]),
                                   mrf_whole(result, right.width), left.width,
                                   CORRELATES_EXACTLY ? chunk : mrf_ceil_div(chunk, TERMS_PER_WORD), done > 0,
                                   .ahead = (uintptr_t)result},
                        CORRELATES_EXACTLY);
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
