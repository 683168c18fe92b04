#include "core/cascade/condition.h"

/* The levels that training covers. */
#define FAINTEST 1.0F
#define STRONGEST 90.0F
#define LEAST_LEVEL 1e-5F
/* Keeps the logarithm of an empty band or a noiseless place finite. */
#define VARIANCE_FLOOR 0.02F
#define FAR_AWAY 1e20F
/* Where a photograph's span lies on the scale of 0 to 255. */
#define USUAL_LOW 20.0F
#define USUAL_SPAN 215.0F

enum { BLOCKS_IN_THE_MEAN = 64, CELLS = MRF_BLOCK / MRF_CELL };

/* Half the logarithm of a ratio of variances, and exactly 0 at 1. */
static float log_deviation(float ratio) {
    return ratio == 1 ? 0 : 0.5F * logf((mrf_clamp(ratio, 0, 64) + VARIANCE_FLOOR) / (1 + VARIANCE_FLOOR));
}

/* `shares` are the channels' variances over their mean, and `unit` takes a level to the scale of 0 to 255. */
static void describe(int channels, float level, float unit, const float spectrum[3][MRF_NOISE_BANDS],
                     const float *shares, mrf_block_condition *block) {
    const float power = mrf_spectrum_power(spectrum, channels);
    *block = (mrf_block_condition){.sigma = fmaxf(level * sqrtf(power), LEAST_LEVEL)};
    block->level = fmaxf(level, block->sigma);
    float *features = block->features;
    features[0] = 1;
    features[1] = 0.7F * logf(mrf_clamp(block->sigma * unit, FAINTEST, STRONGEST) / 25);
    features[2] = 0.4F * features[1] * features[1];
    for (int c = 0; c < channels; c++) {
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            features[MRF_FEATURE_SPECTRUM + c * MRF_NOISE_BANDS + band] =
                log_deviation(spectrum[c][band] / power);
        if (channels == 3)
            features[MRF_FEATURE_SPECTRUM + 3 * MRF_NOISE_BANDS + c] = log_deviation(shares[c]);
    }
}

static void describe_whole(const mrf_noise *noise, float share, mrf_block_condition *whole) {
    enum { FIRST = 1, END = 3 * MRF_NOISE_KNOTS / 4 }; /* the darker three quarters, where most pixels lie */
    float shares[3] = {0}, variance = 0;
    for (int c = 0; c < noise->channels; c++) {
        for (int knot = FIRST; knot < END; knot++)
            shares[c] += noise->deviation[c][knot] * noise->deviation[c][knot] / (END - FIRST);
        variance += shares[c] / (float)noise->channels;
    }
    variance = fmaxf(variance, LEAST_LEVEL * LEAST_LEVEL);
    for (int c = 0; c < noise->channels; c++)
        shares[c] /= variance;
    describe(noise->channels, sqrtf(variance * share), 1, noise->spectrum, shares, whole);
    whole->share = share;
    whole->real_level = sqrtf(variance);
}

/* Rows and columns count the map's cells. */
static float cell_share(const mrf_found_noise *found, int row, int column) {
    return found->shares ? found->shares[(size_t)row * found->cells_across + column] : 1;
}

static float block_share(const mrf_found_noise *found, int row, int column) {
    float sum = 0;
    for (int i = 0; i < CELLS * CELLS; i++)
        sum += cell_share(found, row * CELLS + i / CELLS, column * CELLS + i % CELLS);
    return sum / (CELLS * CELLS);
}

static void describe_found(const mrf_found_noise *found, size_t index, mrf_block_condition *block) {
    const mrf_noise_map *map = found->map;
    const float share = block_share(found, (int)(index / map->across), (int)(index % map->across));
    const mrf_finding *finding = &map->findings[index];
    float spectrum[3][MRF_NOISE_BANDS], shares[3];
    for (int c = 0; c < map->channels; c++) {
        const float factor = c ? found->chroma_strength * found->chroma_strength : 1;
        shares[c] = expf(2 * mrf_clamp(finding->shares[c], -3, 1));
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            spectrum[c][band] = factor * expf(2 * mrf_clamp(finding->spectrum[c][band], -5, 3));
    }
    const float level = mrf_noise_map_level(map, index);
    describe(map->channels, level * found->strength * sqrtf(share), USUAL_SPAN / map->tones.span, spectrum,
             shares, block);
    block->share = share;
    block->real_level = fmaxf(level * fminf(found->strength, 1), LEAST_LEVEL);
    block->slope = mrf_clamp(finding->slope, -MRF_STEEPEST_SLOPE, MRF_STEEPEST_SLOPE);
    /* The cells' variances keep their mean, if half of them lie on either side. */
    const float spread = 1 / sqrtf(coshf(2 * block->slope));
    block->level *= spread;
    block->real_level *= spread;
    block->sigma *= spread;
    for (int i = 0; i < MRF_CODES; i++) {
        const float code = mrf_clamp(finding->codes[i], -1e4F, 1e4F);
        block->features[mrf_feature_count(map->channels) + i] =
            MRF_CODE_RANGE * code / sqrtf(MRF_CODE_RANGE * MRF_CODE_RANGE + code * code);
    }
}

static void average_features(mrf_condition *condition) {
    const mrf_noise_map *map = condition->found.map;
    const int count = (int)fmin((double)map->across * map->down, BLOCKS_IN_THE_MEAN);
    for (int step = 0; step < count; step++) {
        mrf_block_condition block;
        describe_found(&condition->found, mrf_noise_map_pick(map, step, count), &block);
        for (int i = 0; i < mrf_feature_count(map->channels); i++)
            condition->whole.features[i] += block.features[i] / (float)count;
    }
}

void mrf_condition_on(const mrf_noise *noise, mrf_found_noise found, mrf_condition *condition) {
    const mrf_noise_map *map = found.map;
    const float low = !map ? noise->clip_low : map->is_clipped_low ? map->tones.pile_low : -INFINITY;
    const float high = map ? map->tones.pile_high : noise->clip_high;
    *condition = (mrf_condition){map ? map->channels : noise->channels, noise, found,
                                 .limits = {fmaxf(low, -FAR_AWAY), fminf(high, FAR_AWAY)},
                                 .is_clipped = isfinite(low) || isfinite(high)};
    if (map)
        average_features(condition);
    else
        describe_whole(noise, found.shares ? found.mean_share : 1, &condition->whole);
}

static size_t block_index(const mrf_found_noise *found, int row, int column) {
    return (size_t)(found->top + row) * found->map->across + found->left + column;
}

void mrf_condition_block(const mrf_condition *condition, int row, int column, mrf_block_condition *block) {
    const mrf_found_noise *found = &condition->found;
    if (found->map)
        describe_found(found, block_index(found, row, column), block);
    else if (found->shares)
        describe_whole(condition->noise, block_share(found, found->top + row, found->left + column), block);
    else
        *block = condition->whole;
}

/* Sets the guide's clipping, and returns the share of the variance that clipping leaves. */
static float guide_clipping(const mrf_condition *condition, const float *means, float *guide) {
    const float each = condition->channels == 1 ? 1 : 1.0F / 3, reach = 5 * guide[MRF_GUIDE_REAL_LEVEL];
    float left = 0;
    guide[MRF_GUIDE_CLIPPING] = 0;
    for (int c = 0; c < condition->channels; c++) {
        float clipping = 0;
        for (int end = 0; end < 2; end++) {
            const mrf_clip clip = mrf_clip_at(condition, end, guide);
            if (fabsf(means[c] - clip.limit) < reach)
                clipping += mrf_clip_bias(clip, means[c]) / clip.deviation;
        }
        clipping = clipping < 0.5F ? clipping : 0.5F;
        guide[MRF_GUIDE_CLIPPING] += each / MRF_CLIP_BIAS * clipping;
        left += each * (1 - 1.1F * clipping) * (1 - 1.1F * clipping);
    }
    return left;
}

void mrf_condition_guide(const mrf_condition *condition, int row, int column,
                         const mrf_block_condition *block, const float *means, float *guide) {
    const mrf_found_noise *found = &condition->found;
    const mrf_noise_map *map = found->map;
    const float each = condition->channels == 1 ? 1 : 1.0F / 3;
    float mean = 0, variance = 0; /* the second relative to the block's */
    for (int c = 0; c < condition->channels; c++) {
        const float ratio = map ? 1 : mrf_noise_deviation(condition->noise, c, means[c]) / block->real_level;
        guide[MRF_GUIDE_DEVIATION + c] = log_deviation(ratio * ratio);
        variance += each * ratio * ratio;
        mean += each * means[c];
    }
    float factor = sqrtf(variance + 1e-6F), unit = block->sigma;
    if (map) {
        mean = (mean - map->tones.low) / map->tones.span;
        factor = expf(block->slope *
                      mrf_cell_tone(&map->blocks[block_index(found, row / CELLS, column / CELLS)], mean));
        unit *= factor;
        mean = USUAL_LOW + USUAL_SPAN * mean;
    }
    const float merged =
        sqrtf(cell_share(found, found->top * CELLS + row, found->left * CELLS + column) / block->share);
    unit *= merged;
    guide[MRF_GUIDE_LEVEL] = factor * merged * block->level;
    guide[MRF_GUIDE_REAL_LEVEL] = factor * block->real_level * (map ? 1 : condition->noise->real_share);
    guide[MRF_GUIDE_BRIGHTNESS] = mrf_clamp(mean, 0, 255) * (1.0F / 128) - 1;
    variance *= guide_clipping(condition, means, guide);
    guide[MRF_GUIDE_PRECISION] = (1 + VARIANCE_FLOOR) / ((variance + VARIANCE_FLOOR) * unit * unit);
}
