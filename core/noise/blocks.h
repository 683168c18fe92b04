/* The statistics of 8×8 blocks that the measurement works from. Blocks are read four at a time, as patches of
 * 16×16, on a lattice whose odd step meets every phase of a JPEG's grid. */
#ifndef MRF_NOISE_BLOCKS_H
#define MRF_NOISE_BLOCKS_H

#include "core/noise/measure.h"

#define MRF_PATCH_BLOCKS 4
#define MRF_BAND_ROOM 8 /* MRF_NOISE_BANDS, padded with zeros for vector code */

/* The pairs of channels: each with itself, then these. */
enum { MRF_RED_GREEN = 3, MRF_RED_BLUE, MRF_GREEN_BLUE, MRF_CHANNEL_PAIRS };

typedef struct {
    /* The mean product of two channels' DCT coefficients in each band. */
    float products[MRF_CHANNEL_PAIRS][MRF_BAND_ROOM];
    float mean[3];
    /* The squared steps along its quietest row and column, as a share of the mean over all rows or columns.
     */
    float quietest[2];
} mrf_block;

typedef struct {
    int channels;
    mrf_block *blocks; /* owned; each patch's are adjacent */
    size_t count;
    bool is_folded; /* the picture was too thin for a block, so only the finest bands mean anything */
} mrf_block_set;

/* Leaves out what cannot tell of noise: patches with missing pixels, flat borders, text and drawings.
 * The set is empty if that is nearly everything. */
bool mrf_sample_blocks(const mrf_noisy_page *pages, int page_count, const mrf_context *context,
                       mrf_block_set *set, mrf_error *error);

/* The number of coefficients in each band. */
static const float mrf_band_sizes[MRF_BAND_ROOM] = {3, 5, 10, 14, 19, 12};

#endif
