#ifndef MRF_NOISE_BLOCKS_KERNELS_H
#define MRF_NOISE_BLOCKS_KERNELS_H

#include "core/noise/blocks.h"

#define MRF_BATCH_BLOCKS 16
#define MRF_BLOCK_AREA (MRF_NOISE_BLOCK * MRF_NOISE_BLOCK)

/* Blocks side by side, so that each vector lane transforms its own. */
typedef struct {
    float samples[3][MRF_BLOCK_AREA][MRF_BATCH_BLOCKS];
} mrf_block_batch;

typedef struct {
    /* Overwrites the batch. `by_band` lists the coefficients but the mean, band after band. */
    void (*describe)(mrf_block_batch *batch, int channels, const uint8_t *by_band, mrf_block *blocks);
} mrf_block_kernels;

MRF_DECLARE_KERNELS(mrf_block_kernels)

#endif
