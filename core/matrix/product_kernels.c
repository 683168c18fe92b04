/* All precisions share one loop over 32-bit words: see words.h. */
#include "core/matrix/product.h"

#include "core/base/numbers.h"
#include "core/matrix/words.h"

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
    bool adds;         /* to the result, in place of replacing it */
    uintptr_t ahead;   /* the address to fetch next */
    size_t ahead_step; /* bytes, for each word of each block */
    const int *listed; /* for integers: where each row goes, and the scale of the row that is there */
    const float *row_scales;
} product;

MRF_INLINE void multiply_block(product *job, int first, int column, const size_t rows, const size_t vectors,
                               const word_kind kind) {
    const size_t row_step = kind == BYTES ? 1 : job->row_step;
    const size_t word_step = kind == BYTES ? 4 : kind == SHORTS ? 1 : job->word_step;
    const size_t right_pitch = job->right.pitch, result_pitch = job->result.pitch,
                 ahead_step = job->ahead_step;
    const float *left = job->left + first * job->row_step, *right = job->right.values + column;
    float *result = job->result.values + column;
    const bool is_scaled = kind == SHORTS || kind == BYTES;
    const int turn = is_scaled ? 16 / terms_per_word(kind) : 1; /* words, between which the loop counts */
    uintptr_t ahead = job->ahead;
    mrf_vector sums[BLOCK_ROWS][BLOCK_VECTORS];
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[row][i] = kind == BYTES ? mrf_load(right + (job->words + 1) * right_pitch + i * MRF_LANES)
                           : !is_scaled && job->adds
                               ? mrf_load(result + (first + row) * result_pitch + i * MRF_LANES)
                               : mrf_splat(0);
    }
    for (int words = job->words; words > 0; words -= turn, ahead += turn * ahead_step) {
        __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        MRF_UNROLL
        for (int word = 0; word < turn; word++, left += word_step, right += right_pitch) {
            MRF_UNROLL
            for (size_t row = 0; row < rows; row++) {
                const mrf_vector term = mrf_splat_bits(left + row * row_step);
                MRF_UNROLL
                for (size_t i = 0; i < vectors; i++) {
                    const mrf_vector weights = mrf_load(right + i * MRF_LANES);
                    sums[row][i] = kind == FLOATS ? sums[row][i] + term * weights
                                                  : add_terms(sums[row][i], term, weights, kind);
                }
            }
        }
    }
    MRF_UNROLL
    for (size_t row = 0; row < rows; row++) {
        const size_t place = is_scaled ? (size_t)job->listed[first + row] : first + row;
        const float scale = is_scaled ? job->row_scales[place] : 1;
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            mrf_store(result + place * result_pitch + i * MRF_LANES,
                      is_scaled ? scale * total_of(sums[row][i], mrf_load(right + i * MRF_LANES), kind)
                                : sums[row][i]);
    }
    job->ahead = ahead;
}

MRF_INLINE void multiply_panel(product *job, int column, const size_t vectors, const word_kind kind) {
    int first = 0;
    for (; first + BLOCK_ROWS <= job->rows; first += BLOCK_ROWS)
        multiply_block(job, first, column, BLOCK_ROWS, vectors, kind);
    if (LEAST_ROWS < BLOCK_ROWS && first < job->rows)
        multiply_block(job, first, column, LEAST_ROWS, vectors, kind);
}

/* Integers need a register for each product, which leaves room for two vectors. */
MRF_INLINE int widest_panel(const word_kind kind) {
    return kind == SHORTS || kind == BYTES ? 2 : BLOCK_VECTORS;
}

/* Panels are three or two vectors wide where they can be: one alone cannot keep the multipliers busy. */
MRF_INLINE void multiply_panels(product *job, const word_kind kind) {
    int column = 0, vectors = job->result.width / MRF_LANES;
    for (; widest_panel(kind) == 3 && vectors >= 3 && vectors != 4; vectors -= 3, column += 3 * MRF_LANES)
        multiply_panel(job, column, 3, kind);
    for (; vectors >= 2; vectors -= 2, column += 2 * MRF_LANES)
        multiply_panel(job, column, 2, kind);
    if (MRF_LANES == 16 && vectors)
        multiply_panel(job, column, 1, kind);
}

#ifndef HAS_INTEGER_WORDS
MRF_INLINE void multiply_chunk(product *job, mrf_columns left, int rows, const float *packed,
                               mrf_rounding rounding, float *room) {
    (void)rounding;
    job->rows = mrf_round_up(rows, LEAST_ROWS);
    const mrf_columns across = words_across(left, job->rows, room);
    job->left = across.values;
    job->row_step = (size_t)across.pitch;
    job->words = across.width;
    job->right.values = (float *)packed;
    multiply_panels(job, KIND_ACROSS);
}
#else
MRF_INLINE void multiply_listed(product *job, mrf_columns left, int *listed, int count, const float *norms,
                                const float *packed, const word_kind kind, float *room) {
    if (!count)
        return;
    for (job->rows = count; job->rows % LEAST_ROWS; job->rows++)
        listed[job->rows] = listed[0];
    job->words = left.width / terms_per_word(kind);
    job->right.values = (float *)packed + words_offset((size_t)left.width, (size_t)job->right.width, kind);
    const float norm = kind == BYTES ? BYTE_NORM : SHORT_NORM,
                unit = kind == BYTES ? job->right.values[(size_t)(job->words + 2) * job->right.width] : 1;
    float gains[MULTIPLY_CHUNK], scales[MULTIPLY_CHUNK];
    for (size_t i = 0; i < MULTIPLY_CHUNK; i += MRF_LANES) {
        mrf_store(gains + i, norm / mrf_load(norms + i));
        mrf_store(scales + i, unit / norm * mrf_load(norms + i));
    }
    round_rows(left, listed, (size_t)job->rows, gains, kind, room);
    job->left = room;
    job->row_step = (size_t)job->words;
    job->listed = listed;
    job->row_scales = scales;
    multiply_panels(job, kind);
}

/* The rows are sorted by the kind of word that each may have. */
MRF_INLINE void multiply_chunk(product *job, mrf_columns left, int rows, const float *packed,
                               mrf_rounding rounding, float *room) {
    float norms[MULTIPLY_CHUNK] = {0};
    find_norms(left, (size_t)mrf_round_up(rows, LEAST_ROWS), norms);
    int coarse[MULTIPLY_CHUNK], fine[MULTIPLY_CHUNK], coarse_count = rounding.limit > 0 ? rows : 0;
    for (int row = 0; row < MULTIPLY_CHUNK; row++)
        coarse[row] = fine[row] = row;
    if (rounding.levels.values) {
        coarse_count = 0;
        for (int row = 0; row < rows; row++) {
            coarse[coarse_count] = fine[row - coarse_count] = row;
            coarse_count += norms[row] < rounding.limit * *mrf_shared_at(rounding.levels, row);
        }
    }
    multiply_listed(job, left, coarse, coarse_count, norms, packed, BYTES, room);
    multiply_listed(job, left, fine, rows - coarse_count, norms, packed, SHORTS, room);
}
#endif

static void multiply(mrf_columns left, int rows, const float *packed, const mrf_rounding *given,
                     mrf_columns result, mrf_wanted wanted) {
    _Alignas(64) float room[MULTIPLY_CHUNK * MRF_PRODUCT_WIDEST / 2];
    const size_t turns = (size_t)mrf_ceil_div(rows, BLOCK_ROWS) * (left.width / terms_per_word(KIND_ACROSS)) *
                         mrf_ceil_div(result.width, widest_panel(KIND_ACROSS) * MRF_LANES);
    product job = {.word_step = 1,
                   .right = mrf_whole(NULL, result.width),
                   .result = result,
                   .ahead = (uintptr_t)(wanted.count ? wanted.values : packed),
                   .ahead_step = (wanted.count * sizeof(float) + turns - 1) / turns};
    for (mrf_rounding rounding = *given; rows > 0;
         rows -= MULTIPLY_CHUNK, rounding.levels.first += MULTIPLY_CHUNK) {
        multiply_chunk(&job, left, mrf_min(rows, MULTIPLY_CHUNK), packed, rounding, room);
        left.values += (size_t)MULTIPLY_CHUNK * left.pitch;
        job.result.values += (size_t)MULTIPLY_CHUNK * result.pitch;
    }
}

static void multiply_exactly(mrf_columns left, int rows, const float *matrix, mrf_columns result) {
    multiply_panels(&(product){left.values, (size_t)left.pitch, 1, mrf_whole((float *)matrix, result.width),
                               result, mrf_round_up(rows, LEAST_ROWS), left.width,
                               .ahead = (uintptr_t)matrix},
                    FLOATS);
}

static void correlate(mrf_columns left, mrf_columns right, int rows, float *result) {
    _Alignas(64) float rooms[2][CORRELATE_CHUNK / 2 * MRF_PRODUCT_WIDEST];
    for (int done = 0; done < rows; done += CORRELATE_CHUNK) {
        const int chunk = mrf_min(rows - done, CORRELATE_CHUNK);
        const mrf_columns words = words_down(left, chunk, rooms[0]);
        multiply_panels(&(product){words.values, 1, words.pitch, words_down(right, chunk, rooms[1]),
                                   mrf_whole(result, right.width), left.width,
                                   mrf_ceil_div(chunk, terms_per_word(KIND_DOWN)), done > 0,
                                   .ahead = (uintptr_t)result},
                        KIND_DOWN);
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
