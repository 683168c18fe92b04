/* What a cascade is told about the noise: features for each block of 16×16 pixels, and guides for each cell
 * of 4×4. They come from a survey's map, or from one description of the whole picture. */
#ifndef MRF_CASCADE_CONDITION_H
#define MRF_CASCADE_CONDITION_H

#include "core/noise/problem.h"

/* A cell's floats. The guides are those from MRF_GUIDE_BRIGHTNESS on, with one deviation a channel. */
enum {
    MRF_GUIDE_PRECISION,
    MRF_GUIDE_LEVEL,      /* the deviation of the noise that is to go */
    MRF_GUIDE_REAL_LEVEL, /* and of the noise that is there, which is what clipping cut off */
    MRF_GUIDE_BRIGHTNESS,
    MRF_GUIDE_CLIPPING,
    MRF_GUIDE_DEVIATION,
    MRF_GUIDE_FLOATS = 8
};

/* 1, the level's logarithm and its square, the spectrum of each axis, in colour each channel's share, and
 * then the survey's codes. */
enum {
    MRF_FEATURE_SPECTRUM = 3,
    MRF_MOST_FEATURES = MRF_FEATURE_SPECTRUM + 3 * MRF_NOISE_BANDS + 3 + MRF_CODES
};

#define MRF_CODE_RANGE 2.0F

typedef struct {
    float features[MRF_MOST_FEATURES];
    float level, real_level, sigma; /* the last is the deviation of all but the 8×8 blocks' means */
    float slope;
    float share; /* of the variance that merging left; `level` and `sigma` include it */
} mrf_block_condition;

typedef struct {
    int channels;
    const mrf_noise *noise;
    mrf_found_noise found;
    mrf_block_condition whole; /* with a map, only its features are set: the mean, without the codes */
    float limits[2];           /* where noise was clipped, below and above; else out of any value's reach */
    bool is_clipped;
} mrf_condition;

/* It goes by `found`, if that has a map. The caller keeps the map or the noise. */
void mrf_condition_on(const mrf_noise *noise, mrf_found_noise found, mrf_condition *condition);

void mrf_condition_block(const mrf_condition *condition, int row, int column, mrf_block_condition *block);

/* The floats of the cell at (row, column), from its block and the mean of each of its channels. */
void mrf_condition_guide(const mrf_condition *condition, int row, int column,
                         const mrf_block_condition *block, const float *means, float *guide);

static inline int mrf_guide_count(int channels) {
    return MRF_GUIDE_DEVIATION - MRF_GUIDE_BRIGHTNESS + channels;
}

/* Without the codes. */
static inline int mrf_feature_count(int channels) {
    return channels == 1 ? MRF_FEATURE_SPECTRUM + MRF_NOISE_BANDS : MRF_MOST_FEATURES - MRF_CODES;
}

/* Clipping at `limit` moves the mean of a value near it inward. `deviation` is the noise's there, and is
 * negative at the upper limit. */
typedef struct {
    float limit, deviation;
} mrf_clip;

static inline mrf_clip mrf_clip_at(const mrf_condition *condition, int end, const float *guide) {
    return (mrf_clip){condition->limits[end],
                      end ? -guide[MRF_GUIDE_REAL_LEVEL] : guide[MRF_GUIDE_REAL_LEVEL]};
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
