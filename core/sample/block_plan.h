/* The structure that all blocks of a prior share.
 *
 * A block is MRF_BLOCK_WIDTH pixels wide, and lies in a window that is larger by the filters' reach on every
 * side. Blocks are that reach apart, so no clique touches two. The cliques whose top left pixel lies in the
 * window's first `cell_width` × `cell_height` are the block's own.
 *
 * With pixels in row order, the block's part of A = D + Σ Fᵀ diag(w) F is a band matrix. Its entries, the
 * responses and the gradient are all sums of a few coefficients times shifted planes: lists of terms. */
#ifndef MRF_SAMPLE_BLOCK_PLAN_H
#define MRF_SAMPLE_BLOCK_PLAN_H

#include "core/sample/mixture.h"

#include <stddef.h>

#define MRF_BLOCK_WIDTH 8

typedef struct {
    int offset;
    float coefficient;
} mrf_term;

typedef struct {
    const mrf_term *terms;
    int count;
} mrf_term_list;

typedef struct {
    int width, height;
    mrf_term_list taps; /* over the window */
    mrf_mixture mixture;
} mrf_block_expert;

/* The entry of A between a pixel and the one (dx, dy) further on, over the experts' planes of weights. */
typedef struct {
    int dx, dy;
    mrf_term_list products;
} mrf_coupling;

typedef struct {
    int reach, block_height;
    int cell_width, cell_height;
    int stride;     /* of every plane: room for the window, and for a cell in whole groups */
    int plane_size; /* of one expert's weights */
    int bandwidth;
    int expert_count, coupling_count;
    mrf_block_expert *experts;
    mrf_coupling *couplings;
    mrf_term *terms;
} mrf_block_plan;

/* A plan with room for any prior of these shapes, released by mrf_free. */
mrf_block_plan *mrf_block_plan_new(const mrf_prior *prior, float gain, mrf_error *error);

/* Takes on new taps and potentials. */
void mrf_block_plan_update(mrf_block_plan *plan, const mrf_prior *prior, float gain);

/* The sizes of the prior's plan, with no lists, and an upper bound on the bandwidth. */
mrf_block_plan mrf_block_plan_outline(const mrf_prior *prior);

size_t mrf_block_plan_bytes(const mrf_prior *prior);

#endif
