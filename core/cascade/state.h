/* Where a cascade keeps its state. The picture is mirrored out to whole guide blocks, and then by a margin
 * that the outermost patches reach into. */
#ifndef MRF_CASCADE_STATE_H
#define MRF_CASCADE_STATE_H

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cascade/cascade.h"
#include "core/cascade/condition.h"

#define MRF_STATE_MARGIN (MRF_CASCADE_LONGEST_STRIDE / 2)

/* Rows of floats, of which only the last `count` are kept. */
typedef struct {
    float *values;
    size_t pitch;
    int count;
} mrf_rows;

static inline float *mrf_row(const mrf_rows *rows, int index) {
    return rows->values + (size_t)(index % rows->count) * rows->pitch;
}

/* `slack` floats follow the last row. */
static inline mrf_rows mrf_rows_take(mrf_arena *arena, size_t pitch, int count, size_t slack) {
    return (mrf_rows){mrf_arena_take(arena, pitch * (size_t)count + slack, sizeof(float)), pitch, count};
}

typedef struct {
    int width, height; /* in whole guide blocks, without the margin */
    int channels, hidden_planes;
    mrf_rows pixels; /* a row holds one channel after the other */
    mrf_rows hidden; /* a row holds, for each 2×2 pixels, all the planes */
} mrf_state;

static inline size_t mrf_channel_pitch(const mrf_state *state) {
    return (size_t)mrf_round_up(state->width + 2 * MRF_STATE_MARGIN, 16);
}

/* Pixel 0 of the first channel in row y, which may lie in the margin. */
static inline float *mrf_state_pixels(const mrf_state *state, int y) {
    return mrf_row(&state->pixels, y + MRF_STATE_MARGIN) + MRF_STATE_MARGIN;
}

/* A state for a picture of this size, which keeps `kept_rows` rows of pixels. */
static inline mrf_state mrf_state_take(mrf_arena *arena, int width, int height, int channels,
                                       int hidden_planes, int kept_rows) {
    mrf_state state = {mrf_round_up(width, MRF_GUIDE_BLOCK), mrf_round_up(height, MRF_GUIDE_BLOCK), channels,
                       .hidden_planes = hidden_planes};
    kept_rows = mrf_min(kept_rows, state.height);
    state.pixels =
        mrf_rows_take(arena, mrf_channel_pitch(&state) * channels, kept_rows + 2 * MRF_STATE_MARGIN, 0);
    state.hidden = mrf_rows_take(arena, (size_t)state.width / 2 * hidden_planes, kept_rows / 2, 0);
    return state;
}

/* The noisy picture y, and its guides. */
typedef struct {
    mrf_state state;
    mrf_rows guides;
    const mrf_condition *condition;
} mrf_observation;

static inline mrf_observation mrf_observation_take(mrf_arena *arena, int width, int height, int channels,
                                                   int kept_rows) {
    mrf_observation observed = {.state = mrf_state_take(arena, width, height, channels, 0, kept_rows)};
    observed.guides = mrf_rows_take(arena, (size_t)observed.state.width / MRF_GUIDE_BLOCK * MRF_GUIDE_FLOATS,
                                    mrf_min(kept_rows, observed.state.height) / MRF_GUIDE_BLOCK, 0);
    return observed;
}

/* Moves pictures into and out of a state. `room` holds mrf_transfer_floats. */
typedef struct {
    /* Reads one row of guide blocks, with the margin beside it and, at the ends, above or below. */
    void (*observe)(const mrf_source *source, int block_row, const mrf_observation *observed, float *room);
    /* Row y of the result, interleaved, before the bias of clipping is undone. */
    void (*read_result)(const mrf_state *state, const mrf_observation *observed, int y, float *pixels);
    /* Undoes that bias, and keeps the values within the limits. It works on whole vectors of pixels. */
    void (*unclip)(const mrf_condition *condition, int count, float *pixels);
} mrf_transfer_kernels;

MRF_DECLARE_KERNELS(mrf_transfer_kernels)

static inline size_t mrf_transfer_floats(const mrf_state *state) {
    return 2 * mrf_channel_pitch(state) * state->channels;
}

#endif
