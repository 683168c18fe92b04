#include "core/cascade/condition.h"

#include "core/base/numbers.h"

#include <math.h>

/* The levels that training covers. */
#define FAINTEST 1.0F
#define STRONGEST 90.0F
/* Keeps the logarithm of an empty band or a noiseless place finite. */
#define VARIANCE_FLOOR 0.02F
#define FAR_AWAY 1e30F

/* Half the logarithm of a ratio of variances, and exactly 0 at 1. */
static float log_deviation(float ratio) {
    return 0.5F * logf((mrf_clamp(ratio, 0, 64) + VARIANCE_FLOOR) / (1 + VARIANCE_FLOOR));
}

/* The spectrum's mean over all coefficients: about 1, unless a caller has scaled some axes. */
static float spectral_power(const mrf_noise *noise) {
    float sum = 0;
    for (int i = 1; i < MRF_NOISE_BLOCK * MRF_NOISE_BLOCK; i++)
        for (int axis = 0; axis < noise->channels; axis++)
            sum += noise->spectrum[axis][mrf_noise_band(i % MRF_NOISE_BLOCK, i / MRF_NOISE_BLOCK)];
    return fmaxf(sum / (float)(noise->channels * (MRF_NOISE_BLOCK * MRF_NOISE_BLOCK - 1)), 1e-12F);
}

/* Over the darker three quarters of the scale, where most pixels lie. */
static float typical_variance(const mrf_noise *noise, int channel) {
    enum { FIRST = 1, END = 3 * MRF_NOISE_KNOTS / 4 };
    float sum = 0;
    for (int knot = FIRST; knot < END; knot++)
        sum += noise->deviation[channel][knot] * noise->deviation[channel][knot];
    return fmaxf(sum / (END - FIRST), 1e-12F);
}

static mrf_clip clip_at(const mrf_noise *noise, int channel, float limit, float inward) {
    if (!isfinite(limit))
        return (mrf_clip){-inward * FAR_AWAY, inward};
    const float near = limit + 0.5F * inward * mrf_noise_deviation(noise, channel, limit);
    return (mrf_clip){limit, inward * fmaxf(mrf_noise_deviation(noise, channel, near), 1e-3F)};
}

static void tabulate_channel(const mrf_noise *noise, int channel, float variance, mrf_condition *condition) {
    const mrf_clip *clips = condition->clips[channel];
    for (int i = 0; i < MRF_GUIDE_LEVELS; i++) {
        const float level = ((float)i + 0.5F) * 256 / MRF_GUIDE_LEVELS;
        const float deviation = mrf_noise_deviation(noise, channel, level);
        const float clipping = fminf(mrf_clip_bias(clips[0], level) / clips[0].deviation +
                                         mrf_clip_bias(clips[1], level) / clips[1].deviation,
                                     0.5F);
        const float narrowing = 1 - 1.1F * clipping; /* clipped noise is weaker */
        const float ratio = deviation * deviation / variance;
        condition->by_level[channel][i].variance = ratio * narrowing * narrowing;
        condition->by_level[channel][i].log_deviation = log_deviation(ratio);
        condition->by_level[channel][i].clipping = clipping / MRF_CLIP_BIAS;
    }
}

void mrf_condition_on(const mrf_noise *noise, mrf_condition *condition) {
    const int channels = noise->channels;
    const float power = spectral_power(noise);
    float variance = 0;
    for (int c = 0; c < channels; c++)
        variance += typical_variance(noise, c) / (float)channels;
    const float sigma = sqrtf(variance * power);
    condition->channels = channels;
    condition->sigma = fmaxf(sigma, FAINTEST);
    condition->share = sigma * sigma / (condition->sigma * condition->sigma);
    condition->is_clipped = isfinite(noise->clip_low) || isfinite(noise->clip_high);

    float *features = condition->features;
    features[0] = 1;
    features[1] = 0.7F * logf(mrf_clamp(sigma, FAINTEST, STRONGEST) / 25);
    features[2] = 0.4F * features[1] * features[1];
    for (int c = 0; c < channels; c++) {
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            features[MRF_FEATURE_SPECTRUM + c * MRF_NOISE_BANDS + band] =
                log_deviation(noise->spectrum[c][band] / power);
        features[MRF_MOST_FEATURES - 3 + c] = log_deviation(typical_variance(noise, c) / variance);
        condition->clips[c][0] = clip_at(noise, c, noise->clip_low, 1);
        condition->clips[c][1] = clip_at(noise, c, noise->clip_high, -1);
        tabulate_channel(noise, c, variance, condition);
    }
}

void mrf_condition_guide(const mrf_condition *condition, const float *means, float *guide) {
    const float each = condition->channels == 1 ? 1 : 1.0F / 3;
    float variance = 0, brightness = 0, clipping = 0;
    for (int c = 0; c < condition->channels; c++) {
        const float level = mrf_clamp(means[c], 0, 255);
        const int i = (int)(level * (MRF_GUIDE_LEVELS / 256.0F));
        variance += each * condition->by_level[c][i].variance;
        clipping += each * condition->by_level[c][i].clipping;
        brightness += each * level;
        guide[MRF_GUIDE_DEVIATION + c] = condition->by_level[c][i].log_deviation;
    }
    guide[MRF_GUIDE_PRECISION] = (1 + VARIANCE_FLOOR) / (variance + VARIANCE_FLOOR);
    guide[MRF_GUIDE_BRIGHTNESS] = brightness * (1.0F / 128) - 1;
    guide[MRF_GUIDE_CLIPPING] = clipping;
}
