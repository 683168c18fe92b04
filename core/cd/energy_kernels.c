#include "core/cd/energy_kernels.h"

#include "core/sample/mixture_lanes.h"

#include <stddef.h>

enum { MAX_TAPS = MRF_MAX_FILTER_SIDE * MRF_MAX_FILTER_SIDE };

typedef struct {
    int tap_count, offsets[MAX_TAPS];
    mrf_vector energy, by_height[MRF_MAX_SCALES], by_tap[MAX_TAPS];
} running_sums;

/* With pⱼ as term j's share of the sum, ∂ρ/∂log cⱼ = −pⱼ and ∂ρ/∂r = r · Σ pⱼ sⱼ. `counts` is 1 in the lanes
 * that hold a clique, else 0. */
MRF_INLINE void add_cliques(const mrf_expert *expert, const mrf_mixture *mixture, const float *cliques,
                            mrf_vector counts, running_sums *sums) {
    mrf_vector response = {0};
    for (int tap = 0; tap < sums->tap_count; tap++)
        response += expert->taps[tap] * mrf_load(cliques + sums->offsets[tap]);
    const mrf_vector square = response * response;
    mrf_vector terms[MRF_MAX_SCALES], total = terms[0] = mrf_splat(1);
    for (int j = 1; j < mixture->count; j++)
        total += terms[j] = mixture_term(mixture, j, square);
    const mrf_vector share = counts / total;
    mrf_vector weight = {0};
    for (int j = 0; j < mixture->count; j++) {
        const mrf_vector probability = terms[j] * share;
        sums->by_height[j] -= probability;
        weight += probability * mixture->precisions[j];
    }
    for (int tap = 0; tap < sums->tap_count; tap++)
        sums->by_tap[tap] += weight * response * mrf_load(cliques + sums->offsets[tap]);
    sums->energy += counts * (0.5F * mixture->precisions[0] * square - mrf_vector_log(total));
}

static void differentiate(const mrf_expert *expert, const mrf_mixture *mixture, const float *plane, int side,
                          mrf_energy_gradient *gradient) {
    running_sums sums = {.tap_count = expert->width * expert->height};
    for (int tap = 0; tap < sums.tap_count; tap++)
        sums.offsets[tap] = tap / expert->width * side + tap % expert->width;
    mrf_vector lanes = {0};
    for (int lane = 0; lane < MRF_LANES; lane++)
        lanes[lane] = (float)lane;
    const int cliques = side - expert->width + 1;
    for (int y = 0; y + expert->height <= side; y++) {
        for (int x = 0; x < cliques; x += MRF_LANES) {
            const mrf_vector counts = mrf_select(lanes < (float)(cliques - x), mrf_splat(1), mrf_splat(0));
            add_cliques(expert, mixture, plane + (ptrdiff_t)y * side + x, counts, &sums);
        }
    }
    gradient->energy = mrf_sum_lanes(sums.energy);
    for (int j = 0; j < MRF_MAX_SCALES; j++)
        gradient->by_height[j] = mrf_sum_lanes(sums.by_height[j]);
    for (int tap = 0; tap < sums.tap_count; tap++)
        gradient->by_tap[tap] = mrf_sum_lanes(sums.by_tap[tap]);
}

const mrf_energy_kernels MRF_KERNELS(mrf_energy_kernels) = {differentiate};
