/* The loss is the cross entropy from a patch's histogram to the potential's, over unit bins. With so few
 * parameters, the bins' log probabilities are differentiated once a step, by central differences. */
#include "core/cd/marginal_learner.h"

#include "core/base/numbers.h"
#include "core/cd/start.h"
#include "core/evaluate/marginal.h"

#include <math.h>
#include <stdlib.h>

enum { MAGNITUDES = MRF_MARGINAL_REACH + 1, POINTS_IN_BIN = 3 };

#define DIFFERENCE_STEP 0.01F
/* The Laplacians' peak is rounded within a quarter of a grey level. */
#define SHARPNESS 4.0F

typedef struct {
    mrf_learner base;
    mrf_marginal_family family;
    int scale_count;
    float parameters[MRF_MAX_SCALES]; /* log heights; or log α, and the logit of half the exponent */
    double costs[MAGNITUDES];         /* −log probability of a difference of each size */
    double slopes[MRF_MAX_SCALES][MAGNITUDES];
} marginal_learner;

static mrf_potential potential_of(const marginal_learner *learner) {
    const float *parameters = learner->parameters;
    if (learner->family == MRF_FIT_GSM) {
        mrf_potential mixture = mrf_broad_mixture(learner->scale_count, 1);
        mrf_mixture_set_heights(&mixture, parameters);
        return mixture;
    }
    const float exponent = learner->family == MRF_FIT_LAPLACIAN ? 1 : 2 / (1 + expf(-parameters[1]));
    return (mrf_potential){
        .kind = MRF_LAPLACIAN, .alpha = expf(parameters[0]), .beta = SHARPNESS, .exponent = exponent};
}

static void compute_costs(const marginal_learner *learner, double costs[MAGNITUDES]) {
    const mrf_potential potential = potential_of(learner);
    double total = 0;
    for (int size = 0; size < MAGNITUDES; size++) {
        const double middle = mrf_potential_energy(&potential, size);
        double mass = 1; /* against the middle of the bin; only the first bins are far from level */
        if (size < POINTS_IN_BIN)
            mass = (1 + exp(middle - mrf_potential_energy(&potential, size - 1.0 / POINTS_IN_BIN)) +
                    exp(middle - mrf_potential_energy(&potential, size + 1.0 / POINTS_IN_BIN))) /
                   POINTS_IN_BIN;
        costs[size] = middle - log(mass);
        total += (size > 0 ? 2 : 1) * exp(-costs[size]);
    }
    for (int size = 0; size < MAGNITUDES; size++)
        costs[size] += log(total);
}

static void prepare(mrf_learner *base) {
    marginal_learner *learner = (marginal_learner *)base;
    for (size_t i = 0; i < base->parameter_count; i++) {
        const float value = learner->parameters[i];
        learner->parameters[i] = value + DIFFERENCE_STEP;
        compute_costs(learner, learner->slopes[i]);
        learner->parameters[i] = value - DIFFERENCE_STEP;
        compute_costs(learner, learner->costs);
        learner->parameters[i] = value;
        for (int size = 0; size < MAGNITUDES; size++)
            learner->slopes[i][size] =
                (learner->slopes[i][size] - learner->costs[size]) / (2 * DIFFERENCE_STEP);
    }
    compute_costs(learner, learner->costs);
}

static double mean_over(const mrf_marginal *marginal, const double values[MAGNITUDES]) {
    double sum = 0;
    for (int bin = 0; bin < MRF_MARGINAL_BINS; bin++)
        sum += marginal->counts[bin] * values[abs(bin - MRF_MARGINAL_REACH)];
    return sum / marginal->total;
}

static double cross_entropy(const mrf_learner *base, const mrf_example *example, float *gradient,
                            void *scratch) {
    (void)scratch;
    const marginal_learner *learner = (const marginal_learner *)base;
    mrf_marginal marginal = {0};
    mrf_marginal_add_differences(&marginal,
                                 (mrf_region){example->clean, example->side, example->side, example->side});
    for (size_t i = 0; i < base->parameter_count; i++)
        gradient[i] = (float)mean_over(&marginal, learner->slopes[i]);
    return mean_over(&marginal, learner->costs);
}

static bool build_model(const mrf_learner *base, mrf_model *model, mrf_error *error) {
    const mrf_potential potential = potential_of((const marginal_learner *)base);
    *model = (mrf_model){.kind = MRF_KIND_GSM, .prior = mrf_pairwise_prior(&potential, error)};
    return model->prior != NULL;
}

static void free_learner(mrf_learner *base) {
    free(base);
}

mrf_learner *mrf_marginal_learner_new(mrf_marginal_family family, int scale_count, mrf_error *error) {
    marginal_learner *learner = calloc(1, sizeof *learner);
    if (!learner) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    learner->base = (mrf_learner){.channels = 1,
                                  .parameters = learner->parameters,
                                  .prepare = prepare,
                                  .gradient = cross_entropy,
                                  .build_model = build_model,
                                  .free = free_learner};
    learner->family = family;
    learner->scale_count = scale_count;
    if (family == MRF_FIT_GSM) {
        const mrf_potential mixture = mrf_broad_mixture(scale_count, 1);
        mrf_mixture_get_heights(&mixture, learner->parameters);
        learner->base.parameter_count = (size_t)scale_count;
    } else {
        learner->parameters[0] = -3;
        learner->base.parameter_count = family == MRF_FIT_LAPLACIAN ? 1 : 2;
    }
    return &learner->base;
}
