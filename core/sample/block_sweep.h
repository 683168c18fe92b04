/* The default Gibbs sampler. A sweep holds a grid of separating lines, and draws every block between them
 * exactly. The grid moves from sweep to sweep. */
#ifndef MRF_SAMPLE_BLOCK_SWEEP_H
#define MRF_SAMPLE_BLOCK_SWEEP_H

#include "core/base/context.h"
#include "core/sample/block_plan.h"
#include "core/sample/chain.h"

#include <stdint.h>

typedef struct {
    const mrf_block_plan *plan;
    const mrf_field *field;
    mrf_chain *chains;
    int chain_count;
    uint64_t seed;
    int number;          /* of the next sweep, which decides its grid and its random numbers */
    double idle_share;   /* of the cells, which have no free pixel; the first sweep counts them */
    const float *wanted; /* see mrf_block_focus */
} mrf_block_sampler;

/* Advances every chain, on the context's threads. */
bool mrf_block_sweep(mrf_block_sampler *sampler, const mrf_context *context, mrf_error *error);

/* From now on, draws only the blocks that hold a pixel whose value in the plane `wanted` is finite. The
 * chains' energies then mean nothing. Call it again when the plane has changed. */
void mrf_block_focus(mrf_block_sampler *sampler, const float *wanted, mrf_isa isa);

/* A sweep from inside a task, without the energies. */
void mrf_block_sweep_here(mrf_block_sampler *sampler, mrf_isa isa, void *scratch);

/* The scratch memory of one thread, under any instruction set. */
size_t mrf_block_sweep_scratch_bytes(const mrf_prior *prior);

#endif
