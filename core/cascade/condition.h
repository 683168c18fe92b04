/* What a cascade is told about the noise: features for the whole picture, and guides for each block of
 * 4×4 pixels. */
#ifndef MRF_CASCADE_CONDITION_H
#define MRF_CASCADE_CONDITION_H

#include "core/noise/noise.h"

#define MRF_GUIDE_BLOCK 4
#define MRF_GUIDE_LEVELS 128

/* A block's floats. The guides are those from MRF_GUIDE_BRIGHTNESS on, with one deviation a channel. */
enum {
    MRF_GUIDE_PRECISION,
    MRF_GUIDE_BRIGHTNESS,
    MRF_GUIDE_CLIPPING,
    MRF_GUIDE_DEVIATION,
    MRF_GUIDE_FLOATS = 6
};

/* 1, the level's logarithm and its square, the spectrum of each axis and, in colour, each channel's share. */
enum { MRF_FEATURE_SPECTRUM = 3, MRF_MOST_FEATURES = MRF_FEATURE_SPECTRUM + 3 * MRF_NOISE_BANDS + 3 };

/* Clipping at `limit` moves the mean of a value near it inward. `deviation` is the noise's there, and is
 * negative at the upper limit. Where there is no clipping, the limit is out of any value's reach. */
typedef struct {
    float limit, deviation;
} mrf_clip;

typedef struct {
    int channels;
    float sigma; /* the picture is divided by it */
    float share; /* of the cascade's change that is kept: under 1 for noise too faint to have been learned */
    float features[MRF_MOST_FEATURES];
    bool is_clipped;
    mrf_clip clips[3][2];
    struct {
        float variance, log_deviation, clipping; /* the first two relative to sigma */
    } by_level[3][MRF_GUIDE_LEVELS];
} mrf_condition;

void mrf_condition_on(const mrf_noise *noise, mrf_condition *condition);

/* A block's floats, from the mean of each of its channels. */
void mrf_condition_guide(const mrf_condition *condition, const float *means, float *guide);

static inline int mrf_guide_count(int channels) {
    return MRF_GUIDE_DEVIATION - MRF_GUIDE_BRIGHTNESS + channels;
}

static inline int mrf_feature_count(int channels) {
    return channels == 1 ? MRF_FEATURE_SPECTRUM + MRF_NOISE_BANDS : MRF_MOST_FEATURES;
}

/* Gaussian noise on a value at the limit has a clipped mean 1/√(2π) deviations inside. As the clipped mean
 * moves MRF_CLIP_REACH deviations further in, this bias fades as the eighth power of what remains of the
 * way, to within 0.015 deviations. */
#define MRF_CLIP_BIAS 0.39894228F
#define MRF_CLIP_REACH 3.9F

static inline float mrf_clip_nearness(mrf_clip clip, float mean) {
    const float nearness =
        1 + (MRF_CLIP_BIAS - (mean - clip.limit) * (1 / clip.deviation)) * (1 / MRF_CLIP_REACH);
    return nearness > 0 ? (nearness < 1 ? nearness : 1) : 0;
}

/* The clipped mean less the true value. */
static inline float mrf_clip_bias(mrf_clip clip, float mean) {
    const float nearness = mrf_clip_nearness(clip, mean), square = nearness * nearness;
    return MRF_CLIP_BIAS * clip.deviation * (square * square) * (square * square);
}

/* Its derivative by the mean. */
static inline float mrf_clip_bias_slope(mrf_clip clip, float mean) {
    const float nearness = mrf_clip_nearness(clip, mean), cube = nearness * nearness * nearness;
    return nearness < 1 ? -8 * MRF_CLIP_BIAS / MRF_CLIP_REACH * cube * cube * nearness : 0;
}

#endif
