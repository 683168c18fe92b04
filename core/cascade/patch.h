/* Moves between a state and the rows of a matrix, one for each cell of a stage. */
#ifndef MRF_CASCADE_PATCH_H
#define MRF_CASCADE_PATCH_H

#include "core/cascade/state.h"

/* Cells `first` to `end` − 1 in one row of cells. */
typedef struct {
    int stride, row, first, end;
    int hidden; /* planes that follow the patch in a cell's row: all, or none */
} mrf_cell_run;

/* Each quarter of a patch covers one slot. Slot (i, j) is the square of stride × stride pixels centred on
 * the top left corner of cell (i, j), so there is one more slot than cells each way. A tile owns the pixels
 * of its slots, and the hidden planes of the cells with the same numbers. */
typedef struct {
    int top, bottom, left, right; /* the ends are excluded */
} mrf_tile;

typedef struct {
    /* With `centres`, each channel's patch is taken relative to one of its middle pixels. Filters of zero
     * mean do not notice, and rounding then spares the detail. */
    void (*gather)(const mrf_state *state, mrf_cell_run run, bool centres, float *cells);
    /* The transpose of gather, added to the part of `to` that the tile owns. The hidden planes are set to
     * the sum with those of `from`, or to the addend alone if that is NULL. */
    void (*scatter)(const float *cells, mrf_cell_run run, mrf_tile tile, const mrf_state *from,
                    const mrf_state *to);
    /* to = from + λ (noisy − from), on the pixels of the tile's slots in one row, and on the margin beside
     * them. */
    void (*pull)(const mrf_state *from, const mrf_state *noisy, float lambda, int stride, int slot_row,
                 mrf_tile tile, const mrf_state *to);
} mrf_patch_kernels;

MRF_DECLARE_KERNELS(mrf_patch_kernels)

#endif
