#include "core/noise/summary.h"

enum { MOST_BLOCKS = 4096, KNOTS = MRF_NOISE_KNOTS };

/* Deviations that differ by less than this factor count as equal. */
#define EQUAL_RATIO 1.16F
#define KNOT_WIDTH 1.2F /* of the window that each knot is fitted in, in knots */
#define BLANK_LOG_DEVIATION (-12.0F)
/* Where even the busiest blocks have this share of equal neighbours, faint noise is lost between the
 * sample values: the picture is a drawing. What counts as faint, as a share of the span, grows with that
 * share. */
#define DRAWN_FLAT_SHARE 0.2
#define DRAWN_SIGMA 0.02

/* The weighted sums for a line through the blocks' variances, by brightness in knots. */
typedef struct {
    double weight, x, xx, y, xy;
} line_sums;

typedef struct {
    int channels;
    line_sums by_knot[KNOTS];
    double weight, variance, flat, shares[3], spectrum[3][MRF_NOISE_BANDS];
} totals;

static void add_block(totals *sums, const mrf_noise_map *map, size_t index) {
    const mrf_block *block = &map->blocks[index];
    const mrf_finding *found = &map->findings[index];
    const double busy = (1.001 - block->flat_share) * (1.001 - block->gap_share),
                 level = mrf_noise_map_level(map, index);
    const double weight = block->log_deviation > BLANK_LOG_DEVIATION ? busy * busy * busy * busy : 0;
    const double variance = weight * level * level;
    const float x =
        mrf_clamp((map->tones.low + map->tones.span * block->mean) * (KNOTS - 1) / 255, 0, KNOTS - 1);
    line_sums *line = &sums->by_knot[(int)(x + 0.5F)];
    *line = (line_sums){line->weight + weight, line->x + weight * x, line->xx + weight * x * x,
                        line->y + variance, line->xy + variance * x};
    sums->weight += weight;
    sums->variance += variance;
    sums->flat += weight * block->flat_share;
    /* Where the noise is all that a block holds, its channels show how they share it. */
    const double purity = expf(4 * mrf_clamp(found->level - block->log_deviation, -20, 0));
    for (int c = 0; c < sums->channels; c++) {
        sums->shares[c] += variance * purity * block->by_channel[c];
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            sums->spectrum[c][band] += variance * mrf_clamp(found->spectrum[c][band], -5, 3);
    }
}

/* A local line, which stays level where no block lies. */
static float deviation_at(const totals *sums, int knot) {
    line_sums line = {0};
    for (int other = 0; other < KNOTS; other++) {
        const line_sums *part = &sums->by_knot[other];
        const double distance = (other - knot) / KNOT_WIDTH, share = pow(1 + distance * distance, -3);
        line = (line_sums){line.weight + share * part->weight, line.x + share * part->x,
                           line.xx + share * part->xx, line.y + share * part->y, line.xy + share * part->xy};
    }
    const double x = line.x / line.weight, y = line.y / line.weight;
    const double slope = (line.xy / line.weight - x * y) / (line.xx / line.weight - x * x + 0.1);
    return (float)sqrt(fmax(y + slope * mrf_clamp((float)(knot - x), -1.5F, 1.5F), y / 16));
}

static bool is_near_one(float ratio) {
    return ratio < EQUAL_RATIO && ratio * EQUAL_RATIO > 1;
}

static void fit_curves(const totals *sums, mrf_noise_summary *summary) {
    mrf_noise *noise = &summary->noise;
    mrf_noise fitted = *noise;
    float shares[3], mean_square = 0;
    for (int c = 0; c < sums->channels; c++) {
        shares[c] = (float)sqrt(sums->shares[c] / sums->variance + 1e-36);
        mean_square += shares[c] * shares[c] / (float)sums->channels;
    }
    double unequal = 0;
    for (int knot = 0; knot < KNOTS; knot++) {
        const float deviation = deviation_at(sums, knot);
        for (int c = 0; c < sums->channels; c++) {
            fitted.deviation[c][knot] = deviation * shares[c] / sqrtf(mean_square);
            unequal +=
                is_near_one(fitted.deviation[c][knot] / summary->sigma) ? 0 : sums->by_knot[knot].weight;
        }
    }
    summary->is_uniform = unequal < 0.1 * sums->weight * sums->channels;
    *noise = summary->is_uniform ? *noise : fitted;
}

static void fit_spectrum(const totals *sums, mrf_noise_summary *summary) {
    mrf_noise fitted = summary->noise;
    for (int axis = 0; axis < sums->channels; axis++) {
        for (int band = 0; band < MRF_NOISE_BANDS; band++) {
            const float deviation = expf((float)(sums->spectrum[axis][band] / sums->variance));
            fitted.spectrum[axis][band] = deviation * deviation;
            summary->is_white &=
                is_near_one(band < 2 ? sqrtf(deviation) : deviation); /* few coefficients are coarse */
        }
    }
    summary->noise = summary->is_white ? summary->noise : fitted;
}

mrf_noise_summary mrf_noise_summarise(const mrf_noise_map *const *maps, int count) {
    totals sums = {.channels = maps[0]->channels};
    float low = INFINITY, high = -INFINITY;
    int clipped_votes = 0;
    for (int i = 0; i < count; i++) {
        const mrf_noise_map *map = maps[i];
        const int blocks = (int)fmin((double)map->across * map->down, MOST_BLOCKS);
        for (int step = 0; step < blocks; step++)
            add_block(&sums, map, mrf_noise_map_pick(map, step, blocks));
        low = isfinite(map->tones.pile_low) ? fminf(low, map->tones.pile_low) : low;
        high = isfinite(map->tones.pile_high) ? fmaxf(high, map->tones.pile_high) : high;
        clipped_votes += !isfinite(map->tones.pile_low) ? 0 : map->is_clipped_low ? 1 : -1;
    }
    const float sigma = sums.weight > 0 ? (float)sqrt(sums.variance / sums.weight) : 0;
    const float least = sums.flat > DRAWN_FLAT_SHARE * sums.weight
                            ? (float)(DRAWN_SIGMA * sums.flat / sums.weight)
                            : expf(BLANK_LOG_DEVIATION);
    if (!(sigma > least * maps[0]->tones.span))
        return (mrf_noise_summary){mrf_noise_white(sums.channels, 0), 0, true, true};
    mrf_noise_summary summary = {mrf_noise_white(sums.channels, sigma), sigma, true, true};
    summary.noise.clip_low = clipped_votes > 0 ? low : -INFINITY;
    summary.noise.clip_high = isfinite(high) ? high : INFINITY;
    fit_curves(&sums, &summary);
    fit_spectrum(&sums, &summary);
    return summary;
}
