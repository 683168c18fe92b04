/* One Gibbs step in many blocks at once, a block to a vector lane. */
#ifndef MRF_SAMPLE_BLOCK_KERNELS_H
#define MRF_SAMPLE_BLOCK_KERNELS_H

#include "core/base/random.h"
#include "core/sample/block_plan.h"
#include "core/sample/chain.h"
#include "core/simd/isa.h"

#define MRF_MAX_BLOCK_LANES 16

typedef struct {
    const mrf_chain *chain;
    int x, y; /* the window's top left pixel, which may lie outside the field */
    uint64_t seed;
    float energy; /* set by the step: that of the block's own cliques */
} mrf_block;

typedef struct {
    int lanes;
    size_t (*scratch_bytes)(const mrf_block_plan *plan);
    /* Draws the weights given the pixels, then the pixels given the weights, in up to `lanes` blocks. */
    void (*draw_blocks)(const mrf_block_plan *plan, const mrf_field *field, mrf_block *blocks, int count,
                        void *scratch);
    /* Replaces each response by a weight drawn given it, and returns their energy plus a constant. */
    double (*draw_weights)(const mrf_mixture *mixture, mrf_random *random, float *responses, int count);
} mrf_gibbs_kernels;

MRF_DECLARE_KERNELS(mrf_gibbs_kernels)

#endif
