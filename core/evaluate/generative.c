#include "core/evaluate/generative.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/sample/prior_sample.h"

/* The margin keeps what is counted away from the border's influence. */
enum { COUNTED_SIDE = 30, MARGIN = 8 };

int mrf_generative_patch_side(const mrf_prior *prior) {
    return COUNTED_SIDE + 2 * (MARGIN + mrf_prior_reach(prior));
}

static void count_responses(const mrf_prior *prior, const float *patches, int patch_count, bool is_real,
                            mrf_marginal_pair *marginals) {
    const int side = mrf_generative_patch_side(prior), inset = (side - COUNTED_SIDE) / 2;
    for (int patch = 0; patch < patch_count; patch++) {
        const mrf_region middle = {patches + ((ptrdiff_t)patch * side + inset) * side + inset, COUNTED_SIDE,
                                   COUNTED_SIDE, side};
        mrf_marginal_pair *pair = marginals;
        for (int k = 0; k < prior->expert_count; k++, pair++)
            mrf_marginal_add_responses(is_real ? &pair->real : &pair->other, &prior->experts[k], middle);
        mrf_marginal_add_differences(is_real ? &pair->real : &pair->other, middle);
    }
}

/* The patches form one tall plane, in which the held borders keep them independent. */
bool mrf_compare_samples(const mrf_prior *prior, float *patches, int patch_count, uint64_t seed,
                         const mrf_context *context, mrf_marginal_pair *marginals, mrf_error *error) {
    const int side = mrf_generative_patch_side(prior), border = mrf_prior_reach(prior);
    const size_t pixels = (size_t)patch_count * (size_t)side * (size_t)side;
    uint8_t *interior = mrf_allocate(pixels, 1);
    if (!interior)
        return mrf_out_of_memory(error);
    for (size_t i = 0; i < pixels; i++) {
        const int x = (int)(i % (size_t)side), y = (int)(i / (size_t)side % (size_t)side);
        interior[i] = mrf_min(x, y) >= border && mrf_max(x, y) < side - border;
    }
    count_responses(prior, patches, patch_count, true, marginals);
    const bool is_done =
        mrf_sample_prior_within(prior, seed, patches, interior, side, side * patch_count, context, error);
    if (is_done)
        count_responses(prior, patches, patch_count, false, marginals);
    mrf_free(interior);
    return is_done;
}
