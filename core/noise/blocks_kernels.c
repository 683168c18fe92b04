/* Each lane of a vector holds another block, so all the arithmetic is that of a single block. */
#include "core/base/numbers.h"
#include "core/base/opponent.h"
#include "core/noise/blocks.h"
#include "core/simd/dct.h"
#include "core/simd/exponential.h"

#include <math.h>
#include <string.h>

enum { FRAMED = MRF_BLOCK + 2, PIXELS = MRF_BLOCK * MRF_BLOCK, HALF = MRF_NOISE_BLOCK };

/* A sample this many spreads of its neighbours from their median is a suspect, and is left out of the
 * spectrum. Both also need a share of the span. */
#define SUSPECT_SPREADS 2.5F
#define SUSPECT_SHARE 0.03F
#define SPIKE_SPREADS 5.0F
#define SPIKE_SHARE 0.04F
#define TIE 1e-6F

typedef mrf_vector framed_plane[FRAMED][FRAMED];
typedef mrf_vector block_plane[MRF_BLOCK][MRF_BLOCK];

static void load_blocks(const mrf_source *source, int row, int first, int count, float low, float span,
                        framed_plane *planes) {
    const int channels = source->channels;
    float line[3 * (MRF_LANES * MRF_BLOCK + 2)] = {0};
    for (int y = 0; y < FRAMED; y++) {
        mrf_source_read_mirrored(source, first * MRF_BLOCK - 1, row * MRF_BLOCK - 1 + y,
                                 count * MRF_BLOCK + 2, line);
        for (int c = 0; c < channels; c++) {
            for (int x = 0; x < FRAMED; x++) {
                mrf_vector values;
                MRF_UNROLL
                for (int lane = 0; lane < MRF_LANES; lane++)
                    values[lane] = line[(lane * MRF_BLOCK + x) * channels + c];
                planes[c][y][x] = (values - low) * (1 / span);
            }
        }
    }
}

MRF_INLINE mrf_vector magnitude(mrf_vector value) {
    return mrf_vector_max(value, -value);
}

MRF_INLINE mrf_vector one_if(mrf_int_vector holds) {
    return mrf_select(holds, mrf_splat(1), mrf_splat(0));
}

MRF_INLINE void sort_eight(mrf_vector values[8]) {
    static const int network[19][2] = {{0, 2}, {1, 3}, {4, 6}, {5, 7}, {0, 4}, {1, 5}, {2, 6},
                                       {3, 7}, {0, 1}, {2, 3}, {4, 5}, {6, 7}, {2, 4}, {3, 5},
                                       {1, 4}, {3, 6}, {1, 2}, {3, 4}, {5, 6}};
    MRF_UNROLL
    for (int i = 0; i < 19; i++) {
        const mrf_vector a = values[network[i][0]], b = values[network[i][1]];
        values[network[i][0]] = mrf_vector_min(a, b);
        values[network[i][1]] = mrf_vector_max(a, b);
    }
}

/* Sums over a block's samples. d is a sample less the median of its neighbours. */
typedef struct {
    mrf_vector magnitudes, squares[3], signed_squares, largest; /* of d; the first three without spikes */
    mrf_vector spikes, spike_squares, spike_signs, suspects;
    mrf_vector flat, low, high;
    mrf_int_vector marks[3][MRF_BLOCK];
} sample_sums;

static void compare_with_neighbours(const framed_plane plane, int channel, float pile_low, float pile_high,
                                    sample_sums *sums, block_plane calmed) {
    for (int y = 0; y < MRF_BLOCK; y++) {
        for (int x = 0; x < MRF_BLOCK; x++) {
            mrf_vector around[8] = {plane[y][x],         plane[y][x + 1],     plane[y][x + 2],
                                    plane[y + 1][x],     plane[y + 1][x + 2], plane[y + 2][x],
                                    plane[y + 2][x + 1], plane[y + 2][x + 2]};
            sort_eight(around);
            const mrf_vector value = plane[y + 1][x + 1], spread = around[5] - around[2];
            const mrf_vector d = value - 0.5F * (around[3] + around[4]), size = magnitude(d);
            const mrf_int_vector is_spike = size > SPIKE_SPREADS * spread + SPIKE_SHARE;
            const mrf_int_vector is_suspect =
                (size > SUSPECT_SPREADS * spread + SUSPECT_SHARE) |
                ((size > SUSPECT_SHARE) & ((value <= pile_low) | (value >= pile_high)) &
                 (size > 0.6F * spread));
            const mrf_vector spike = mrf_select(is_spike, d, mrf_splat(0)), rest = d - spike;
            calmed[y][x] = value - spike;
            sums->marks[channel][y] |= is_suspect & (1 << x);
            sums->magnitudes += magnitude(rest);
            sums->squares[channel] += rest * rest;
            sums->signed_squares += rest * magnitude(rest);
            sums->largest = mrf_vector_max(sums->largest, size);
            sums->spikes += one_if(is_spike);
            sums->spike_squares += spike * spike;
            sums->spike_signs += spike * magnitude(spike);
            sums->suspects += one_if(is_suspect);
            sums->flat += one_if(around[6] - around[1] < TIE);
            sums->low += one_if(value <= pile_low);
            sums->high += one_if(value >= pile_high);
        }
    }
}

static void turn_to_opponent(block_plane *planes, int channels) {
    for (int i = 0; channels == 3 && i < PIXELS; i++) {
        const int y = i / MRF_BLOCK, x = i % MRF_BLOCK;
        const mrf_vector rgb[3] = {planes[0][y][x], planes[1][y][x], planes[2][y][x]};
        MRF_UNROLL
        for (int axis = 0; axis < 3; axis++) {
            const float *weights = mrf_opponent_axes[axis];
            planes[axis][y][x] = weights[0] * rgb[0] + weights[1] * rgb[1] + weights[2] * rgb[2];
        }
    }
}

/* The band powers of the 8×8 quarter with this corner. Returns its mean. */
static mrf_vector quarter_powers(const block_plane plane, int top, int left,
                                 mrf_vector powers[MRF_NOISE_BANDS]) {
    mrf_vector half[HALF][HALF], mean = {0};
    memset(powers, 0, MRF_NOISE_BANDS * sizeof *powers);
    for (int y = 0; y < HALF; y++)
        mrf_dct_eight(&plane[top + y][left], 1, half[y], false);
    MRF_UNROLL
    for (int u = 0; u < HALF; u++) {
        mrf_vector column[HALF];
        mrf_dct_eight(&half[0][u], HALF, column, false);
        MRF_UNROLL
        for (int v = 0; v < HALF; v++) {
            const int band = mrf_noise_band(u, v);
            if (band < 0)
                mean = column[v] * (1.0F / HALF);
            else
                powers[band] += column[v] * column[v] * (1 / mrf_band_sizes[band]);
        }
    }
    return mean;
}

typedef struct {
    mrf_vector bands[MRF_NOISE_BANDS], quietest[MRF_NOISE_BANDS]; /* the mean and the least of the quarters */
    mrf_vector total, least_total, most_total;
    mrf_vector slope, twist; /* the powers of the quarters' means */
} axis_powers;

static axis_powers measure_axis(const block_plane plane) {
    axis_powers axis = {0};
    mrf_vector means[4];
    for (int i = 0; i < 4; i++) {
        mrf_vector powers[MRF_NOISE_BANDS], total = {0};
        means[i] = quarter_powers(plane, i / 2 * HALF, i % 2 * HALF, powers);
        for (int band = 0; band < MRF_NOISE_BANDS; band++) {
            axis.bands[band] += 0.25F * powers[band];
            axis.quietest[band] = i ? mrf_vector_min(axis.quietest[band], powers[band]) : powers[band];
            total += powers[band] * (mrf_band_sizes[band] / (HALF * HALF - 1));
        }
        axis.total += 0.25F * total;
        axis.least_total = i ? mrf_vector_min(axis.least_total, total) : total;
        axis.most_total = mrf_vector_max(axis.most_total, total);
    }
    const mrf_vector falling = means[0] - means[3], rising = means[1] - means[2];
    const mrf_vector twist = means[0] + means[3] - means[1] - means[2];
    axis.slope = 16 * (falling * falling + rising * rising);
    axis.twist = 16 * twist * twist;
    return axis;
}

/* The statistics as they are appended. Powers are relative to the block's whole detail. */
typedef struct {
    mrf_vector values[MRF_STATISTICS], power;
    int count;
} record;

MRF_INLINE void put(record *to, mrf_vector value) {
    to->values[to->count++] = value;
}

static void put_power(record *to, mrf_vector power) {
    put(to, 0.3F * mrf_vector_log((power + MRF_LEAST_POWER) / to->power + 2e-4F) + 0.3F);
}

static void put_share(record *to, mrf_vector count, int samples) {
    put(to, 2 * mrf_vector_sqrt(count * (1 / (float)samples)));
}

/* What stripes, and a colour filter or a screen, add to the brightness. */
static void put_patterns(record *to, const block_plane plane) {
    mrf_vector lines[2][MRF_BLOCK] = {{{0}}}, phases[2][2] = {{{0}}};
    for (int y = 0; y < MRF_BLOCK; y++) {
        MRF_UNROLL
        for (int x = 0; x < MRF_BLOCK; x++) {
            lines[0][y] += plane[y][x];
            lines[1][x] += plane[y][x];
            phases[y % 2][x % 2] += plane[y][x];
        }
    }
    for (int way = 0; way < 2; way++) {
        mrf_vector power = {0};
        for (int i = 2; i < MRF_BLOCK; i++) {
            const mrf_vector bend = lines[way][i] - 2 * lines[way][i - 1] + lines[way][i - 2];
            power += bend * bend;
        }
        put_power(to, power * (1.0F / (6 * MRF_BLOCK * (MRF_BLOCK - 2))));
    }
    const mrf_vector falling = phases[0][0] - phases[1][1], rising = phases[0][1] - phases[1][0];
    const mrf_vector checks = phases[0][0] + phases[1][1] - phases[0][1] - phases[1][0];
    put_power(to, (falling * falling + rising * rising) * (1.0F / PIXELS));
    put_power(to, checks * checks * (1.0F / PIXELS));
}

static void put_samples(record *to, const sample_sums *sums, int channels) {
    const int samples = PIXELS * channels;
    const mrf_vector squares =
        sums->squares[0] + sums->squares[1] + sums->squares[2] + (float)samples * MRF_LEAST_POWER;
    put(to, 4 * sums->magnitudes / mrf_vector_sqrt(squares * (float)samples) - 2.8F);
    put(to, 2 * sums->signed_squares / squares);
    put_power(to, squares * (1 / (float)samples));
    put_power(to, sums->largest * sums->largest * 0.1F);
    put_power(to, sums->spike_squares * (1 / (float)samples));
    put(to, sums->spike_signs / (sums->spike_squares + MRF_LEAST_POWER));
    put(to, 0.5F * mrf_vector_log(sums->largest + 0.01F) + 1);
    put(to, 0.5F * mrf_vector_log(sums->spikes + 1));
    put(to, 0.5F * mrf_vector_log(sums->suspects + 1));
    put_share(to, sums->flat, samples);
    put_share(to, sums->low, samples);
    put_share(to, sums->high, samples);
    for (int c = 0; channels == 3 && c < 3; c++)
        put(to, mrf_vector_log(3 * sums->squares[c] / squares + 0.02F));
}

/* Returns the variance of the cells' means over all channels. */
static mrf_vector measure_cells(const framed_plane *planes, int channels, mrf_vector *mean) {
    enum { ACROSS = MRF_BLOCK / MRF_CELL };
    mrf_vector cells[ACROSS * ACROSS] = {{0}}, variance = {0};
    for (int c = 0; c < channels; c++)
        for (int y = 0; y < MRF_BLOCK; y++) {
            MRF_UNROLL
            for (int x = 0; x < MRF_BLOCK; x++)
                cells[y / MRF_CELL * ACROSS + x / MRF_CELL] += planes[c][y + 1][x + 1];
        }
    *mean = mrf_splat(0);
    for (int i = 0; i < ACROSS * ACROSS; i++) {
        cells[i] *= 1 / (float)(channels * MRF_CELL * MRF_CELL);
        *mean += cells[i] * (1.0F / (ACROSS * ACROSS));
    }
    for (int i = 0; i < ACROSS * ACROSS; i++)
        variance += (cells[i] - *mean) * (cells[i] - *mean) * (1.0F / (ACROSS * ACROSS));
    return variance;
}

static void put_spectra(record *to, const axis_powers *axes, int channels) {
    for (int axis = 0; axis < channels; axis++) {
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            put_power(to, axes[axis].bands[band]);
        put_power(to, axes[axis].least_total);
        put_power(to, axes[axis].slope);
        put_power(to, axes[axis].twist);
    }
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        put_power(to, axes[0].quietest[band]);
    put_power(to, axes[0].most_total);
}

static void describe_lanes(const framed_plane *planes, int channels, const mrf_tones *tones, int count,
                           mrf_block *blocks, float *statistics, mrf_block_marks *suspects) {
    const float pile_low = (tones->pile_low - tones->low) / tones->span + TIE,
                pile_high = (tones->pile_high - tones->low) / tones->span - TIE;
    block_plane calmed[3];
    sample_sums sums = {0};
    for (int c = 0; c < channels; c++)
        compare_with_neighbours(planes[c], c, pile_low, pile_high, &sums, calmed[c]);
    turn_to_opponent(calmed, channels);
    axis_powers axes[3];
    record out = {.power = mrf_splat(MRF_LEAST_POWER)};
    for (int axis = 0; axis < channels; axis++) {
        axes[axis] = measure_axis(calmed[axis]);
        out.power += axes[axis].total * (1 / (float)channels);
    }
    /* Where spikes are all that there is, as with sparse photons, they set the scale. */
    out.power += mrf_select(sums.flat > 0.5F * (float)(PIXELS * channels), sums.spike_squares, mrf_splat(0)) *
                 (1 / (float)(PIXELS * channels));
    mrf_vector mean;
    const mrf_vector log_deviation = 0.5F * mrf_vector_log(out.power),
                     cell_variance = measure_cells(planes, channels, &mean);
    const mrf_vector contrast = mrf_vector_sqrt(cell_variance + 0.1F * axes[0].least_total + MRF_LEAST_POWER);
    put(&out, mrf_vector_max(0.5F * log_deviation + 1.7F, mrf_splat(-3)));
    put(&out, 2 * mrf_vector_min(mrf_vector_max(mean, mrf_splat(-0.5F)), mrf_splat(1.5F)) - 1);
    put(&out, 0.5F * mrf_vector_log(magnitude(mean) + 0.003F) + 0.7F);
    put(&out, mrf_vector_min(3 * contrast / (magnitude(mean) + 0.003F), mrf_splat(4)));
    put_power(&out, cell_variance);
    put_spectra(&out, axes, channels);
    put_patterns(&out, calmed[0]);
    put_samples(&out, &sums, channels);
    const float each = 1 / (float)(PIXELS * channels);
    for (int lane = 0; lane < count; lane++) {
        blocks[lane] =
            (mrf_block){log_deviation[lane],   mean[lane],    contrast[lane], each * sums.flat[lane],
                        each * sums.low[lane], .gap_share = 0};
        for (int c = 0; c < channels; c++)
            blocks[lane].by_channel[c] =
                (sums.squares[c][lane] + MRF_LEAST_POWER) /
                (sums.squares[0][lane] + sums.squares[1][lane] + sums.squares[2][lane] + MRF_LEAST_POWER);
        for (int i = 0; i < MRF_STATISTICS; i++)
            statistics[lane * MRF_STATISTICS + i] = mrf_clamp(out.values[i][lane], -5, 5);
        for (int i = 0; i < 3 * MRF_BLOCK; i++)
            suspects[lane].rows[i / MRF_BLOCK][i % MRF_BLOCK] =
                (uint16_t)sums.marks[i / MRF_BLOCK][i % MRF_BLOCK][lane];
    }
}

static void describe(const mrf_source *source, const mrf_tones *tones, int row, mrf_block *blocks,
                     float *statistics, mrf_block_marks *suspects) {
    framed_plane planes[3];
    const int across = mrf_ceil_div(source->width, MRF_BLOCK);
    for (int first = 0; first < across; first += MRF_LANES) {
        const int count = mrf_min(MRF_LANES, across - first);
        load_blocks(source, row, first, count, tones->low, tones->span, planes);
        describe_lanes(planes, source->channels, tones, count, blocks + first,
                       statistics + (size_t)first * MRF_STATISTICS, suspects + first);
    }
}

static void powers(const mrf_source *source, int row, float *result) {
    framed_plane planes[3];
    block_plane inner[3];
    const int across = mrf_ceil_div(source->width, MRF_BLOCK), channels = source->channels;
    for (int first = 0; first < across; first += MRF_LANES) {
        const int count = mrf_min(MRF_LANES, across - first);
        load_blocks(source, row, first, count, 0, 1, planes);
        for (int i = 0; i < channels * MRF_BLOCK; i++)
            memcpy(inner[i / MRF_BLOCK][i % MRF_BLOCK], &planes[i / MRF_BLOCK][i % MRF_BLOCK + 1][1],
                   sizeof inner[0][0]);
        turn_to_opponent(inner, channels);
        for (int axis = 0; axis < channels; axis++) {
            const axis_powers found = measure_axis(inner[axis]);
            for (int lane = 0; lane < count; lane++)
                for (int band = 0; band < MRF_NOISE_BANDS; band++)
                    result[(first + lane) * MRF_BLOCK_POWERS + axis * MRF_NOISE_BANDS + band] =
                        found.bands[band][lane];
        }
    }
}

const mrf_block_kernels MRF_KERNELS(mrf_block_kernels) = {describe, powers};
