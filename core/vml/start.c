#include "core/vml/start.h"

#include "core/base/random.h"

#include <math.h>

#define FIRST_SHARPNESS 2.0F /* β times the deviation of a filter's response to the noise */
#define FIRST_TOTAL_ALPHA 2
#define DISTURBANCE 0.2F

static void finish(mrf_prior *prior) {
    for (mrf_expert *expert = prior->experts; expert < prior->experts + prior->expert_count; expert++) {
        const float length = (float)sqrt(mrf_expert_power(expert));
        expert->potential = (mrf_potential){.kind = MRF_LORENTZIAN,
                                            .alpha = FIRST_TOTAL_ALPHA / (float)prior->expert_count,
                                            .beta = FIRST_SHARPNESS / (MRF_REFERENCE_SIGMA * length)};
    }
    const float ends[] = {1, 100};
    for (; prior->tuning_count < 2; prior->tuning_count++) {
        const float sigma = ends[prior->tuning_count];
        prior->tunings[prior->tuning_count] = (mrf_tuning){
            .sigma = sigma, .gain = MRF_REFERENCE_SIGMA / sigma, .lambda = 1, .blur = 0.5F, .steps = 1};
    }
}

mrf_prior *mrf_derivative_prior(mrf_error *error) {
    static const float differences[4][4] = {{1}, {1, -1}, {1, -2, 1}, {1, -3, 3, -1}};
    mrf_prior *prior = mrf_prior_new(9, error);
    if (!prior)
        return NULL;
    mrf_expert *expert = prior->experts;
    for (int order = 1; order <= 3; order++)
        for (int down = 0; down <= order; down++, expert++) {
            expert->width = order - down + 1;
            expert->height = down + 1;
            for (int t = 0; t < expert->width * expert->height; t++)
                expert->taps[t] =
                    differences[down][t / expert->width] * differences[order - down][t % expert->width];
        }
    finish(prior);
    return prior;
}

static double cosine(int side, int frequency, int position) {
    return sqrt((frequency ? 2.0 : 1.0) / side) * cos(M_PI * frequency * (position + 0.5) / side);
}

float mrf_basis_tap(int side, int index, int tap) {
    return (float)(cosine(side, (index + 1) % side, tap % side) *
                   cosine(side, (index + 1) / side, tap / side));
}

mrf_prior *mrf_basis_prior(int expert_count, int side, uint64_t seed, mrf_error *error) {
    mrf_prior *prior = mrf_prior_new(expert_count, error);
    if (!prior)
        return NULL;
    mrf_random random = mrf_random_stream(seed, UINT64_MAX);
    const int basis_size = side * side - 1;
    for (int i = 0; i < expert_count; i++) {
        mrf_expert *expert = &prior->experts[i];
        expert->width = expert->height = side;
        const int own = expert_count < basis_size ? i * basis_size / expert_count : i;
        for (int b = 0; b < basis_size; b++) {
            const float spread = (own < basis_size ? DISTURBANCE : 1) / (float)side;
            const float coefficient = (float)(b == own) + spread * mrf_random_normal(&random);
            for (int t = 0; t < side * side; t++)
                expert->taps[t] += coefficient * mrf_basis_tap(side, b, t);
        }
    }
    finish(prior);
    return prior;
}
