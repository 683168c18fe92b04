#include "core/prior/prior.h"

#include "core/base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN_STEPS 30
#define GAP_FILLING_SIGMA 15
#define EDGE_CONTRAST 10
#define WIDENING 0.8F
#define MOST_WIDENINGS 25

static size_t prior_bytes(int expert_count) {
    return sizeof(mrf_prior) + (size_t)expert_count * sizeof(mrf_expert);
}

mrf_prior *mrf_prior_new(int expert_count, mrf_error *error) {
    mrf_prior *prior = calloc(1, prior_bytes(expert_count));
    if (prior)
        prior->expert_count = expert_count;
    else
        (void)mrf_out_of_memory(error);
    return prior;
}

mrf_prior *mrf_prior_copy(const mrf_prior *prior, mrf_error *error) {
    mrf_prior *copy = mrf_prior_new(prior->expert_count, error);
    if (copy)
        memcpy(copy, prior, prior_bytes(prior->expert_count));
    return copy;
}

int mrf_prior_reach(const mrf_prior *prior) {
    int side = 1;
    for (int i = 0; i < prior->expert_count; i++)
        side = mrf_max(side, mrf_max(prior->experts[i].width, prior->experts[i].height));
    return side - 1;
}

int mrf_prior_taps(const mrf_prior *prior) {
    int taps = 0;
    for (int i = 0; i < prior->expert_count; i++)
        taps += prior->experts[i].width * prior->experts[i].height;
    return taps;
}

mrf_tuning mrf_prior_tuning(const mrf_prior *prior, float sigma) {
    if (prior->tuning_count == 0)
        return (mrf_tuning){.sigma = sigma, .gain = 1, .lambda = 1, .steps = PLAIN_STEPS};
    const float level = sigma > 0 ? sigma : GAP_FILLING_SIGMA;
    int next = 0;
    while (next < prior->tuning_count - 1 && prior->tunings[next].sigma < level)
        next++;
    const mrf_tuning *low = &prior->tunings[mrf_max(next - 1, 0)], *high = &prior->tunings[next];
    const float share = next ? mrf_clamp(logf(level / low->sigma) / logf(high->sigma / low->sigma), 0, 1) : 0;
    const mrf_tuning *nearer = share < 0.5F ? low : high;
    return (mrf_tuning){
        .sigma = sigma,
        .gain = low->gain * powf(high->gain / low->gain, share),
        .lambda = low->lambda * powf(high->lambda / low->lambda, share),
        .blur = low->blur + share * (high->blur - low->blur),
        .steps = low->steps + (int)lroundf(share * (float)(high->steps - low->steps)),
        .iterations = nearer->iterations,
    };
}

/* The experts' mean weight at a response of `contrast` times their length, against that at none. */
static double weight_kept(const mrf_prior *prior, double contrast) {
    double sum = 0;
    for (const mrf_expert *expert = prior->experts; expert < prior->experts + prior->expert_count; expert++)
        sum += mrf_potential_weight(&expert->potential, contrast * sqrt(mrf_expert_power(expert))) /
               mrf_potential_weight(&expert->potential, 0);
    return sum / prior->expert_count;
}

mrf_tuning mrf_prior_gap_tuning(const mrf_prior *prior) {
    mrf_tuning tuning = mrf_prior_tuning(prior, 0);
    if (prior->tuning_count == 0)
        return tuning;
    for (int i = 0; i < MOST_WIDENINGS && weight_kept(prior, EDGE_CONTRAST * tuning.gain) < 0.5; i++)
        tuning.gain *= WIDENING;
    const int effort =
        mrf_min(mrf_max(mrf_prior_reach(prior), 2), 4); /* larger filters converge more slowly */
    tuning.steps = 2 * effort;
    tuning.blur = 0;
    tuning.iterations = 6 * effort;
    return tuning;
}

double mrf_expert_power(const mrf_expert *expert) {
    double power = 0;
    for (int t = 0; t < expert->width * expert->height; t++)
        power += (double)expert->taps[t] * expert->taps[t];
    return power;
}

double mrf_expert_response(const mrf_expert *expert, const float *clique, int stride) {
    double response = 0;
    for (int v = 0; v < expert->height; v++)
        for (int u = 0; u < expert->width; u++)
            response += (double)expert->taps[v * expert->width + u] * clique[(ptrdiff_t)v * stride + u];
    return response;
}

double mrf_prior_energy(const mrf_prior *prior, float gain, const float *plane, int width, int height) {
    double energy = 0;
    for (const mrf_expert *expert = prior->experts; expert < prior->experts + prior->expert_count; expert++)
        for (int y = 0; y + expert->height <= height; y++)
            for (int x = 0; x + expert->width <= width; x++) {
                const double response = mrf_expert_response(expert, plane + (ptrdiff_t)y * width + x, width);
                energy += mrf_potential_energy(&expert->potential, gain * response);
            }
    return energy;
}
