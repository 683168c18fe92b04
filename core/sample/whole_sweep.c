#include "core/sample/whole_sweep.h"

#include "core/base/memory.h"
#include "core/sample/block_kernels.h"

#include <math.h>

static size_t lay_out(mrf_whole_sampler *sampler, int width, int height, void *base) {
    const size_t pixels = (size_t)width * (size_t)height, experts = (size_t)sampler->prior->expert_count;
    mrf_arena arena = {.base = base};
    sampler->mixtures = mrf_arena_take(&arena, experts, sizeof(mrf_mixture));
    sampler->weights = mrf_arena_take(&arena, experts * pixels, sizeof(float));
    sampler->push = mrf_arena_take(&arena, pixels, sizeof(float));
    sampler->mean = mrf_arena_take(&arena, pixels, sizeof(float));
    sampler->normals = mrf_arena_take(&arena, (size_t)width, sizeof(float));
    return arena.used;
}

size_t mrf_whole_sampler_bytes(const mrf_prior *prior, int width, int height) {
    return lay_out(&(mrf_whole_sampler){.prior = prior}, width, height, NULL) +
           mrf_cholesky_bytes(prior, width, height);
}

bool mrf_whole_sampler_start(mrf_whole_sampler *sampler, float gain, mrf_structure_cache *structures,
                             mrf_error *error) {
    const int width = sampler->field->width, height = sampler->field->height;
    sampler->system = mrf_cholesky_new(structures, sampler->prior, width, height, error);
    if (!sampler->system)
        return false;
    void *memory = mrf_allocate(lay_out(sampler, width, height, NULL), 1);
    if (!memory)
        return mrf_out_of_memory(error);
    (void)lay_out(sampler, width, height, memory);
    for (int k = 0; k < sampler->prior->expert_count; k++)
        sampler->mixtures[k] = mrf_mixture_of(&sampler->prior->experts[k], gain);
    return true;
}

void mrf_whole_sampler_free(mrf_whole_sampler *sampler) {
    mrf_cholesky_free(sampler->system);
    mrf_free(sampler->mixtures);
    *sampler = (mrf_whole_sampler){0};
}

/* Starts the push as √D·n, and returns the data's energy. */
static double perturb_data(mrf_whole_sampler *sampler, const float *state) {
    const mrf_field *field = sampler->field;
    const size_t pixels = (size_t)field->width * (size_t)field->height;
    mrf_random_normals(&sampler->random, pixels, sampler->push);
    double energy = 0;
    for (size_t i = 0; i < pixels; i++) {
        const float precision = isinf(field->precision[i]) ? 0 : field->precision[i];
        const double miss = state[i] - field->observed[i];
        sampler->push[i] *= sqrtf(precision);
        energy += precision * miss * miss / 2;
    }
    return energy;
}

/* Draws expert k's weights, adds Fᵀ(√w·n) to the push, and returns the energy. */
static double perturb_expert(mrf_whole_sampler *sampler, int k, const float *state, mrf_isa isa) {
    const mrf_expert *expert = &sampler->prior->experts[k];
    const int width = sampler->field->width, height = sampler->field->height;
    const int cliques = width - expert->width + 1;
    double energy = 0;
    for (int y = 0; cliques > 0 && y + expert->height <= height; y++) {
        const ptrdiff_t row = (ptrdiff_t)y * width;
        float *weights = sampler->weights + (ptrdiff_t)k * width * height + row, *kicks = sampler->normals;
        for (int x = 0; x < cliques; x++)
            weights[x] = (float)mrf_expert_response(expert, state + row + x, width);
        energy += mrf_gibbs_kernels_for(isa)->draw_weights(&sampler->mixtures[k], &sampler->random, weights,
                                                           cliques);
        mrf_random_normals(&sampler->random, (size_t)cliques, kicks);
        for (int x = 0; x < cliques; x++)
            kicks[x] *= sqrtf(weights[x]);
        for (int tap = 0; tap < expert->width * expert->height; tap++) {
            float *push =
                sampler->push + row + (ptrdiff_t)(tap / expert->width) * width + tap % expert->width;
            for (int x = 0; x < cliques; x++)
                push[x] += expert->taps[tap] * kicks[x];
        }
    }
    return energy;
}

/* Given the weights, the solution of A x = D y + √D·n₀ + Σ Fᵢᵀ √wᵢ·nᵢ has the mean A⁻¹ D y and the
 * covariance A⁻¹. */
bool mrf_whole_sweep(mrf_whole_sampler *sampler, mrf_chain *chain, const mrf_context *context,
                     mrf_error *error) {
    const mrf_field *field = sampler->field;
    if (!mrf_keep_going(context, error))
        return false;
    chain->energy = perturb_data(sampler, chain->state);
    for (int k = 0; k < sampler->prior->expert_count; k++)
        chain->energy += perturb_expert(sampler, k, chain->state, context->isa);
    if (!mrf_cholesky_factorise(sampler->system, field->precision, sampler->weights, error) ||
        !mrf_cholesky_solve(sampler->system, field->observed, sampler->push, chain->state, error))
        return false;
    if (!chain->tallies)
        return true;
    float *mean = sampler->mean;
    if (!mrf_cholesky_solve(sampler->system, field->observed, NULL, mean, error))
        return false;
    for (size_t i = 0; i < (size_t)field->width * (size_t)field->height; i++)
        mrf_tally_add(&chain->tallies[i], mean[i] - field->observed[i], chain->state[i] - mean[i]);
    return true;
}
