#include "core/base/opponent.h"
#include "core/cascade/state.h"
#include "core/simd/vector.h"

#include <string.h>

/* Keeps the squares of responses finite, whatever a float picture holds. */
#define LARGEST_SAMPLE 1e7F

static void store_row(const float *restrict row, const mrf_observation *observed, int y) {
    const mrf_state *state = &observed->state;
    const size_t count = (size_t)state->width + 2 * (size_t)MRF_STATE_MARGIN,
                 pitch = mrf_channel_pitch(state);
    const float scale = 1 / observed->condition->sigma;
    float *restrict to = mrf_state_pixels(state, y) - MRF_STATE_MARGIN;
    if (state->channels == 1) {
        for (size_t x = 0; x < count; x++)
            to[x] = scale * row[x];
        return;
    }
    for (size_t x = 0; x < count; x++)
        for (int axis = 0; axis < 3; axis++)
            to[axis * pitch + x] = scale * mrf_to_opponent(row + 3 * x, axis);
}

static void observe(const mrf_source *source, int block_row, const mrf_observation *observed, float *room) {
    const mrf_state *state = &observed->state;
    const int channels = state->channels, count = state->width + 2 * MRF_STATE_MARGIN;
    const int top = block_row * MRF_GUIDE_BLOCK, bottom = top + MRF_GUIDE_BLOCK;
    float *row = room, *sums = room + mrf_transfer_floats(state) / 2;
    memset(sums, 0, sizeof(float) * count * channels);
    for (int y = top ? top : -MRF_STATE_MARGIN; y < bottom + (bottom == state->height ? MRF_STATE_MARGIN : 0);
         y++) {
        mrf_source_read_mirrored(source, -MRF_STATE_MARGIN, y, count, row);
        const float weight = y >= top && y < bottom ? 1.0F / (MRF_GUIDE_BLOCK * MRF_GUIDE_BLOCK) : 0;
        for (int i = 0; i < count * channels; i++) {
            row[i] = mrf_clamp(row[i], -LARGEST_SAMPLE, LARGEST_SAMPLE);
            sums[i] += weight * row[i];
        }
        store_row(row, observed, y);
    }
    float *guide = mrf_row(&observed->guides, block_row);
    for (int x = 0; x < state->width; x += MRF_GUIDE_BLOCK, guide += MRF_GUIDE_FLOATS) {
        float means[3] = {0};
        for (int c = 0; c < channels; c++)
            for (int i = 0; i < MRF_GUIDE_BLOCK; i++)
                means[c] += sums[(MRF_STATE_MARGIN + x + i) * channels + c];
        mrf_condition_guide(observed->condition, means, guide);
    }
}

static void read_result(const mrf_state *state, const mrf_observation *observed, int y,
                        float *restrict pixels) {
    const float *restrict estimate = mrf_state_pixels(state, y), *restrict noisy =
                                                                     mrf_state_pixels(&observed->state, y);
    const float sigma = observed->condition->sigma;
    const float moved = sigma * observed->condition->share, kept = sigma - moved;
    const size_t width = (size_t)state->width, pitch = mrf_channel_pitch(state);
    if (state->channels == 1) {
        for (size_t x = 0; x < width; x++)
            pixels[x] = moved * estimate[x] + kept * noisy[x];
        return;
    }
    for (size_t x = 0; x < width; x++) {
        float opponent[3];
        for (int axis = 0; axis < 3; axis++)
            opponent[axis] = moved * estimate[axis * pitch + x] + kept * noisy[axis * pitch + x];
        for (int c = 0; c < 3; c++)
            pixels[3 * x + c] = mrf_from_opponent(opponent, c);
    }
}

/* mrf_clip_bias on a vector, whose lanes take the channels in turn from `first_channel` on. */
typedef struct {
    mrf_vector limit, slope, bias;
} clip_lanes;

static clip_lanes spread_clip(const mrf_condition *condition, int end, int first_channel) {
    clip_lanes lanes = {0};
    for (int lane = 0; lane < MRF_LANES; lane++) {
        const mrf_clip clip = condition->clips[(first_channel + lane) % condition->channels][end];
        lanes.limit[lane] = clip.limit;
        lanes.slope[lane] = -1 / (clip.deviation * MRF_CLIP_REACH);
        lanes.bias[lane] = MRF_CLIP_BIAS * clip.deviation;
    }
    return lanes;
}

static void unclip(const mrf_condition *condition, int count, float *pixels) {
    const int channels = condition->channels;
    for (int phase = 0; phase < channels; phase++) {
        const clip_lanes ends[2] = {spread_clip(condition, 0, phase * MRF_LANES),
                                    spread_clip(condition, 1, phase * MRF_LANES)};
        for (int i = phase * MRF_LANES; i < count * channels; i += channels * MRF_LANES) {
            const mrf_vector mean = mrf_load(pixels + i);
            mrf_vector value = mean;
            for (int end = 0; end < 2; end++) {
                mrf_vector near =
                    (mean - ends[end].limit) * ends[end].slope + (1 + MRF_CLIP_BIAS / MRF_CLIP_REACH);
                near = mrf_vector_min(mrf_vector_max(near, mrf_splat(0)), mrf_splat(1));
                near *= near;
                near *= near;
                value -= ends[end].bias * near * near;
            }
            mrf_store(pixels + i, mrf_vector_min(mrf_vector_max(value, ends[0].limit), ends[1].limit));
        }
    }
}

const mrf_transfer_kernels MRF_KERNELS(mrf_transfer_kernels) = {observe, read_result, unclip};
