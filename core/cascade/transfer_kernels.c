#include "core/base/opponent.h"
#include "core/cascade/state.h"
#include "core/simd/vector.h"

#include <string.h>

/* Keeps the squares of responses finite, whatever a float picture holds. */
#define LARGEST_SAMPLE 1e7F

static void store_row(const float *restrict row, const mrf_state *state, int y) {
    const size_t count = (size_t)state->width + 2 * (size_t)MRF_STATE_MARGIN,
                 pitch = mrf_channel_pitch(state);
    float *restrict to = mrf_state_pixels(state, y) - MRF_STATE_MARGIN;
    if (state->channels == 1) {
        memcpy(to, row, count * sizeof(float));
        return;
    }
    for (size_t x = 0; x < count; x++)
        for (int axis = 0; axis < 3; axis++)
            to[axis * pitch + x] = mrf_to_opponent(row + 3 * x, axis);
}

static void observe_cells(const mrf_source *source, int cell_row, const mrf_observation *observed,
                          float *room) {
    const mrf_state *state = &observed->state;
    const int channels = state->channels, count = state->width + 2 * MRF_STATE_MARGIN;
    const int top = cell_row * MRF_CELL, bottom = top + MRF_CELL;
    float *row = room, *sums = room + mrf_transfer_floats(state) / 2;
    memset(sums, 0, sizeof(float) * count * channels);
    for (int y = top ? top : -MRF_STATE_MARGIN; y < bottom + (bottom == state->height ? MRF_STATE_MARGIN : 0);
         y++) {
        mrf_source_read_mirrored(source, -MRF_STATE_MARGIN, y, count, row);
        const float weight = y >= top && y < bottom ? 1.0F / (MRF_CELL * MRF_CELL) : 0;
        for (int i = 0; i < count * channels; i++) {
            row[i] = mrf_clamp(row[i], -LARGEST_SAMPLE, LARGEST_SAMPLE);
            sums[i] += weight * row[i];
        }
        store_row(row, state, y);
    }
    const mrf_block_condition *blocks = mrf_observed_blocks(observed, top / MRF_BLOCK);
    float *guide = mrf_row(&observed->guides, cell_row);
    for (int x = 0; x < state->width; x += MRF_CELL, guide += MRF_GUIDE_FLOATS) {
        float means[3] = {0};
        for (int c = 0; c < channels; c++)
            for (int i = 0; i < MRF_CELL; i++)
                means[c] += sums[(MRF_STATE_MARGIN + x + i) * channels + c];
        mrf_condition_guide(observed->condition, cell_row, x / MRF_CELL, &blocks[x / MRF_BLOCK], means,
                            guide);
    }
}

static void observe(const mrf_source *source, int block_row, const mrf_observation *observed, float *room) {
    for (int column = 0; column * MRF_BLOCK < observed->state.width; column++)
        mrf_condition_block(observed->condition, block_row, column,
                            mrf_observed_blocks(observed, block_row) + column);
    const int end = mrf_min((block_row + 1) * MRF_BLOCK, observed->state.height);
    for (int y = block_row * MRF_BLOCK; y < end; y += MRF_CELL)
        observe_cells(source, y / MRF_CELL, observed, room);
}

/* A change that is not finite has a share of 0. */
MRF_INLINE mrf_vector blend(const float *noisy, const float *estimate, mrf_vector share) {
    const mrf_vector before = mrf_load(noisy);
    return mrf_select(share > 0, before + share * (mrf_load(estimate) - before), before);
}

static void read_result(const mrf_state *state, const mrf_observation *observed, int y, const float *shares,
                        float *planes) {
    const float *estimate = mrf_state_pixels(state, y), *noisy = mrf_state_pixels(&observed->state, y);
    const size_t pitch = mrf_channel_pitch(state);
    for (size_t x = 0; x < (size_t)state->width; x += MRF_LANES) {
        const mrf_vector share = shares ? mrf_load(shares + x) : mrf_splat(1);
        mrf_vector axes[3] = {blend(noisy + x, estimate + x, share)};
        if (state->channels == 1) {
            mrf_store(planes + x, axes[0]);
            continue;
        }
        for (size_t axis = 1; axis < 3; axis++)
            axes[axis] = blend(noisy + axis * pitch + x, estimate + axis * pitch + x, share);
        for (size_t c = 0; c < 3; c++)
            mrf_store(planes + c * pitch + x, mrf_opponent_axes[0][c] * axes[0] +
                                                  mrf_opponent_axes[1][c] * axes[1] +
                                                  mrf_opponent_axes[2][c] * axes[2]);
    }
}

/* mrf_clip_bias on vectors. */
static void unclip(const mrf_observation *observed, int y, float *planes) {
    const mrf_state *state = &observed->state;
    const float *guides = mrf_row(&observed->guides, y / MRF_CELL), *limits = observed->condition->limits;
    for (int x = 0; x < state->width; x += MRF_LANES) {
        mrf_vector deviation = {0};
        MRF_UNROLL
        for (int lane = 0; lane < MRF_LANES; lane++)
            deviation[lane] = guides[mrf_min(x / MRF_CELL + lane / MRF_CELL, state->width / MRF_CELL - 1) *
                                         MRF_GUIDE_FLOATS +
                                     MRF_GUIDE_REAL_LEVEL];
        const mrf_vector slope = 1 / (deviation * MRF_CLIP_REACH);
        for (size_t c = 0; c < (size_t)state->channels; c++) {
            float *values = planes + c * mrf_channel_pitch(state) + x;
            const mrf_vector mean = mrf_load(values);
            mrf_vector value = mean;
            for (int end = 0; end < 2; end++) {
                const float inward = end ? -1 : 1;
                mrf_vector near =
                    inward * (limits[end] - mean) * slope + (1 + MRF_CLIP_BIAS / MRF_CLIP_REACH);
                near = mrf_vector_min(mrf_vector_max(near, mrf_splat(0)), mrf_splat(1));
                near *= near;
                near *= near;
                value -= inward * MRF_CLIP_BIAS * deviation * near * near;
            }
            /* A rare sample that lay beyond a limit stays there. */
            const mrf_vector reach = MRF_CLIP_REACH * deviation;
            const mrf_vector held =
                mrf_vector_min(mrf_vector_max(value, mrf_splat(limits[0])), mrf_splat(limits[1]));
            mrf_store(values,
                      mrf_select((mean < limits[0] - reach) | (mean > limits[1] + reach), mean, held));
        }
    }
}

static void interleave(const mrf_state *state, const float *restrict planes, float *restrict pixels) {
    const size_t pitch = mrf_channel_pitch(state), width = (size_t)state->width;
    if (state->channels == 1)
        memcpy(pixels, planes, width * sizeof(float));
    for (size_t x = 0; state->channels == 3 && x < width; x++)
        for (size_t c = 0; c < 3; c++)
            pixels[3 * x + c] = planes[c * pitch + x];
}

const mrf_transfer_kernels MRF_KERNELS(mrf_transfer_kernels) = {observe, read_result, unclip, interleave};
