#include "tests/unit/prior_fixtures.h"

#include "core/base/random.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

static mrf_potential random_potential(mrf_potential_kind kind, mrf_random *random) {
    const float alpha = mrf_random_uniform(random, 0.2F, 0.6F),
                beta = mrf_random_uniform(random, 0.05F, 0.2F);
    if (kind == MRF_GSM)
        return (mrf_potential){kind, .scale_count = 4, .precisions = {1e-4F, 2e-3F, beta / 5, 1},
                               .proportions = {0.25F, 0.25F, 0.5F, 0}};
    return (mrf_potential){
        .kind = kind, .alpha = alpha, .beta = beta, .exponent = kind == MRF_LAPLACIAN ? 0.7F : 0};
}

mrf_prior *test_random_prior(mrf_potential_kind kind, int expert_count, int side, uint64_t seed) {
    mrf_random random = mrf_random_stream(seed, 0);
    mrf_prior *prior = mrf_prior_new(expert_count, &(mrf_error){0});
    CHECK(prior);
    for (int i = 0; i < expert_count; i++) {
        mrf_expert *expert = &prior->experts[i];
        expert->width = i % 2 ? 1 + mrf_random_below(&random, side) : side;
        expert->height = i % 2 ? side : 1 + mrf_random_below(&random, side);
        const int taps = expert->width * expert->height;
        for (int t = 0; t < taps; t++) {
            const float tap = mrf_random_normal(&random) / sqrtf(2.0F * (float)taps);
            expert->taps[t] += tap;
            expert->taps[(t + 1) % taps] -= tap;
        }
        expert->potential = random_potential(kind, &random);
    }
    return prior;
}

float *test_noisy_scene(int width, int height, int channels, float sigma) {
    mrf_random random = mrf_random_stream(7, 0);
    float *pixels = malloc(sizeof(float) * width * height * channels), *next = pixels;
    CHECK(pixels);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int c = 0; c < channels; c++) {
                const bool is_bright = ((x + y / 2) / 23 + y / 17) % 2;
                const float ripple = 8 * sinf(0.4F * (float)x) + 30 * sinf(0.05F * (float)(y + 20 * c));
                *next++ = (is_bright ? 170.0F : 70.0F) + ripple + sigma * mrf_random_normal(&random);
            }
    return pixels;
}
