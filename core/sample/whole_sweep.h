/* The exact Gibbs sampler: each sweep draws the whole plane at once, through a sparse factorisation. */
#ifndef MRF_SAMPLE_WHOLE_SWEEP_H
#define MRF_SAMPLE_WHOLE_SWEEP_H

#include "core/base/context.h"
#include "core/base/random.h"
#include "core/cholesky/cholesky.h"
#include "core/sample/chain.h"
#include "core/sample/mixture.h"

typedef struct {
    const mrf_prior *prior;
    const mrf_field *field;
    mrf_random random;

    mrf_cholesky *system;
    mrf_mixture *mixtures;
    float *weights, *push, *mean, *normals;
} mrf_whole_sampler;

/* Allocates the rest of a sampler whose first three members are set. Free it also after a failure. */
bool mrf_whole_sampler_start(mrf_whole_sampler *sampler, float gain, mrf_structure_cache *structures,
                             mrf_error *error);

/* Accepts a zeroed sampler. */
void mrf_whole_sampler_free(mrf_whole_sampler *sampler);

size_t mrf_whole_sampler_bytes(const mrf_prior *prior, int width, int height);

/* Advances one chain, on the calling thread. */
bool mrf_whole_sweep(mrf_whole_sampler *sampler, mrf_chain *chain, const mrf_context *context,
                     mrf_error *error);

#endif
