/* Products of integers. Each row and each column is scaled to a fixed norm. By Cauchy and Schwarz no sum can
 * then overflow, whatever the values are, though it may wrap on the way.
 *
 * A packed matrix is there as bytes and then as shorts, in strips of 16 columns. A strip has a line for each
 * word, one of scales, and for bytes one that the sums start from. Only product_kernels.c includes this. */
#ifndef MRF_MATRIX_INTEGER_PRODUCT_H
#define MRF_MATRIX_INTEGER_PRODUCT_H

#include "core/base/numbers.h"
#include "core/matrix/integer_words.h"
#include "core/matrix/product.h"

#define SHORT_NORM 32700.0F
#define BYTE_NORM 127.0F        /* of a row; rounding may add 8 */
#define BYTE_COLUMN_NORM 236.0F /* of the terms that one short sums; rounding may add 6 */
#define BYTE_PAIR 127.0F        /* of two terms' sizes, whose products with 255 must fit a short */
#define LEAST_SQUARES 1e-36F

enum {
    STRIP = 16,
    STRIP_VECTORS = STRIP / MRF_LANES,
    BAND_ROWS = MRF_LANES == 16 ? 8 : 4, /* that are multiplied together */
    CHUNK_ROWS = 64,
};

MRF_INLINE size_t strip_floats(size_t depth, word_kind kind) {
    return (depth / kind + 1 + (kind == BYTES)) * STRIP;
}

/* The unit of the bytes' scales lies between the two kinds. */
MRF_INLINE size_t unit_offset(size_t depth, size_t width) {
    return width / STRIP * strip_floats(depth, BYTES);
}

MRF_INLINE size_t strips_offset(size_t depth, size_t width, word_kind kind) {
    return kind == BYTES ? 0 : unit_offset(depth, width) + STRIP;
}

MRF_INLINE size_t column_offset(size_t column, size_t depth, word_kind kind) {
    return column / STRIP * strip_floats(depth, kind) + column % STRIP;
}

MRF_INLINE mrf_vector least_scales(const float *columns, size_t depth, size_t pitch, const word_kind kind) {
    mrf_vector squares[2] = {mrf_splat(LEAST_SQUARES), {0}}, widest = {0};
    for (size_t row = 0; row < depth; row += 2) {
        const mrf_vector a = mrf_load(columns + row * pitch), b = mrf_load(columns + (row + 1) * pitch);
        squares[row / 2 % 2] += a * a + b * b;
        widest = mrf_vector_max(widest, mrf_vector_max(a, -a) + mrf_vector_max(b, -b));
    }
    if (kind == SHORTS)
        return mrf_vector_sqrt(squares[0] + squares[1]) * (1 / SHORT_NORM);
    return mrf_vector_max(mrf_vector_sqrt(mrf_vector_max(squares[0], squares[1])) * (1 / BYTE_COLUMN_NORM),
                          widest * (1 / BYTE_PAIR));
}

MRF_INLINE void pack_columns(const float *columns, size_t depth, size_t pitch, mrf_vector scales, float unit,
                             const word_kind kind, float *lines) {
    const mrf_vector gain = 1 / (scales * unit);
    const size_t bits = 32 / kind;
    mrf_int_vector start = {0};
    for (size_t row = 0; row < depth; row += kind, lines += STRIP) {
        mrf_bit_vector word = {0}, opposite = {0};
        for (size_t term = 0; term < kind; term++) {
            const mrf_bit_vector whole =
                (mrf_bit_vector)nearest(gain * mrf_load(columns + (row + term) * pitch));
            word |= (whole & ((1U << bits) - 1)) << bits * term;
            opposite |= (-whole & ((1U << bits) - 1)) << bits * term;
        }
        mrf_store(lines, (mrf_vector)word);
        start = add_terms(start, (mrf_vector)((mrf_bit_vector){0} + BYTE_RAISE * 0x01010101U),
                          (mrf_vector)opposite, BYTES);
    }
    mrf_store(lines, scale_word(scales, kind));
    if (kind == BYTES)
        mrf_store(lines + STRIP, (mrf_vector)start);
}

static void pack(mrf_columns matrix, int rows, float *packed) {
    const size_t depth = (size_t)rows, width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    float least[MRF_PRODUCT_WIDEST], unit = 0;
    for (size_t i = 0; i < width; i += MRF_LANES) {
        const mrf_vector scales = least_scales(matrix.values + i, depth, pitch, BYTES);
        mrf_store(least + i, scales);
        for (int lane = 0; lane < MRF_LANES; lane++)
            unit = scales[lane] > unit ? scales[lane] : unit;
    }
    packed[unit_offset(depth, width)] = unit /= INT16_MAX - 2;
    for (size_t i = 0; i < width; i += MRF_LANES) {
        const float *columns = matrix.values + i;
        pack_columns(columns, depth, pitch,
                     __builtin_convertvector(nearest(mrf_load(least + i) / unit) + 1, mrf_vector), unit,
                     BYTES, packed + column_offset(i, depth, BYTES));
        pack_columns(columns, depth, pitch, least_scales(columns, depth, pitch, SHORTS), 1, SHORTS,
                     packed + strips_offset(depth, width, SHORTS) + column_offset(i, depth, SHORTS));
    }
}

MRF_INLINE void find_norms(mrf_columns matrix, size_t rows, float norms[CHUNK_ROWS]) {
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    const size_t width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    for (size_t top = 0; top < (size_t)mrf_round_up((int)rows, MRF_LANES); top += 4) {
        mrf_vector squares[4] = {{0}};
        for (const float *at = matrix.values + top * pitch, *end = top < rows ? at + width : at; at < end;
             at += STRIP) {
            MRF_UNROLL
            for (size_t part = 0; part < 4 * (size_t)STRIP_VECTORS; part++) {
                const mrf_vector values = mrf_load(at + part % 4 * pitch + part / 4 * MRF_LANES);
                squares[part % 4] += values * values;
            }
        }
        const mrf_vector even = fold(squares[0], squares[2]), odd = fold(squares[1], squares[3]),
                         sums = fold(even, odd);
        four total = {sums[0], sums[1], sums[2], sums[3]};
        MRF_UNROLL
        for (int i = 4; i < MRF_LANES; i += 4)
            total += (four){sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
        *(four *)(norms + top) = total;
    }
    for (size_t top = 0; top < rows; top += MRF_LANES)
        mrf_store(norms + top, mrf_vector_sqrt(mrf_load(norms + top) + LEAST_SQUARES));
}

/* Rounded rows lie by turns of 16 terms, and in those by fours of rows. This is where `round_turn` leaves a
 * word of one of a band's rows. */
MRF_INLINE size_t word_place(size_t row, size_t word, const word_kind kind) {
    const size_t four = row / 4 * 4 * STRIP / kind, quarters = MRF_LANES / 4;
    if (kind == BYTES)
        return four + 4 * word + row % 4;
    return four + (word / 2 / quarters * 2 + row % 4 / 2) * MRF_LANES + word / 2 % quarters * 4 +
           row % 2 * 2 + word % 2;
}

MRF_INLINE void round_turn(const float *const rows[4], size_t at, const mrf_vector gains[4],
                           const word_kind kind, float *words) {
    MRF_UNROLL
    for (size_t i = 0; i < STRIP; i += MRF_LANES) {
        mrf_vector whole[4];
        MRF_UNROLL
        for (size_t row = 0; row < 4; row++) {
            const mrf_vector values = mrf_load(rows[row] + at + i);
            whole[row] = kind == BYTES ? gains[row] * values + (ROUNDING_SHIFT - BYTE_RAISE)
                                       : (mrf_vector)nearest(gains[row] * values);
        }
        if (kind == BYTES) {
            mrf_store(words + i,
                      halve_integers(halve_integers(whole[0], whole[1]), halve_integers(whole[2], whole[3])));
        } else {
            mrf_store(words + 2 * i, to_shorts(whole[0], whole[1]));
            mrf_store(words + 2 * i + MRF_LANES, to_shorts(whole[2], whole[3]));
        }
    }
}

/* Some of a chunk's rows, which all get one kind of word. */
typedef struct {
    int count;
    uint8_t rows[CHUNK_ROWS];
} row_list;

/* Those whose bits are set, and the first again to fill the last band. */
MRF_INLINE void list_rows(uint64_t chosen, row_list *list) {
    list->count = mrf_round_up(__builtin_popcountll(chosen), BAND_ROWS);
    for (int row = 0; row < CHUNK_ROWS; row++)
        list->rows[row] = (uint8_t)row;
    uint8_t *next = list->rows + __builtin_popcountll(chosen & ~(chosen + 1)); /* these are in place */
    for (chosen &= chosen + 1; chosen; chosen &= chosen - 1)
        *next++ = (uint8_t)__builtin_ctzll(chosen);
    while (next < list->rows + list->count)
        *next++ = list->rows[0];
}

MRF_INLINE void round_rows(mrf_columns matrix, const row_list *list, const float *gains, const word_kind kind,
                           float *room) {
    const size_t width = (size_t)matrix.width, turn = (size_t)STRIP / kind;
    for (size_t top = 0; top < (size_t)list->count; top += 4) {
        const float *rows[4];
        mrf_vector gain[4];
        MRF_UNROLL
        for (size_t row = 0; row < 4; row++) {
            rows[row] = matrix.values + (ptrdiff_t)list->rows[top + row] * matrix.pitch;
            gain[row] = mrf_splat(gains[list->rows[top + row]]);
        }
        float *words = room + (top - top % BAND_ROWS) * (width / kind) + top % BAND_ROWS * turn;
        for (size_t at = 0; at < width; at += STRIP, words += BAND_ROWS * turn)
            round_turn(rows, at, gain, kind, words);
    }
}

typedef struct {
    const float *words, *end; /* of the rounded rows */
    size_t results[BAND_ROWS];
    float scales[BAND_ROWS];
} band;

/* Memory to fetch meanwhile, a step for each turn. */
typedef struct {
    uintptr_t next;
    size_t step;
} lookahead;

MRF_INLINE void multiply_strips(const band *rows, const float *lines, size_t strip_step, const size_t vectors,
                                const word_kind kind, float *result, lookahead *ahead) {
#define LINE(at, i) mrf_load((at) + (i) / STRIP_VECTORS * strip_step + (i) % STRIP_VECTORS * MRF_LANES)
    mrf_int_vector sums[BAND_ROWS][4];
    mrf_vector line[4];
    MRF_UNROLL
    for (size_t i = 0; i < BAND_ROWS * vectors; i++)
        sums[i / vectors][i % vectors] =
            (mrf_int_vector)(kind == BYTES ? LINE(lines + strip_step - STRIP, i % vectors) : mrf_splat(0));
    const float *words = rows->words;
    const size_t turn = STRIP / kind;
    do {
        __builtin_prefetch((const void *)ahead->next, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        ahead->next += ahead->step;
        MRF_UNROLL
        for (size_t word = 0; word < turn; word++, lines += STRIP) {
            MRF_UNROLL
            for (size_t i = 0; i < vectors; i++)
                line[i] = LINE(lines, i);
            MRF_UNROLL
            for (size_t row = 0; row < BAND_ROWS; row++)
                add_row(sums[row], mrf_splat_bits(words + word_place(row, word, kind)), line, vectors, kind);
        }
        words += BAND_ROWS * turn;
    } while (words < rows->end);
    __asm__("" : "+r"(rows), "+r"(lines)); /* or the scales would be loaded early, and spilled */
    MRF_UNROLL
    for (size_t i = 0; i < vectors; i++)
        line[i] = LINE(lines, i);
    MRF_UNROLL
    for (size_t row = 0; row < BAND_ROWS; row++) {
        const float scale = rows->scales[row];
        float *to = result + rows->results[row];
        MRF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            mrf_store(to + i * MRF_LANES, scale * total_of(sums[row][i], line[i], kind));
    }
#undef LINE
}

/* With 16 lanes one strip alone cannot keep the multipliers busy. Three leave no registers for products. */
MRF_INLINE size_t strips_at_once(size_t left) {
    return MRF_LANES < 16 || left == 1 ? 1 : HAS_SHORT_SUMS || left == 2 || left == 4 ? 2 : 3;
}

MRF_INLINE void multiply_listed(mrf_columns left, uint64_t chosen, const float *norms, const float *packed,
                                const word_kind kind, mrf_columns result, lookahead *wanted) {
    _Alignas(64) float room[CHUNK_ROWS * MRF_PRODUCT_WIDEST / SHORTS];
    const size_t depth = (size_t)left.width, width = (size_t)result.width, step = strip_floats(depth, kind);
    const float norm = kind == BYTES ? BYTE_NORM : SHORT_NORM,
                unit = (kind == BYTES ? packed[unit_offset(depth, width)] : 1) / norm;
    row_list list;
    list_rows(chosen, &list);
    float gains[CHUNK_ROWS];
    for (size_t i = 0; i < CHUNK_ROWS && chosen >> i; i += MRF_LANES) /* the shift is negative */
        mrf_store(gains + i, (kind == BYTES ? -norm : norm) / mrf_load(norms + i));
    round_rows(left, &list, gains, kind, room);
    lookahead ahead = *wanted;
    band rows = {.end = room};
    for (const uint8_t *listed = list.rows; listed < list.rows + list.count; listed += BAND_ROWS) {
        rows.words = rows.end;
        rows.end += BAND_ROWS * depth / kind;
        MRF_UNROLL
        for (size_t row = 0; row < BAND_ROWS; row++) {
            rows.results[row] = (size_t)listed[row] * result.pitch;
            rows.scales[row] = unit * norms[listed[row]];
        }
        const float *lines = packed + strips_offset(depth, width, kind);
        float *to = result.values;
        for (size_t rest = width / STRIP, strips = 0; rest > 0;
             rest -= strips, lines += strips * step, to += strips * STRIP) {
            strips = strips_at_once(rest);
            if (strips == 1)
                multiply_strips(&rows, lines, step, STRIP_VECTORS, kind, to, &ahead);
            else if (strips == 2)
                multiply_strips(&rows, lines, step, 2, kind, to, &ahead);
            else
                multiply_strips(&rows, lines, step, 3, kind, to, &ahead);
        }
    }
    *wanted = ahead;
}

static __attribute__((noinline)) void multiply_bytes(mrf_columns left, uint64_t chosen, const float *norms,
                                                     const float *packed, mrf_columns result,
                                                     lookahead *ahead) {
    multiply_listed(left, chosen, norms, packed, BYTES, result, ahead);
}

static __attribute__((noinline)) void multiply_shorts(mrf_columns left, uint64_t chosen, const float *norms,
                                                      const float *packed, mrf_columns result,
                                                      lookahead *ahead) {
    multiply_listed(left, chosen, norms, packed, SHORTS, result, ahead);
}

/* The rows of each chunk are sorted by the kind of word that they may have. */
static void multiply(mrf_columns left, int rows, const float *packed, const mrf_rounding *given,
                     mrf_columns result, mrf_wanted wanted) {
    const int turns = mrf_ceil_div(rows, BAND_ROWS) * (left.width / STRIP) *
                      mrf_ceil_div(result.width / STRIP, (int)strips_at_once(3));
    lookahead ahead = {(uintptr_t)(wanted.count ? wanted.values : packed),
                       (size_t)mrf_ceil_div((int)(wanted.count * sizeof(float)), turns)};
    float norms[CHUNK_ROWS];
    for (mrf_rounding rounding = *given; rows > 0; rows -= CHUNK_ROWS, rounding.levels.first += CHUNK_ROWS) {
        const int count = mrf_min(rows, CHUNK_ROWS);
        find_norms(left, (size_t)count, norms);
        const uint64_t all = UINT64_MAX >> (CHUNK_ROWS - count);
        uint64_t fine = rounding.limit > 0 || rounding.levels.values ? 0 : all;
        for (int row = count - 1; rounding.levels.values && row >= 0; row--) {
            const float level = *mrf_shared_at(rounding.levels, row);
            fine = 2 * fine + (norms[row] >= rounding.limit * level * (rounding.is_energy ? level : 1));
        }
        if (fine != all)
            multiply_bytes(left, all & ~fine, norms, packed, result, &ahead);
        if (fine)
            multiply_shorts(left, fine, norms, packed, result, &ahead);
        left.values += (size_t)CHUNK_ROWS * left.pitch;
        result.values += (size_t)CHUNK_ROWS * result.pitch;
    }
}

#endif
