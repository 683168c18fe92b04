/* Scales back a cascade's change c wherever it would do harm, whatever the weights and the picture. Over the
 * 12×12 pixels around each cell, the share t that is kept obeys two limits, where L is the Laplacian:
 *
 *     t · mean((c² + (L y / MRF_GIANT_DETAIL)²) / level²) ≤ MRF_MOST_CHANGE²
 *     ‖L (y + t c)‖² ≤ (1 + MRF_DETAIL_GROWTH) ‖L y‖² + ‖MRF_FREE_DETAIL · real level‖²
 *
 * By the first, no more goes than the noise that was found. A change far beyond that is a failure, and fades
 * away, as does any change beside an edge hundreds of levels high: under MRF_FAILED_SHARE, t falls with the
 * square. By the second, no pattern is added; its last term lets the light of a lone photon spread over a
 * ground that was black.
 *
 * Each corner takes the least share of its four cells, and pixels interpolate between the corners, so none
 * gets more than its own cell allows. */
#ifndef MRF_CASCADE_BOUND_H
#define MRF_CASCADE_BOUND_H

#include "core/cascade/state.h"

#define MRF_MOST_CHANGE 2.0F
#define MRF_FAILED_SHARE 0.6F
#define MRF_GIANT_DETAIL 60.0F
#define MRF_FREE_DETAIL 0.1F
#define MRF_DETAIL_GROWTH 0.1F

/* A row of cells in each. */
typedef struct {
    mrf_rows sums, shares;
} mrf_bound;

enum { MRF_BOUND_SUMS = 4 };

static inline mrf_bound mrf_bound_take(mrf_arena *arena, const mrf_observation *observed) {
    const size_t cells = (size_t)observed->state.width / MRF_CELL;
    const mrf_rows sums = mrf_rows_take(arena, cells * MRF_BOUND_SUMS, observed->guides.count, 0);
    return (mrf_bound){sums, mrf_rows_take(arena, cells, observed->guides.count, 0)};
}

/* Each step needs the rows of the one before that lie above, at and below its own. `room` holds
 * mrf_transfer_floats. */
typedef struct {
    void (*measure)(const mrf_state *result, const mrf_observation *observed, int row, const mrf_bound *bound,
                    float *room);
    void (*limit)(const mrf_observation *observed, int row, const mrf_bound *bound, float *room);
    /* The share for each pixel of row y. `shares` holds a channel's pitch. */
    void (*spread)(const mrf_observation *observed, int y, const mrf_bound *bound, float *shares);
} mrf_bound_kernels;

MRF_DECLARE_KERNELS(mrf_bound_kernels)

#endif
