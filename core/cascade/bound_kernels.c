#include "core/cascade/bound.h"

#include "core/simd/vector.h"

#include <string.h>

/* The sums under the first limit, the room for more detail, L y · L c and (L c)². */
enum { CHANGE, DETAIL, CROSS, ADDED };

MRF_INLINE mrf_vector laplacian(const float *const rows[3], size_t at) {
    const mrf_vector middle = mrf_load(rows[1] + at);
    return (mrf_load(rows[0] + at) - middle) + (mrf_load(rows[2] + at) - middle) +
           (mrf_load(rows[1] + at - 1) - middle) + (mrf_load(rows[1] + at + 1) - middle);
}

static void measure(const mrf_state *result, const mrf_observation *observed, int row, const mrf_bound *bound,
                    float *room) {
    const size_t pitch = mrf_channel_pitch(result), width = (size_t)result->width;
    const float *after[MRF_CELL + 2], *before[MRF_CELL + 2];
    for (int y = 0; y < MRF_CELL + 2; y++) {
        after[y] = mrf_state_pixels(result, row * MRF_CELL + y - 1);
        before[y] = mrf_state_pixels(&observed->state, row * MRF_CELL + y - 1);
    }
    for (size_t x = 0; x < width; x += MRF_LANES) {
        mrf_vector sums[MRF_BOUND_SUMS] = {{0}};
        for (size_t at = x; at < pitch * result->channels; at += pitch) {
            MRF_UNROLL
            for (int y = 0; y < MRF_CELL; y++) {
                const mrf_vector change = mrf_load(after[y + 1] + at) - mrf_load(before[y + 1] + at);
                const mrf_vector detail = laplacian(before + y, at),
                                 added = laplacian(after + y, at) - detail;
                sums[CHANGE] += change * change;
                sums[DETAIL] += detail * detail;
                sums[CROSS] += detail * added;
                sums[ADDED] += added * added;
            }
        }
        for (size_t i = 0; i < MRF_BOUND_SUMS; i++)
            mrf_store(room + i * pitch + x, sums[i]);
    }
    const size_t cells = width / MRF_CELL;
    const float *guides = mrf_row(&observed->guides, row);
    float *restrict sums = mrf_row(&bound->sums, row);
    for (size_t i = 0; i < MRF_BOUND_SUMS; i++) {
        const float *columns = room + i * pitch;
        for (size_t cell = 0; cell < cells; cell++)
            sums[i * cells + cell] =
                (columns[4 * cell] + columns[4 * cell + 1]) + (columns[4 * cell + 2] + columns[4 * cell + 3]);
    }
    for (size_t cell = 0; cell < cells; cell++) {
        const float level = guides[cell * MRF_GUIDE_FLOATS + MRF_GUIDE_LEVEL];
        sums[cell] =
            (sums[cell] + sums[DETAIL * cells + cell] * (1 / (MRF_GIANT_DETAIL * MRF_GIANT_DETAIL))) /
            (level * level);
        const float free = MRF_FREE_DETAIL * guides[cell * MRF_GUIDE_FLOATS + MRF_GUIDE_REAL_LEVEL];
        sums[DETAIL * cells + cell] = MRF_DETAIL_GROWTH * sums[DETAIL * cells + cell] +
                                      (float)(MRF_CELL * MRF_CELL * result->channels) * free * free;
    }
}

/* At the picture's edge, the outermost cells stand in for those beyond. */
static void limit(const mrf_observation *observed, int row, const mrf_bound *bound, float *room) {
    const size_t cells = (size_t)observed->state.width / MRF_CELL,
                 pitch = mrf_channel_pitch(&observed->state);
    const float *above = mrf_row(&bound->sums, mrf_max(row - 1, 0)), *here = mrf_row(&bound->sums, row),
                *below = mrf_row(&bound->sums, mrf_min(row + 1, observed->state.height / MRF_CELL - 1));
    for (size_t i = 0; i < MRF_BOUND_SUMS; i++) {
        float *restrict columns = room + i * pitch;
        for (size_t cell = 0; cell < cells; cell++)
            columns[cell + 1] = above[i * cells + cell] + here[i * cells + cell] + below[i * cells + cell];
        columns[0] = columns[1];
        columns[cells + 1] = columns[cells];
    }
    const float most =
        MRF_MOST_CHANGE * MRF_MOST_CHANGE * (float)(9 * MRF_CELL * MRF_CELL * observed->state.channels);
    for (size_t cell = 0; cell < cells; cell += MRF_LANES) {
        mrf_vector sums[MRF_BOUND_SUMS];
        for (size_t i = 0; i < MRF_BOUND_SUMS; i++) {
            const float *columns = room + i * pitch + cell;
            sums[i] = mrf_load(columns) + mrf_load(columns + 1) + mrf_load(columns + 2);
        }
        const mrf_vector added = sums[ADDED] + 1e-30F, middle = -sums[CROSS] / added;
        const mrf_vector by_detail = middle + mrf_vector_sqrt(middle * middle + sums[DETAIL] / added);
        const mrf_vector allowed = most / (sums[CHANGE] + 1e-30F);
        const mrf_vector by_level = allowed * mrf_vector_min(allowed * (1 / MRF_FAILED_SHARE), mrf_splat(1));
        const mrf_vector share = mrf_vector_min(mrf_vector_min(by_detail, by_level), mrf_splat(1));
        /* NaN fails both comparisons. */
        mrf_store(room + cell, mrf_select((by_detail > 0) & (by_level > 0), share, mrf_splat(0)));
    }
    memcpy(mrf_row(&bound->shares, row), room, cells * sizeof(float));
}

MRF_INLINE float least(float a, float b) {
    return a < b ? a : b;
}

static void spread(const mrf_observation *observed, int y, const mrf_bound *bound, float *restrict shares) {
    const int row = y / MRF_CELL, cells = observed->state.width / MRF_CELL;
    const float *above = mrf_row(&bound->shares, mrf_max(row - 1, 0)), *here = mrf_row(&bound->shares, row),
                *below = mrf_row(&bound->shares, mrf_min(row + 1, observed->state.height / MRF_CELL - 1));
    const float down = ((float)(y % MRF_CELL) + 0.5F) / MRF_CELL;
    float top = least(above[0], here[0]), bottom = least(here[0], below[0]),
          left = top + down * (bottom - top);
    for (int cell = 0; cell < cells; cell++) {
        const int next = mrf_min(cell + 1, cells - 1);
        const float next_top = least(above[next], here[next]), next_bottom = least(here[next], below[next]);
        const float right = least(top, next_top) + down * (least(bottom, next_bottom) - least(top, next_top));
        for (int x = 0; x < MRF_CELL; x++)
            shares[cell * MRF_CELL + x] = left + ((float)x + 0.5F) / MRF_CELL * (right - left);
        top = next_top;
        bottom = next_bottom;
        left = right;
    }
}

const mrf_bound_kernels MRF_KERNELS(mrf_bound_kernels) = {measure, limit, spread};
