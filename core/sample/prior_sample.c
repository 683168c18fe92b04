#include "core/sample/prior_sample.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/sample/block_sweep.h"
#include "core/sample/whole_sweep.h"

#include <math.h>

enum { ROUNDS = 3, SWEEPS_IN_ROUND = 60, SWEEPS_WITHIN = 300, MARGIN = 6, LONGEST_WHOLE_REACH = 6 };

/* The paper's ε makes the density proper. A rim of pixels lies in too few cliques, and is held closer. */
#define INNER_PRECISION 1e-6F
#define RIM_PRECISION 4e-4F
#define START_DEVIATION 10

static float usual_gain(const mrf_prior *prior) {
    return mrf_prior_tuning(prior, 0).gain;
}

static bool sweep_blocks(mrf_block_sampler *sampler, int count, const mrf_context *context,
                         mrf_error *error) {
    for (int sweep = 1; sweep <= count; sweep++) {
        if (!mrf_block_sweep(sampler, context, error))
            return false;
        mrf_progress(context, (double)sweep / count);
    }
    return true;
}

/* Block sweeps settle the weights cheaply, and a draw of the whole plane renews the coarse shapes. With large
 * filters, its factor would take gigabytes. */
static bool draws_whole(const mrf_prior *prior) {
    return mrf_prior_reach(prior) <= LONGEST_WHOLE_REACH;
}

static int padded(const mrf_prior *prior, int size) {
    return size + 2 * (mrf_prior_reach(prior) + MARGIN);
}

size_t mrf_sample_prior_within_bytes(const mrf_prior *prior, size_t pixels, int threads) {
    return 2 * sizeof(float) * pixels + mrf_block_plan_bytes(prior) +
           (size_t)threads * mrf_block_sweep_scratch_bytes(prior);
}

size_t mrf_sample_prior_bytes(const mrf_prior *prior, int width, int height, int threads) {
    width = padded(prior, width);
    height = padded(prior, height);
    const size_t pixels = (size_t)width * (size_t)height;
    return sizeof(float) * pixels + mrf_sample_prior_within_bytes(prior, pixels, threads) +
           (draws_whole(prior) ? mrf_whole_sampler_bytes(prior, width, height) : 0);
}

static bool run_rounds(mrf_block_sampler *blocks, mrf_whole_sampler *whole, const mrf_context *context,
                       mrf_error *error) {
    for (int round = 0; round < ROUNDS; round++) {
        const mrf_context part = mrf_context_part(context, (double)round / ROUNDS, (round + 1.0) / ROUNDS);
        if (!sweep_blocks(blocks, SWEEPS_IN_ROUND, &part, error) ||
            (whole->system && !mrf_whole_sweep(whole, blocks->chains, &part, error)))
            return false;
    }
    return true;
}

static void write_centred(float *plane, int stride, const mrf_sink *picture) {
    double sum = 0;
    for (int i = 0; i < picture->width * picture->height; i++)
        sum += plane[i / picture->width * stride + i % picture->width];
    const float shift = (float)(127.5 - sum / (picture->width * picture->height));
    for (int y = 0; y < picture->height; y++, plane += stride) {
        for (int x = 0; x < picture->width; x++)
            plane[x] += shift;
        picture->write(picture, 0, y, picture->width, plane);
    }
}

bool mrf_sample_prior(const mrf_prior *prior, uint64_t seed, mrf_structure_cache *structures,
                      const mrf_sink *picture, const mrf_context *context, mrf_error *error) {
    if (mrf_min(picture->width, picture->height) < 1 ||
        mrf_max(picture->width, picture->height) > MRF_MAX_SAMPLE_SIDE)
        return mrf_fail(error, MRF_INVALID, "a prior sample's width and height must be from 1 to %d",
                        MRF_MAX_SAMPLE_SIDE);
    const int width = padded(prior, picture->width), height = padded(prior, picture->height);
    const int pixels = width * height, rim = mrf_prior_reach(prior);
    float *zeros = mrf_allocate_zeroed((size_t)pixels, 3 * sizeof(float));
    if (!zeros)
        return mrf_out_of_memory(error);
    float *precision = zeros + pixels, *state = precision + pixels;
    const mrf_field field = {width, height, zeros, precision};
    mrf_whole_sampler whole = {
        .prior = prior, .field = &field, .random = mrf_random_stream(seed, UINT64_MAX)};
    for (int i = 0; i < pixels; i++) {
        const int x = i % width, y = i / width;
        precision[i] =
            mrf_min(x, y) < rim || x >= width - rim || y >= height - rim ? RIM_PRECISION : INNER_PRECISION;
        state[i] = START_DEVIATION * mrf_random_normal(&whole.random);
    }
    mrf_block_plan *plan = mrf_block_plan_new(prior, usual_gain(prior), error);
    mrf_block_sampler blocks = {plan, &field, &(mrf_chain){.state = state}, 1, .seed = seed};
    const bool is_done =
        plan &&
        (!draws_whole(prior) || mrf_whole_sampler_start(&whole, usual_gain(prior), structures, error)) &&
        run_rounds(&blocks, &whole, context, error);
    if (is_done)
        write_centred(state + (ptrdiff_t)(rim + MARGIN) * (width + 1), width, picture);
    mrf_whole_sampler_free(&whole);
    mrf_free(plan);
    mrf_free(zeros);
    return is_done;
}

bool mrf_sample_prior_within(const mrf_prior *prior, uint64_t seed, float *plane, const uint8_t *missing,
                             int width, int height, const mrf_context *context, mrf_error *error) {
    const size_t pixels = (size_t)width * (size_t)height;
    float *observed = mrf_allocate(pixels, 2 * sizeof(float));
    if (!observed)
        return mrf_out_of_memory(error);
    float *precision = observed + pixels;
    for (size_t i = 0; i < pixels; i++) {
        observed[i] = plane[i];
        precision[i] = missing[i] ? 0 : INFINITY;
    }
    mrf_block_plan *plan = mrf_block_plan_new(prior, usual_gain(prior), error);
    const mrf_field field = {width, height, observed, precision};
    mrf_block_sampler sampler = {plan, &field, &(mrf_chain){.state = plane}, 1, .seed = seed};
    const bool is_done = plan && sweep_blocks(&sampler, SWEEPS_WITHIN, context, error);
    mrf_free(plan);
    mrf_free(observed);
    return is_done;
}
