#include "core/cascade/patch.h"

#include "core/simd/vector.h"

MRF_INLINE int cell_floats(const mrf_state *state, mrf_cell_run run) {
    return 4 * run.stride * run.stride * state->channels + run.hidden;
}

#define FOR_PLANES(count, plane)                                                                             \
    for (size_t step = 0; step < (count); step += MRF_CASCADE_WIDTH_STEP)                                    \
        MRF_UNROLL                                                                                           \
    for (size_t plane = step, lane = 0; lane < MRF_CASCADE_WIDTH_STEP;                                       \
         lane += MRF_LANES, (plane) += MRF_LANES)

/* A cell of stride 4 covers four places of the hidden planes, and shares with them orthonormally. */
MRF_INLINE void gather_hidden(const mrf_state *state, mrf_cell_run run, const int stride, float *cells) {
    const size_t width = (size_t)cell_floats(state, run), hidden = (size_t)run.hidden;
    const float *upper = mrf_row(&state->hidden, run.row * stride / 2),
                *lower = mrf_row(&state->hidden, run.row * stride / 2 + 1);
    float *to = cells + width - hidden;
    for (size_t cell = (size_t)run.first; cell < (size_t)run.end; cell++, to += width) {
        FOR_PLANES (hidden, plane) {
            const size_t at = cell * (stride / 2) * hidden + plane;
            if (stride == 2)
                mrf_store(to + plane, mrf_load(upper + at));
            else
                mrf_store(to + plane, 0.5F * ((mrf_load(upper + at) + mrf_load(upper + at + hidden)) +
                                              (mrf_load(lower + at) + mrf_load(lower + at + hidden))));
        }
    }
}

MRF_INLINE void gather_at(const mrf_state *state, mrf_cell_run run, const int stride, bool centres,
                          float *cells) {
    const size_t width = (size_t)cell_floats(state, run), side = 2 * (size_t)stride;
    const float *rows[2 * MRF_CASCADE_LONGEST_STRIDE];
    for (int y = 0; y < 2 * stride; y++)
        rows[y] = mrf_state_pixels(state, run.row * stride - stride / 2 + y) - stride / 2;
    for (size_t c = 0; c < (size_t)state->channels; c++) {
        size_t at = c * mrf_channel_pitch(state) + (size_t)run.first * stride;
        float *to = cells + c * side * side;
        for (int cell = run.first; cell < run.end; cell++, to += width, at += stride) {
            const float centre = centres ? rows[stride][at + stride] : 0;
            MRF_UNROLL
            for (size_t i = 0; i < side * side; i += MRF_LANES)
                mrf_store(to + i, mrf_load_runs(rows + i / side, at + i % side, side) - centre);
        }
    }
    if (run.hidden)
        gather_hidden(state, run, stride, cells);
}

static void gather(const mrf_state *state, mrf_cell_run run, bool centres, float *cells) {
    if (run.stride == 2)
        gather_at(state, run, 2, centres, cells);
    else
        gather_at(state, run, 4, centres, cells);
}

MRF_INLINE void scatter_hidden(const float *cells, mrf_cell_run run, const int stride, mrf_tile tile,
                               const mrf_state *from, const mrf_state *to) {
    const size_t width = (size_t)cell_floats(to, run), hidden = (size_t)run.hidden;
    const int first = mrf_max(run.first, tile.left), end = mrf_min(run.end, tile.right);
    for (int y = run.row * stride / 2; y < (run.row + 1) * stride / 2; y++) {
        const float *before = from ? mrf_row(&from->hidden, y) : NULL;
        float *after = mrf_row(&to->hidden, y);
        const float *change = cells + (first - run.first + 1) * width - hidden;
        for (int cell = first; cell < end; cell++, change += width) {
            FOR_PLANES (hidden, plane) {
                const mrf_vector share = mrf_load(change + plane) * (2.0F / (float)stride);
                MRF_UNROLL
                for (int x = 0; x < stride / 2; x++) {
                    const size_t at = (cell * (stride / 2) + x) * hidden + plane;
                    mrf_store(after + at, before ? mrf_load(before + at) + share : share);
                }
            }
        }
    }
}

/* Adds the upper or lower half of one channel's patches, for the cells of one parity. These do not overlap,
 * and a few of them side by side fill a vector. */
MRF_INLINE void scatter_half(const float *cells, size_t width, mrf_cell_run run, const int stride, int parity,
                             mrf_tile tile, float *const *rows) {
    const size_t side = 2 * (size_t)stride, span = side > MRF_LANES ? side : MRF_LANES;
    const size_t joined = span / side;
    const int step = (int)span / stride, end_of_whole = mrf_min(run.end, tile.right - 1);
    for (int cell = run.first + ((run.first ^ parity) & 1); cell < run.end;) {
        for (; cell >= tile.left && cell + step - 2 < end_of_whole; cell += step) {
            const float *from = cells + (cell - run.first) * width;
            const float *patches[4] = {0};
            MRF_UNROLL
            for (size_t i = 0; i < joined; i++)
                patches[i] = from + 2 * i * width;
            MRF_UNROLL
            for (size_t i = 0; i < span * stride; i += MRF_LANES) {
                float *to = rows[i / span] + (size_t)cell * stride + i % span;
                mrf_store(to, mrf_load(to) + mrf_load_runs(patches, i / span * side + i % span, side));
            }
        }
        if (cell >= run.end)
            break;
        for (int slot = mrf_max(cell, tile.left); slot < mrf_min(cell + 2, tile.right); slot++) {
            const float *from = cells + (cell - run.first) * width + (size_t)(slot - cell) * stride;
            for (size_t y = 0; y < (size_t)stride; y++)
                for (size_t x = 0; x < (size_t)stride; x++)
                    rows[y][(size_t)slot * stride + x] += from[y * side + x];
        }
        cell += 2;
    }
}

/* Even cells go first, then odd ones, so the order of each pixel's sum is the same in any tiling. */
MRF_INLINE void scatter_at(const float *cells, mrf_cell_run run, const int stride, mrf_tile tile,
                           const mrf_state *from, const mrf_state *to) {
    const size_t width = (size_t)cell_floats(to, run), pitch = mrf_channel_pitch(to);
    for (int slot_row = mrf_max(run.row, tile.top); slot_row < mrf_min(run.row + 2, tile.bottom);
         slot_row++) {
        float *starts[MRF_CASCADE_LONGEST_STRIDE], *rows[MRF_CASCADE_LONGEST_STRIDE];
        for (int y = 0; y < stride; y++)
            starts[y] = mrf_state_pixels(to, slot_row * stride - stride / 2 + y) - stride / 2;
        for (int parity = 0; parity < 2; parity++) {
            for (size_t c = 0; c < (size_t)to->channels; c++) {
                for (int y = 0; y < stride; y++)
                    rows[y] = starts[y] + c * pitch;
                scatter_half(cells + (2 * c + slot_row - run.row) * 2 * stride * stride, width, run, stride,
                             parity, tile, rows);
            }
        }
    }
    if (run.hidden && run.row >= tile.top && run.row < tile.bottom)
        scatter_hidden(cells, run, stride, tile, from, to);
}

static void scatter(const float *cells, mrf_cell_run run, mrf_tile tile, const mrf_state *from,
                    const mrf_state *to) {
    if (run.stride == 2)
        scatter_at(cells, run, 2, tile, from, to);
    else
        scatter_at(cells, run, 4, tile, from, to);
}

/* The first pixel of a slot. The outermost slots take in the whole margin. */
static int slot_edge(int slot, int stride, int pixels) {
    return slot == 0                ? -MRF_STATE_MARGIN
           : slot * stride > pixels ? pixels + MRF_STATE_MARGIN
                                    : slot * stride - stride / 2;
}

static void pull(const mrf_state *from, const mrf_state *noisy, float lambda, int stride, int slot_row,
                 mrf_tile tile, const mrf_state *to) {
    const int left = slot_edge(tile.left, stride, to->width),
              right = slot_edge(tile.right, stride, to->width);
    for (int y = slot_edge(slot_row, stride, to->height); y < slot_edge(slot_row + 1, stride, to->height);
         y++) {
        for (size_t c = 0; c < (size_t)to->channels; c++) {
            const size_t at = c * mrf_channel_pitch(to);
            const float *before = mrf_state_pixels(from, y) + at, *observed = mrf_state_pixels(noisy, y) + at;
            float *restrict after = mrf_state_pixels(to, y) + at;
            for (int x = left; x < right; x++)
                after[x] = before[x] + lambda * (observed[x] - before[x]);
        }
    }
}

const mrf_patch_kernels MRF_KERNELS(mrf_patch_kernels) = {gather, scatter, pull};
