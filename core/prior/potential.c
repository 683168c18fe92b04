/* The potentials in double precision: the reference for the vector kernels. */
#include "core/prior/prior.h"

#include <math.h>

typedef struct {
    double log_density, mean_precision;
} mixture_value;

/* The mixture's density at a response, and the mean precision of its scales given that response. */
static mixture_value evaluate_mixture(const mrf_potential *mixture, double response) {
    double logs[MRF_MAX_SCALES], largest = -INFINITY;
    for (int j = 0; j < mixture->scale_count; j++) {
        const double precision = mixture->precisions[j];
        logs[j] =
            log(mixture->proportions[j] * sqrt(precision / (2 * M_PI))) - precision * response * response / 2;
        largest = fmax(largest, logs[j]);
    }
    double density = 0, moment = 0;
    for (int j = 0; j < mixture->scale_count; j++) {
        const double share = exp(logs[j] - largest);
        density += share;
        moment += share * mixture->precisions[j];
    }
    return (mixture_value){largest + log(density), moment / density};
}

double mrf_potential_energy(const mrf_potential *potential, double response) {
    if (potential->kind == MRF_GSM)
        return -evaluate_mixture(potential, response).log_density;
    const double scaled = potential->beta * response, logarithm = log1p(scaled * scaled);
    if (potential->kind == MRF_LORENTZIAN)
        return potential->alpha * logarithm;
    return potential->alpha * expm1(logarithm * potential->exponent / 2);
}

double mrf_potential_weight(const mrf_potential *potential, double response) {
    if (potential->kind == MRF_GSM)
        return evaluate_mixture(potential, response).mean_precision;
    const double beta_squared = (double)potential->beta * potential->beta;
    const double base = 1 + beta_squared * response * response;
    if (potential->kind == MRF_LORENTZIAN)
        return 2 * beta_squared * potential->alpha / base;
    return beta_squared * potential->alpha * potential->exponent * pow(base, potential->exponent / 2.0 - 1);
}
