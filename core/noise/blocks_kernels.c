#include "core/noise/blocks_kernels.h"

#include "core/simd/vector.h"

#include <float.h>
#include <math.h>

/* The orthonormal DCT of eight vectors, in place. c[k] = cos(kπ/16) / 2. */
MRF_INLINE void transform_line(float *line, int stride) {
    static const float c[8] = {0.5F,        0.49039264F, 0.46193977F, 0.41573481F,
                               0.35355339F, 0.27778512F, 0.19134172F, 0.09754516F};
    mrf_vector even[4], odd[4];
    MRF_UNROLL
    for (int i = 0; i < 4; i++) {
        const mrf_vector near = mrf_load(line + i * stride), far = mrf_load(line + (7 - i) * stride);
        even[i] = near + far;
        odd[i] = near - far;
    }
    const mrf_vector outer = even[0] + even[3], inner = even[1] + even[2];
    const mrf_vector outer_step = even[0] - even[3], inner_step = even[1] - even[2];
    mrf_store(line, c[4] * (outer + inner));
    mrf_store(line + 1 * stride, c[1] * odd[0] + c[3] * odd[1] + c[5] * odd[2] + c[7] * odd[3]);
    mrf_store(line + 2 * stride, c[2] * outer_step + c[6] * inner_step);
    mrf_store(line + 3 * stride, c[3] * odd[0] - c[7] * odd[1] - c[1] * odd[2] - c[5] * odd[3]);
    mrf_store(line + 4 * stride, c[4] * (outer - inner));
    mrf_store(line + 5 * stride, c[5] * odd[0] - c[1] * odd[1] + c[7] * odd[2] + c[3] * odd[3]);
    mrf_store(line + 6 * stride, c[6] * outer_step - c[2] * inner_step);
    mrf_store(line + 7 * stride, c[7] * odd[0] - c[5] * odd[1] + c[3] * odd[2] - c[1] * odd[3]);
}

static void transform_blocks(float *samples) {
    for (int row = 0; row < MRF_NOISE_BLOCK; row++)
        transform_line(samples + row * MRF_NOISE_BLOCK * MRF_BATCH_BLOCKS, MRF_BATCH_BLOCKS);
    for (int column = 0; column < MRF_NOISE_BLOCK; column++)
        transform_line(samples + column * MRF_BATCH_BLOCKS, MRF_NOISE_BLOCK * MRF_BATCH_BLOCKS);
}

static void multiply_pair(const float *first, const float *second, const uint8_t *by_band, int pair,
                          mrf_block *blocks) {
    float means[MRF_NOISE_BANDS][MRF_LANES];
    for (int band = 0; band < MRF_NOISE_BANDS; band++) {
        mrf_vector sum = {0};
        for (int left = (int)mrf_band_sizes[band]; left > 0; left--, by_band++)
            sum += mrf_load(first + *by_band * MRF_BATCH_BLOCKS) *
                   mrf_load(second + *by_band * MRF_BATCH_BLOCKS);
        mrf_store(means[band], sum * (1 / mrf_band_sizes[band]));
    }
    for (int lane = 0; lane < MRF_LANES; lane++)
        for (int band = 0; band < MRF_BAND_ROOM; band++)
            blocks[lane].products[pair][band] = band < MRF_NOISE_BANDS ? means[band][lane] : 0;
}

/* Lines are `between` samples apart, and their pixels `along`. */
MRF_INLINE mrf_vector quietest_share(const mrf_block_batch *batch, int channels, int first, int between,
                                     int along) {
    mrf_vector least = mrf_splat(INFINITY), sum = mrf_splat(FLT_MIN);
    for (int line = 0; line < MRF_NOISE_BLOCK; line++) {
        mrf_vector squares = {0};
        for (int c = 0; c < channels; c++) {
            MRF_UNROLL
            for (int i = 1; i < MRF_NOISE_BLOCK; i++) {
                const int at = line * between + i * along;
                const mrf_vector step =
                    mrf_load(&batch->samples[c][at][first]) - mrf_load(&batch->samples[c][at - along][first]);
                squares += step * step;
            }
        }
        least = mrf_vector_min(least, squares);
        sum += squares;
    }
    return MRF_NOISE_BLOCK * least / sum;
}

static void describe(mrf_block_batch *batch, int channels, const uint8_t *by_band, mrf_block *blocks) {
    static const int pairs[MRF_CHANNEL_PAIRS][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};
    for (int first = 0; first < MRF_BATCH_BLOCKS; first += MRF_LANES) {
        const mrf_vector in_rows = quietest_share(batch, channels, first, MRF_NOISE_BLOCK, 1);
        const mrf_vector in_columns = quietest_share(batch, channels, first, 1, MRF_NOISE_BLOCK);
        for (int lane = 0; lane < MRF_LANES; lane++) {
            blocks[first + lane].quietest[0] = in_rows[lane];
            blocks[first + lane].quietest[1] = in_columns[lane];
        }
        for (int c = 0; c < channels; c++) {
            transform_blocks(&batch->samples[c][0][first]);
            for (int i = first; i < first + MRF_LANES; i++)
                blocks[i].mean[c] = batch->samples[c][0][i] / MRF_NOISE_BLOCK;
        }
        for (int pair = 0; pair < (channels == 1 ? 1 : MRF_CHANNEL_PAIRS); pair++)
            multiply_pair(&batch->samples[pairs[pair][0]][0][first],
                          &batch->samples[pairs[pair][1]][0][first], by_band, pair, blocks + first);
    }
}

const mrf_block_kernels MRF_KERNELS(mrf_block_kernels) = {describe};
