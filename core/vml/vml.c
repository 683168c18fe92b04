/* The parameters are log α and log β for each expert; the coefficients of curves in log σ, which correct the
 * start's log λ, log gain and logit of the blur; and each filter's coefficients on the basis. */
#include "core/vml/vml.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/vml/start.h"
#include "core/vml/unroll.h"

#include <math.h>
#include <stdlib.h>

/* Each unit makes one learning rate suit all parameters. */
#define COEFFICIENT_UNIT 0.25F
#define LEVEL_UNIT 2.0F

#define FAINTEST_SIGMA 0.1F

/* Left alone, learning would find a prior that only works because the solver stops early. So one example in
 * DEEP_PERIOD gets DEEP_FACTOR times the iterations, which stands for an exact solve. */
#define DEEP_PERIOD 4
#define DEEP_FACTOR 3

/* λ and the gain need no constant term, since α and β are those. */
enum { LAMBDA_1, LAMBDA_2, GAIN_1, GAIN_2, BLUR_0, BLUR_1, CURVE_TERMS };

static const float exported_levels[] = {1, 2, 3, 5, 7, 10, 15, 25, 35, 50, 75, 100};

typedef struct {
    mrf_learner learner;
    mrf_vml_options options;
    mrf_prior *prior; /* the present experts, with the start's tunings */
    mrf_bank *bank;
    int taps, basis_size; /* of a filter that is learned; else 0 */
    float *basis;
    mrf_matrix_block filters;
} vml_learner;

/* A vector of parameters, or of their gradient. */
typedef struct {
    float *curves, *log_alpha, *log_beta, *coefficients;
} parts;

static parts parts_of(const vml_learner *self, float *vector) {
    const size_t count = (size_t)self->prior->expert_count;
    float *experts = vector + CURVE_TERMS;
    return (parts){vector, experts, experts + count, experts + 2 * count};
}

/* Beyond the levels that it was trained at, a correction stays as it is at the nearest. */
static float level_of(const vml_learner *self, float sigma) {
    return logf(mrf_clamp(sigma, self->options.sigma_low, self->options.sigma_high) / MRF_REFERENCE_SIGMA) /
           LEVEL_UNIT;
}

static mrf_tuning tuning_at(const vml_learner *self, float sigma) {
    const float *curves = parts_of(self, self->learner.parameters).curves, level = level_of(self, sigma);
    mrf_tuning tuning = mrf_prior_tuning(self->prior, sigma);
    const float blur = mrf_clamp(tuning.blur, 1e-3F, 1 - 1e-3F);
    tuning.lambda *= expf(level * (curves[LAMBDA_1] + level * curves[LAMBDA_2]));
    tuning.gain *= expf(level * (curves[GAIN_1] + level * curves[GAIN_2]));
    tuning.blur = 1 / (1 + (1 - blur) / blur * expf(-curves[BLUR_0] - level * curves[BLUR_1]));
    tuning.steps = self->options.steps;
    tuning.iterations = self->options.iterations;
    return tuning;
}

static mrf_unrolling plan_at(const vml_learner *self, float sigma, bool is_deep) {
    mrf_unrolling plan = {self->bank, tuning_at(self, sigma), self->options.patch, self->taps > 0,
                          self->options.isa};
    plan.tuning.iterations *= is_deep ? DEEP_FACTOR : 1;
    return plan;
}

/* The inner products of a filter with the basis, times `scale`. */
static void project(const vml_learner *self, const float *taps, float scale, float *coefficients) {
    for (int b = 0; b < self->basis_size; b++) {
        coefficients[b] = 0;
        for (int t = 0; t < self->taps; t++)
            coefficients[b] += scale * self->basis[b * self->taps + t] * taps[t];
    }
}

static void prepare(mrf_learner *learner) {
    const vml_learner *self = (vml_learner *)learner;
    const parts values = parts_of(self, learner->parameters);
    for (int i = 0; i < self->prior->expert_count; i++) {
        mrf_expert *expert = &self->prior->experts[i];
        expert->potential.alpha = expf(values.log_alpha[i]);
        expert->potential.beta = expf(values.log_beta[i]);
        for (int t = 0; t < self->taps; t++) {
            expert->taps[t] = 0;
            for (int b = 0; b < self->basis_size; b++)
                expert->taps[t] += COEFFICIENT_UNIT * values.coefficients[i * self->basis_size + b] *
                                   self->basis[b * self->taps + t];
        }
    }
    mrf_bank_refresh(self->bank);
}

static double gradient_of(const mrf_learner *learner, const mrf_example *example, float *vector,
                          void *scratch) {
    const vml_learner *self = (const vml_learner *)learner;
    mrf_random random = example->random;
    const mrf_unrolling plan =
        plan_at(self, fmaxf(example->sigma, FAINTEST_SIGMA), mrf_random_below(&random, DEEP_PERIOD) == 0);
    mrf_prior_gradient found;
    const double loss = mrf_unroll(&plan, example, &found, scratch);

    const parts gradient = parts_of(self, vector);
    float log_lambda = 0, log_gain = 0;
    for (int i = 0; i < self->prior->expert_count; i++) {
        log_lambda += gradient.log_alpha[i] = (float)found.log_alpha[i];
        log_gain += gradient.log_beta[i] = (float)found.log_beta[i];
        project(self, found.taps + i * self->taps, COEFFICIENT_UNIT,
                gradient.coefficients + i * self->basis_size);
    }
    const float level = level_of(self, plan.tuning.sigma), blur = plan.tuning.blur;
    gradient.curves[LAMBDA_1] = level * log_lambda;
    gradient.curves[LAMBDA_2] = level * level * log_lambda;
    gradient.curves[GAIN_1] = level * log_gain;
    gradient.curves[GAIN_2] = level * level * log_gain;
    gradient.curves[BLUR_0] = blur * (1 - blur) * (float)found.blur;
    gradient.curves[BLUR_1] = level * gradient.curves[BLUR_0];
    return loss;
}

static bool build_model(const mrf_learner *learner, mrf_model *model, mrf_error *error) {
    const vml_learner *self = (const vml_learner *)learner;
    *model = (mrf_model){.kind = self->options.kind, .prior = mrf_prior_copy(self->prior, error)};
    if (!model->prior)
        return false;
    model->prior->tuning_count = MRF_COUNT(exported_levels);
    for (size_t i = 0; i < MRF_COUNT(exported_levels); i++)
        model->prior->tunings[i] = tuning_at(self, exported_levels[i]);
    return true;
}

static void free_learner(mrf_learner *learner) {
    vml_learner *self = (vml_learner *)learner;
    mrf_free(learner->parameters);
    mrf_free(self->basis);
    mrf_free(self->bank);
    free(self->prior);
    free(self);
}

static bool check_start(const mrf_vml_options *options, mrf_error *error) {
    const int side = mrf_prior_reach(options->start) + 1;
    for (int i = 0; i < options->start->expert_count; i++) {
        const mrf_expert *expert = &options->start->experts[i];
        if (expert->potential.kind != MRF_LORENTZIAN)
            return mrf_fail(error, MRF_INVALID,
                            "'from' must name a model whose potentials are all Lorentzian");
        if (options->kind == MRF_KIND_FOE && (side < 2 || expert->width != side || expert->height != side))
            return mrf_fail(error, MRF_INVALID,
                            "'from' must name a model whose filters are squares of one size, 2×2 or more");
    }
    return options->patch >= 2 * side ||
           mrf_fail(error, MRF_INVALID, "'patch' must be at least %d for filters of side %d", 2 * side, side);
}

static bool set_up(vml_learner *self, mrf_error *error) {
    if (!(self->prior = mrf_prior_copy(self->options.start, error)) ||
        !(self->bank = mrf_bank_new(self->prior, error)))
        return false;
    const int count = self->prior->expert_count, side = self->bank->reach + 1;
    self->taps = self->options.kind == MRF_KIND_FOE ? side * side : 0;
    self->basis_size = mrf_max(self->taps - 1, 0);
    self->filters = (mrf_matrix_block){CURVE_TERMS + 2 * (size_t)count, count, self->basis_size};
    self->learner.matrix_count = self->taps > 0;
    self->learner.matrices = &self->filters;
    self->learner.parameter_count = self->filters.offset + (size_t)count * self->basis_size;
    self->learner.parameters = mrf_allocate_zeroed(self->learner.parameter_count, sizeof(float));
    self->basis = mrf_allocate((size_t)side * side * side * side, sizeof(float));
    if (!self->learner.parameters || !self->basis)
        return mrf_out_of_memory(error);
    for (int i = 0; i < self->basis_size * self->taps; i++)
        self->basis[i] = mrf_basis_tap(side, i / self->taps, i % self->taps);
    const parts values = parts_of(self, self->learner.parameters);
    for (int i = 0; i < count; i++) {
        const mrf_expert *expert = &self->prior->experts[i];
        values.log_alpha[i] = logf(expert->potential.alpha);
        values.log_beta[i] = logf(expert->potential.beta);
        project(self, expert->taps, 1 / COEFFICIENT_UNIT, values.coefficients + i * self->basis_size);
    }
    const mrf_unrolling plan = plan_at(self, MRF_REFERENCE_SIGMA, true);
    self->learner.scratch_bytes = mrf_unrolling_bytes(&plan);
    return true;
}

mrf_learner *mrf_vml_learner_new(const mrf_vml_options *options, mrf_error *error) {
    if (!check_start(options, error))
        return NULL;
    vml_learner *self = malloc(sizeof *self);
    if (!self) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *self = (vml_learner){.learner = {.channels = 1,
                                      .prepare = prepare,
                                      .gradient = gradient_of,
                                      .build_model = build_model,
                                      .free = free_learner},
                          .options = *options};
    if (set_up(self, error))
        return &self->learner;
    free_learner(&self->learner);
    return NULL;
}
