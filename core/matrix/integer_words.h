/* AVX2's words: two shorts or four bytes. Each row and each column is scaled to a fixed norm. By Cauchy and
 * Schwarz no sum can then overflow, whatever the values are.
 *
 * Bytes are summed in two shorts a word, one for each pair of them. The instruction wants a row's bytes
 * without sign, so they are raised by 128. The sums start from what takes that back, and may wrap on the way.
 * Only words.h includes this. */
#ifndef MRF_MATRIX_INTEGER_WORDS_H
#define MRF_MATRIX_INTEGER_WORDS_H

#define HAS_INTEGER_WORDS
#define KIND_ACROSS BYTES /* for most rows */

#define SHORT_NORM 32700.0F
#define BYTE_NORM 127.0F        /* of a row; rounding may add 8 */
#define BYTE_COLUMN_NORM 236.0F /* of the terms that one short sums; rounding may add 6 */
#define BYTE_PAIR 127.0F        /* of two terms' sizes, whose products with 255 must fit a short */
#define LEAST_SQUARES 1e-36F

typedef uint16_t short_vector __attribute__((vector_size(sizeof(mrf_vector))));

MRF_INLINE mrf_vector add_terms(mrf_vector sum, mrf_vector left, mrf_vector right, const word_kind kind) {
    __m256i total = kind == BYTES
                        ? _mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16((__m256i)left, (__m256i)right))
                        : _mm256_add_epi32((__m256i)sum, _mm256_madd_epi16((__m256i)left, (__m256i)right));
    __asm__("" : "+x"(total)); /* the compiler would regroup integer sums, and run out of registers */
    return (mrf_vector)total;
}

/* The scales of bytes' columns are shorts, so that adding the two sums applies them too. */
MRF_INLINE mrf_vector total_of(mrf_vector sum, mrf_vector scales, const word_kind kind) {
    if (kind == BYTES)
        return _mm256_cvtepi32_ps(_mm256_madd_epi16((__m256i)sum, (__m256i)scales));
    return _mm256_cvtepi32_ps((__m256i)sum) * scales;
}

MRF_INLINE mrf_vector pair_up(mrf_vector first, mrf_vector second) {
    return (mrf_vector)_mm256_blend_epi16(_mm256_cvtps_epi32(first),
                                          _mm256_slli_epi32(_mm256_cvtps_epi32(second), 16), 0xAA);
}

/* Of each 16 terms, a word holds two neighbours, in the order in which a pack instruction leaves them. The
 * columns' scales follow. */
static void pack_shorts(mrf_columns matrix, size_t depth, float *packed) {
    const size_t width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    for (size_t i = 0; i < width; i += MRF_LANES) {
        mrf_vector squares = mrf_splat(LEAST_SQUARES);
        for (size_t row = 0; row < depth; row++)
            squares += mrf_load(matrix.values + row * pitch + i) * mrf_load(matrix.values + row * pitch + i);
        const mrf_vector scale = mrf_vector_sqrt(squares) * (1 / SHORT_NORM), gain = 1 / scale;
        for (size_t word = 0; word < depth / 2; word++) {
            const float *first =
                matrix.values + (word / 8 * 16 + (word & 2) * 4 + (word & 4) + (word & 1) * 2) * pitch + i;
            mrf_store(packed + word * width + i,
                      pair_up(gain * mrf_load(first), gain * mrf_load(first + pitch)));
        }
        mrf_store(packed + depth / 2 * width + i, scale);
    }
}

static mrf_vector least_byte_scales(const float *columns, size_t depth, size_t pitch) {
    mrf_vector squares[2] = {mrf_splat(LEAST_SQUARES), {0}}, widest = {0};
    for (size_t row = 0; row < depth; row += 2) {
        const mrf_vector a = mrf_load(columns + row * pitch), b = mrf_load(columns + (row + 1) * pitch);
        squares[row / 2 % 2] += a * a + b * b;
        widest = mrf_vector_max(widest, mrf_vector_max(a, -a) + mrf_vector_max(b, -b));
    }
    return mrf_vector_max(mrf_vector_sqrt(mrf_vector_max(squares[0], squares[1])) * (1 / BYTE_COLUMN_NORM),
                          widest * (1 / BYTE_PAIR));
}

/* After the words come the columns' scales, the sums' starts, and the unit of the scales. */
static void pack_bytes(mrf_columns matrix, size_t depth, float *packed) {
    const size_t width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    float *scales = packed + depth / 4 * width, unit = 0;
    for (size_t i = 0; i < width; i += MRF_LANES)
        mrf_store(scales + i, least_byte_scales(matrix.values + i, depth, pitch));
    for (size_t i = 0; i < width; i++)
        unit = scales[i] > unit ? scales[i] : unit;
    scales[2 * width] = unit /= INT16_MAX - 1;
    for (size_t i = 0; i < width; i += MRF_LANES) {
        const mrf_vector scale = _mm256_floor_ps(mrf_load(scales + i) / unit) + 1, gain = 1 / (scale * unit);
        mrf_vector raised = {0};
        for (size_t word = 0; word < depth / 4; word++) {
            mrf_bit_vector bytes = {0};
            for (size_t term = 0; term < 4; term++)
                bytes |= ((mrf_bit_vector)_mm256_cvtps_epi32(
                              gain * mrf_load(matrix.values + (4 * word + term) * pitch + i)) &
                          255)
                         << 8 * term;
            mrf_store(packed + word * width + i, (mrf_vector)bytes);
            raised = add_terms(raised, (mrf_vector)_mm256_set1_epi8(INT8_MIN), (mrf_vector)bytes, BYTES);
        }
        mrf_store(scales + i, pair_up(scale, scale));
        mrf_store(scales + width + i, (mrf_vector) - (short_vector)raised);
    }
}

/* Where a packed matrix has its words of each kind. */
MRF_INLINE size_t words_offset(size_t depth, size_t width, word_kind kind) {
    return kind == BYTES ? 0 : (depth / 4 + 3) * width;
}

static void pack(mrf_columns matrix, int depth, float *packed) {
    pack_bytes(matrix, (size_t)depth, packed);
    pack_shorts(matrix, (size_t)depth, packed + words_offset((size_t)depth, (size_t)matrix.width, SHORTS));
}

/* For a multiple of four rows. */
MRF_INLINE void find_norms(mrf_columns matrix, size_t rows, float norms[MULTIPLY_CHUNK]) {
    const size_t width = (size_t)matrix.width, pitch = (size_t)matrix.pitch;
    for (size_t top = 0; top < rows; top += 4) {
        mrf_vector squares[4] = {{0}};
        for (size_t i = 0; i < width; i += 2 * MRF_LANES) {
            MRF_UNROLL
            for (size_t part = 0; part < 8; part++) {
                const mrf_vector values =
                    mrf_load(matrix.values + (top + part % 4) * pitch + i + part / 4 * MRF_LANES);
                squares[part % 4] += values * values;
            }
        }
        const __m256 upper = _mm256_unpacklo_ps(squares[0], squares[1]) +
                             _mm256_unpackhi_ps(squares[0], squares[1]),
                     lower = _mm256_unpacklo_ps(squares[2], squares[3]) +
                             _mm256_unpackhi_ps(squares[2], squares[3]),
                     halves = _mm256_shuffle_ps(upper, lower, 0x44) + _mm256_shuffle_ps(upper, lower, 0xEE);
        _mm_storeu_ps(norms + top, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
    }
    for (size_t top = 0; top < rows; top += 4)
        _mm_storeu_ps(norms + top, _mm_sqrt_ps(_mm_loadu_ps(norms + top) + LEAST_SQUARES));
}

/* Of the listed rows, whose count is a multiple of four. Words of bytes lie by blocks of four rows, and in
 * those by words. */
MRF_INLINE void round_rows(mrf_columns matrix, const int *rows, size_t count, const float *gains,
                           const word_kind kind, float *room) {
    const size_t width = (size_t)matrix.width;
    for (size_t top = 0; top < count; top += 4) {
        const float *values[4];
        mrf_vector gain[4];
        MRF_UNROLL
        for (size_t row = 0; row < 4; row++) {
            values[row] = matrix.values + (ptrdiff_t)rows[top + row] * matrix.pitch;
            gain[row] = mrf_splat(gains[rows[top + row]]);
        }
        for (size_t i = 0; i < width; i += 2 * MRF_LANES) {
            __m256i whole[2][4];
            MRF_UNROLL
            for (size_t part = 0; part < 8; part++)
                whole[part / 4][part % 4] = _mm256_cvtps_epi32(
                    gain[part % 4] * mrf_load(values[part % 4] + i + part / 4 * MRF_LANES));
            MRF_UNROLL
            for (size_t row = 0; row < 4; row++)
                if (kind == SHORTS)
                    mrf_store(room + ((top + row) * width + i) / 2,
                              (mrf_vector)_mm256_packs_epi32(whole[0][row], whole[1][row]));
            MRF_UNROLL
            for (size_t half = 0; half < 2; half++) {
                const __m256i *four = whole[half];
                const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(four[0], four[1]),
                                                         _mm256_packs_epi32(four[2], four[3]));
                if (kind == BYTES)
                    mrf_store(room + top * width / 4 + i + half * MRF_LANES,
                              (mrf_vector)(bytes ^ _mm256_set1_epi8(INT8_MIN)));
            }
        }
    }
}

#endif
