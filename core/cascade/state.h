/* Where a cascade keeps its state. The picture is mirrored out to whole cells of 4×4, and then by a margin
 * that the outermost patches reach into. */
#ifndef MRF_CASCADE_STATE_H
#define MRF_CASCADE_STATE_H

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cascade/cascade.h"
#include "core/cascade/condition.h"
#include "core/matrix/product.h"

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
    int width, height; /* in whole cells of 4×4, without the margin */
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
    mrf_state state = {mrf_round_up(width, MRF_CELL), mrf_round_up(height, MRF_CELL), channels,
                       .hidden_planes = hidden_planes};
    kept_rows = mrf_min(kept_rows, state.height);
    state.pixels =
        mrf_rows_take(arena, mrf_channel_pitch(&state) * channels, kept_rows + 2 * MRF_STATE_MARGIN, 32);
    state.hidden = mrf_rows_take(arena, (size_t)state.width / 2 * hidden_planes, kept_rows / 2, 0);
    return state;
}

/* The noisy picture y, and what is known of its noise. */
typedef struct {
    mrf_state state;
    mrf_rows guides, blocks;
    const mrf_condition *condition;
} mrf_observation;

enum { MRF_CONDITION_FLOATS = sizeof(mrf_block_condition) / sizeof(float) };

static inline mrf_observation mrf_observation_take(mrf_arena *arena, int width, int height, int channels,
                                                   int kept_rows) {
    mrf_observation observed = {.state = mrf_state_take(arena, width, height, channels, 0, kept_rows)};
    kept_rows = mrf_min(kept_rows, observed.state.height);
    observed.guides = mrf_rows_take(arena, (size_t)observed.state.width / MRF_CELL * MRF_GUIDE_FLOATS,
                                    kept_rows / MRF_CELL, 0);
    observed.blocks =
        mrf_rows_take(arena, (size_t)mrf_ceil_div(width, MRF_BLOCK) * MRF_CONDITION_FLOATS,
                      mrf_ceil_div(kept_rows, MRF_BLOCK), (size_t)MRF_PRODUCT_SLACK * MRF_CONDITION_FLOATS);
    return observed;
}

static inline mrf_block_condition *mrf_observed_blocks(const mrf_observation *observed, int block_row) {
    return (mrf_block_condition *)mrf_row(&observed->blocks, block_row);
}

/* Moves pictures into and out of a state. `room` holds mrf_transfer_floats, and `planes` a channel's pitch
 * for each channel. */
typedef struct {
    /* Reads one row of blocks, with the margin beside it and, at the ends, above or below. */
    void (*observe)(const mrf_source *source, int block_row, const mrf_observation *observed, float *room);
    /* Row y of the result, before the bias of clipping is undone. Each pixel keeps its share of the change,
     * or all of it if there are no shares. */
    void (*read_result)(const mrf_state *state, const mrf_observation *observed, int y, const float *shares,
                        float *planes);
    /* Undoes that bias, and keeps the values within the limits. */
    void (*unclip)(const mrf_observation *observed, int y, float *planes);
    void (*interleave)(const mrf_state *state, const float *planes, float *pixels);
} mrf_transfer_kernels;

MRF_DECLARE_KERNELS(mrf_transfer_kernels)

static inline size_t mrf_transfer_floats(const mrf_state *state) {
    return 8 * mrf_channel_pitch(state);
}

#endif
