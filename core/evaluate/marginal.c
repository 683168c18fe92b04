#include "core/evaluate/marginal.h"

#include "core/base/numbers.h"

#include <math.h>

static void add_responses(mrf_marginal *marginal, const mrf_expert *expert, double gain, mrf_region region) {
    for (int y = 0; y + expert->height <= region.height; y++) {
        const float *row = region.pixels + (ptrdiff_t)y * region.stride;
        for (int x = 0; x + expert->width <= region.width; x++) {
            const float response = (float)(gain * mrf_expert_response(expert, row + x, region.stride));
            const long bin = lrintf(mrf_clamp(response, -MRF_MARGINAL_REACH, MRF_MARGINAL_REACH));
            marginal->counts[bin + MRF_MARGINAL_REACH]++;
            marginal->total++;
        }
    }
}

void mrf_marginal_add_responses(mrf_marginal *marginal, const mrf_expert *expert, mrf_region region) {
    double squares = 0;
    for (int i = 0; i < expert->width * expert->height; i++)
        squares += (double)expert->taps[i] * expert->taps[i];
    add_responses(marginal, expert, squares > 0 ? sqrt(2 / squares) : 0, region);
}

void mrf_marginal_add_differences(mrf_marginal *marginal, mrf_region region) {
    static const mrf_expert across = {.width = 2, .height = 1, .taps = {-1, 1}};
    static const mrf_expert down = {.width = 1, .height = 2, .taps = {-1, 1}};
    add_responses(marginal, &across, 1, region);
    add_responses(marginal, &down, 1, region);
}

double mrf_marginal_probability(const mrf_marginal *marginal, int bin) {
    return (marginal->counts[bin] + 0.5) / (marginal->total + 0.5 * MRF_MARGINAL_BINS);
}

double mrf_marginal_divergence(const mrf_marginal *truth, const mrf_marginal *other) {
    double divergence = 0;
    for (int bin = 0; bin < MRF_MARGINAL_BINS; bin++) {
        const double probability = mrf_marginal_probability(truth, bin);
        divergence += probability * log(probability / mrf_marginal_probability(other, bin));
    }
    return divergence;
}
