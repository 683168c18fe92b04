#include "core/cd/start.h"

#include <math.h>

#define WIDEST_PRECISION 2e-5
#define NARROWEST_PRECISION 6.0
/* No proportion falls more than this many nats under the largest, so that a scale can always recover. */
#define HEIGHT_RANGE 40

mrf_potential mrf_mixture_between(double widest, double narrowest, int scale_count, double tail) {
    mrf_potential mixture = {.kind = MRF_GSM, .scale_count = scale_count};
    float log_heights[MRF_MAX_SCALES] = {0};
    for (int j = 0; j < scale_count; j++) {
        const double precision = widest * pow(narrowest / widest, j / (scale_count - 1.0));
        mixture.precisions[j] = (float)precision;
        log_heights[j] = (float)(tail / 2 * log(precision) - precision);
    }
    mrf_mixture_set_heights(&mixture, log_heights);
    return mixture;
}

mrf_potential mrf_broad_mixture(int scale_count, double tail) {
    return mrf_mixture_between(WIDEST_PRECISION, NARROWEST_PRECISION, scale_count, tail);
}

void mrf_mixture_set_heights(mrf_potential *mixture, const float *log_heights) {
    double logs[MRF_MAX_SCALES], largest = -INFINITY, total = 0;
    for (int j = 0; j < mixture->scale_count; j++) {
        logs[j] = log_heights[j] - log((double)mixture->precisions[j]) / 2;
        largest = fmax(largest, logs[j]);
    }
    for (int j = 0; j < mixture->scale_count; j++) {
        logs[j] = fmax(logs[j] - largest, -HEIGHT_RANGE);
        total += exp(logs[j]);
    }
    for (int j = 0; j < mixture->scale_count; j++)
        mixture->proportions[j] = (float)(exp(logs[j]) / total);
}

void mrf_mixture_get_heights(const mrf_potential *mixture, float *log_heights) {
    for (int j = 0; j < mixture->scale_count; j++)
        log_heights[j] =
            fmaxf(logf(mixture->proportions[j]), -HEIGHT_RANGE) + logf(mixture->precisions[j]) / 2;
}

mrf_prior *mrf_pairwise_prior(const mrf_potential *potential, mrf_error *error) {
    mrf_prior *prior = mrf_prior_new(2, error);
    for (int k = 0; prior && k < 2; k++)
        prior->experts[k] = (mrf_expert){2 - k, 1 + k, {-1, 1}, *potential};
    return prior;
}

bool mrf_prior_is_pairwise(const mrf_prior *prior) {
    return prior->expert_count == 2 && prior->experts[0].width == 2 && prior->experts[1].height == 2 &&
           mrf_prior_taps(prior) == 4;
}

mrf_prior *mrf_random_prior(int side, int expert_count, int scale_count, mrf_random random,
                            mrf_error *error) {
    mrf_prior *prior = mrf_prior_new(expert_count, error);
    for (int k = 0; prior && k < expert_count; k++) {
        mrf_expert *expert = &prior->experts[k];
        expert->width = expert->height = side;
        mrf_random_normals(&random, (size_t)side * (size_t)side, expert->taps);
        /* The experts share each pixel's one degree of freedom. */
        expert->potential = mrf_broad_mixture(scale_count, 2.0 / expert_count);
    }
    return prior;
}
