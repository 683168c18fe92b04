/* What the survey is shown of each block of 16×16 pixels: plain statistics, with no judgement in them. All
 * are in units of the picture's span, and most are logarithms relative to the block's own contrast. */
#ifndef MRF_NOISE_BLOCKS_H
#define MRF_NOISE_BLOCKS_H

#include "core/noise/noise.h"
#include "core/noise/tones.h"
#include "core/simd/isa.h"

#define MRF_BLOCK 16
#define MRF_CELL 4 /* the side of the cells in which the level follows the brightness */
#define MRF_STATISTICS 64
#define MRF_LEAST_POWER 1e-11F /* of the span's square: about what floats resolve */

/* What later steps need of a block, beside its statistics. */
typedef struct {
    float log_deviation;  /* of all its detail, scene and noise alike */
    float mean, contrast; /* the mean of its cells' means, and their spread */
    float flat_share;     /* of samples whose neighbours are all but equal */
    float low_share;      /* of samples on the low pile */
    float by_channel[3];  /* each one's share of the finest detail's power */
    float gap_share;      /* of pixels that are missing */
} mrf_block;

/* For each channel and row of a block, a bit for each sample. */
typedef struct {
    uint16_t rows[3][MRF_BLOCK];
} mrf_block_marks;

typedef struct {
    /* Fills one row of blocks. The picture continues by reflection. Each suspect is a sample that stands out
     * from its eight neighbours. */
    void (*describe)(const mrf_source *source, const mrf_tones *tones, int row, mrf_block *blocks,
                     float *statistics, mrf_block_marks *suspects);
    /* For one row of blocks, MRF_BLOCK_POWERS each: every axis's band powers, in the source's units. */
    void (*powers)(const mrf_source *source, int row, float *powers);
} mrf_block_kernels;

#define MRF_BLOCK_POWERS (3 * MRF_NOISE_BANDS)

MRF_DECLARE_KERNELS(mrf_block_kernels)

#endif
