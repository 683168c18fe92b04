#include "core/sample/mixture.h"

#include <math.h>
#include <stdlib.h>

enum { FITTED_SCALES = 20, FIT_POINTS = 64, FIT_ROUNDS = 200 };

/* No term is taller than the first by more than this many octaves, which keeps their sum a finite float. */
#define HEIGHT_RANGE 100
/* A fit ends where the density has fallen by this many nats. */
#define LAST_ENERGY 30

typedef struct {
    double precision, log_height;
} component;

static int by_precision(const void *first, const void *second) {
    const double a = ((const component *)first)->precision, b = ((const component *)second)->precision;
    return (a > b) - (a < b);
}

static mrf_mixture mixture_from(component *components, int count, double gain) {
    qsort(components, (size_t)count, sizeof *components, by_precision);
    double tallest = -INFINITY;
    for (int j = 0; j < count; j++)
        tallest = fmax(tallest, components[j].log_height);
    mrf_mixture mixture = {0};
    const component *widest = NULL;
    for (const component *term = components; term < components + count; term++) {
        if (term->log_height < tallest - HEIGHT_RANGE * M_LN2)
            continue;
        widest = widest ? widest : term;
        const int j = mixture.count++;
        mixture.precisions[j] = (float)(gain * gain * term->precision);
        mixture.log_heights[j] = (float)(0x1p23 * (127 + M_LOG2E * (term->log_height - widest->log_height)));
        mixture.decays[j] =
            (float)(0x1p23 * M_LOG2E / 2 * gain * gain * (term->precision - widest->precision));
    }
    return mixture;
}

static double rise(const mrf_potential *potential, double response) {
    return mrf_potential_energy(potential, response) - mrf_potential_energy(potential, 0);
}

/* Scales each component so that the mixture matches exp(−ρ) in relative terms at the given responses. Each
 * starts where it touches exp(−ρ) from below, and Richardson-Lucy steps do the rest. */
static void fit_heights(const mrf_potential *potential, const double *responses, component *components) {
    double shares[FITTED_SCALES][FIT_POINTS], factors[FITTED_SCALES];
    for (int j = 0; j < FITTED_SCALES; j++) {
        double largest = -INFINITY;
        for (int i = 0; i < FIT_POINTS; i++) {
            const double r = responses[i];
            shares[j][i] = rise(potential, r) - components[j].precision * r * r / 2;
            largest = fmax(largest, shares[j][i]);
        }
        for (int i = 0; i < FIT_POINTS; i++)
            shares[j][i] = exp(fmax(shares[j][i] - largest, -100));
        components[j].log_height = -largest;
        factors[j] = 1;
    }
    for (int round = 0; round < FIT_ROUNDS; round++) {
        double shortfalls[FIT_POINTS];
        for (int i = 0; i < FIT_POINTS; i++) {
            double fitted = 0;
            for (int j = 0; j < FITTED_SCALES; j++)
                fitted += factors[j] * shares[j][i];
            shortfalls[i] = 1 / fitted;
        }
        for (int j = 0; j < FITTED_SCALES; j++) {
            double wanted = 0, total = 0;
            for (int i = 0; i < FIT_POINTS; i++) {
                wanted += shares[j][i] * shortfalls[i];
                total += shares[j][i];
            }
            factors[j] *= wanted / total;
        }
    }
    for (int j = 0; j < FITTED_SCALES; j++)
        components[j].log_height += log(factors[j]);
}

/* The scales span the weights ρ′(r)/r that responses up to `largest` meet, and the spread about them. */
static void fit_components(const mrf_potential *potential, double largest, component *components) {
    const double beta = potential->beta;
    const double narrowest = 8 * beta * beta + 2 * mrf_potential_weight(potential, 0);
    const double first = 0.2 / sqrt(narrowest);
    double last = 20 * first;
    for (int step = 0; step < 200 && last < largest && rise(potential, last) < LAST_ENERGY; step++)
        last *= 1.2;
    const double widest = mrf_potential_weight(potential, last) / (1 + 4 / (1 + rise(potential, last)));
    double responses[FIT_POINTS] = {0};
    for (int i = 1; i < FIT_POINTS; i++)
        responses[i] = first * pow(last / first, (i - 1.0) / (FIT_POINTS - 2));
    for (int j = 0; j < FITTED_SCALES; j++)
        components[j].precision = widest * pow(narrowest / widest, j / (FITTED_SCALES - 1.0));
    fit_heights(potential, responses, components);
}

mrf_mixture mrf_mixture_of(const mrf_expert *expert, float gain) {
    const mrf_potential *potential = &expert->potential;
    component components[MRF_MAX_SCALES] = {0};
    if (potential->kind == MRF_GSM) {
        for (int j = 0; j < potential->scale_count; j++) {
            const double precision = potential->precisions[j];
            components[j] = (component){precision, log(potential->proportions[j] * sqrt(precision))};
        }
        return mixture_from(components, potential->scale_count, gain);
    }
    if (potential->kind == MRF_LAPLACIAN && potential->exponent == 2) {
        components[0].precision = mrf_potential_weight(potential, 0);
        return mixture_from(components, 1, gain);
    }
    double largest_response = 0;
    for (int i = 0; i < expert->width * expert->height; i++)
        largest_response += 255.0 * gain * fabsf(expert->taps[i]);
    fit_components(potential, largest_response, components);
    return mixture_from(components, FITTED_SCALES, gain);
}
