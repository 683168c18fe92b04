/* The spectrum Σ wᵢ(0)·|Fᵢ(ω)|² is the cosine transform of the filters' summed autocorrelations. It is a
 * trigonometric polynomial of degree n in each direction, so its peak is at most 1/cos²(πn/N) times its
 * highest value on an N × N grid. */
#include "core/base/numbers.h"
#include "core/map/bank.h"

#include <complex.h>
#include <math.h>

#define MAX_REACH (MRF_MAX_FILTER_SIDE - 1)
#define POINTS_PER_DEGREE 16

/* By shift down and across. A shift and its opposite share an entry. */
typedef double autocorrelation[MAX_REACH + 1][2 * MAX_REACH + 1];

static void add_autocorrelation(const mrf_expert *expert, autocorrelation sums) {
    const double weight = mrf_potential_weight(&expert->potential, 0);
    const int width = expert->width, taps = width * expert->height;
    for (int a = 0; a < taps; a++)
        for (int b = a; b < taps; b++)
            sums[b / width - a / width][MAX_REACH + b % width - a % width] +=
                (a == b ? 1 : 2) * weight * expert->taps[a] * expert->taps[b];
}

mrf_stiffness mrf_prior_stiffness(const mrf_prior *prior) {
    autocorrelation sums = {0};
    for (int i = 0; i < prior->expert_count; i++)
        add_autocorrelation(&prior->experts[i], sums);
    const int reach = mrf_prior_reach(prior), points = POINTS_PER_DEGREE * mrf_max(reach, 1);
    double complex turns[POINTS_PER_DEGREE * MAX_REACH];
    for (int k = 0; k < points; k++)
        turns[k] = cexp(2 * M_PI * I * k / points);

    mrf_stiffness peak = {.margin = pow(cos(M_PI / POINTS_PER_DEGREE), -2)};
    for (int kx = 0; kx <= points / 2; kx++) {
        double complex rows[MAX_REACH + 1] = {0};
        for (int down = 0; down <= reach; down++)
            for (int across = -reach; across <= reach; across++)
                rows[down] += sums[down][MAX_REACH + across] * turns[kx * (across + points) % points];
        for (int ky = 0; ky < points; ky++) {
            double value = 0;
            for (int down = 0; down <= reach; down++)
                value += creal(rows[down] * turns[ky * down % points]);
            if (peak.margin * value > peak.bound)
                peak = (mrf_stiffness){peak.margin * value, peak.margin, 2 * M_PI * kx / points,
                                       2 * M_PI * ky / points};
        }
    }
    return peak;
}
