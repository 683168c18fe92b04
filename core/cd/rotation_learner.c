/* The parameters are the mixture's log heights, then an angle for each pair of filters. The rotation is the
 * product of those plane rotations. */
#include "core/cd/rotation_learner.h"

#include "core/cd/energy_kernels.h"
#include "core/cd/patches.h"
#include "core/cd/start.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TAPS = MRF_MAX_FILTER_SIDE * MRF_MAX_FILTER_SIDE, SMALLEST_WHITENING_SIDE = 3 };

/* A step moves every parameter about as far, and heights have further to go than angles. */
#define HEIGHT_UNIT 4.0F
/* Narrower scales would fit the responses a little better, and make MAP slower and worse. */
#define WIDEST_PRECISION 2e-4
#define NARROWEST_PRECISION 0.1
/* Without any, the shifted filters would all be equally probable, and no gradient would part them. */
#define START_ANGLE 0.3F

typedef struct {
    mrf_learner base;
    mrf_gsm_recipe recipe;
    int shifts; /* of the whitening filter, across and down */
    float whitening[MAX_TAPS];
    mrf_prior *prior;
    mrf_mixture mixture;
} rotation_learner;

/* A filter, and the loss's gradient in its taps. */
typedef struct {
    float taps[MAX_TAPS], slopes[MAX_TAPS];
} traced_filter;

/* A filter of unit length whose gain rises with the frequency, as the amplitudes of photographs fall. */
static void make_whitening(int side, int stride, float *taps) {
    double power = 0;
    for (int frequency = 0; frequency < side * side; frequency++) {
        const int across = frequency % side, down = frequency / side, centre = side / 2;
        const double gain = hypot(sin(M_PI * across / side), sin(M_PI * down / side));
        power += gain * gain * side * side;
        for (int v = 0; v < side; v++)
            for (int u = 0; u < side; u++)
                taps[v * stride + u] +=
                    (float)(gain * cos(2 * M_PI * (across * (u - centre) + down * (v - centre)) / side));
    }
    for (int tap = 0; tap < MAX_TAPS; tap++)
        taps[tap] /= (float)sqrt(power);
}

static void rotate(float *first, float *second, float angle) {
    const float cosine = cosf(angle), sine = sinf(angle);
    for (int tap = 0; tap < MAX_TAPS; tap++) {
        const float turned = cosine * first[tap] + sine * second[tap];
        second[tap] = cosine * second[tap] - sine * first[tap];
        first[tap] = turned;
    }
}

static void prepare(mrf_learner *base) {
    rotation_learner *learner = (rotation_learner *)base;
    const int side = learner->recipe.filter_side, count = learner->recipe.expert_count;
    mrf_potential potential = learner->prior->experts[0].potential;
    float log_heights[MRF_MAX_SCALES] = {0};
    for (int j = 0; j < potential.scale_count; j++)
        log_heights[j] = HEIGHT_UNIT * base->parameters[j];
    mrf_mixture_set_heights(&potential, log_heights);
    mrf_expert *experts = learner->prior->experts;
    for (int k = 0; k < count; k++) {
        const int shift = k / learner->shifts * side + k % learner->shifts;
        experts[k] = (mrf_expert){side, side, .potential = potential};
        memcpy(experts[k].taps + shift, learner->whitening, sizeof(float) * (size_t)(MAX_TAPS - shift));
    }
    const float *angle = base->parameters + potential.scale_count;
    for (int first = 0; first < count; first++)
        for (int second = first + 1; second < count; second++)
            rotate(experts[first].taps, experts[second].taps, *angle++);
    learner->mixture = mrf_mixture_of(experts, 1);
}

/* Undoes the plane rotations from the last to the first, and fills the gradient backward from `end`. */
static void pull_back(const mrf_learner *base, traced_filter *filters, int count, float *end) {
    const float *angle = base->parameters + base->parameter_count;
    for (int first = count - 1; first >= 0; first--) {
        for (int second = count - 1; second > first; second--) {
            traced_filter *a = &filters[first], *b = &filters[second];
            float slope = 0;
            for (int tap = 0; tap < MAX_TAPS; tap++)
                slope += a->slopes[tap] * b->taps[tap] - b->slopes[tap] * a->taps[tap];
            *--end = slope;
            rotate(a->taps, b->taps, -*--angle);
            rotate(a->slopes, b->slopes, -*angle);
        }
    }
}

/* The loss is the mean of −log p(response). */
__attribute__((nonnull)) static double cross_entropy(const mrf_learner *base, const mrf_example *example,
                                                     float *gradient, void *scratch) {
    const rotation_learner *learner = (const rotation_learner *)base;
    const mrf_expert *experts = learner->prior->experts;
    const int count = learner->recipe.expert_count, pixels = example->side * example->side;
    traced_filter *filters = memset(scratch, 0, base->scratch_bytes);
    float *plane = (float *)(filters + count);
    mrf_random random = example->random;
    mrf_dither_patch(example->clean, pixels, &random, plane);
    const mrf_potential *potential = &experts->potential;
    for (int j = 0; j < potential->scale_count; j++)
        gradient[j] = HEIGHT_UNIT * potential->proportions[j];
    const int cliques = example->side - experts->width + 1;
    const float share = 1 / (float)(count * cliques * cliques);
    double loss = -log(potential->proportions[0] * sqrt(potential->precisions[0] / (2 * M_PI)));
    for (int k = 0; k < count; k++) {
        mrf_energy_gradient own;
        mrf_energy_kernels_for(learner->recipe.isa)
            ->differentiate(&experts[k], &learner->mixture, plane, example->side, &own);
        loss += share * own.energy;
        for (int j = 0; j < potential->scale_count; j++)
            gradient[j] += HEIGHT_UNIT * share * own.by_height[j];
        memcpy(filters[k].taps, experts[k].taps, sizeof filters[k].taps);
        for (int tap = 0; tap < experts->width * experts->height; tap++)
            filters[k].slopes[tap] = share * own.by_tap[tap];
    }
    pull_back(base, filters, count, gradient + base->parameter_count);
    return loss;
}

static bool build_model(const mrf_learner *base, mrf_model *model, mrf_error *error) {
    *model = (mrf_model){.kind = MRF_KIND_GSM,
                         .prior = mrf_prior_copy(((const rotation_learner *)base)->prior, error)};
    return model->prior != NULL;
}

static void free_learner(mrf_learner *base) {
    free(base->parameters);
    free(((rotation_learner *)base)->prior);
    free(base);
}

static bool check_shapes(const mrf_gsm_recipe *recipe, int shifts, mrf_error *error) {
    const int side = recipe->filter_side;
    return (shifts * shifts == recipe->expert_count && side - shifts + 1 >= SMALLEST_WHITENING_SIDE &&
            recipe->expert_count * side * side <= MRF_MAX_TAPS) ||
           mrf_fail(
               error, MRF_INVALID,
               "a rotation needs n×n 'experts', a 'filter_side' of at least n + 2, and at most %d taps in "
               "all; try 9 and 15",
               MRF_MAX_TAPS);
}

/* The tuning serves the held-out scores, until the trained model gets its own. The experts overlap, and so
 * share the weight of about half an expert. */
static void start(rotation_learner *learner) {
    const mrf_gsm_recipe *recipe = &learner->recipe;
    make_whitening(recipe->filter_side - learner->shifts + 1, recipe->filter_side, learner->whitening);
    mrf_prior *prior = learner->prior;
    prior->tunings[prior->tuning_count++] =
        (mrf_tuning){25, .gain = 1, .lambda = 0.5F / (float)recipe->expert_count, .blur = 0.5F, .steps = 4};
    prior->experts->potential =
        mrf_mixture_between(WIDEST_PRECISION, NARROWEST_PRECISION, recipe->scale_count, 1);
    float *parameters = learner->base.parameters;
    mrf_mixture_get_heights(&prior->experts->potential, parameters);
    for (int j = 0; j < recipe->scale_count; j++)
        parameters[j] /= HEIGHT_UNIT;
    mrf_random random = mrf_random_stream(recipe->seed, UINT64_MAX);
    for (size_t i = (size_t)recipe->scale_count; i < learner->base.parameter_count; i++)
        parameters[i] = mrf_random_uniform(&random, -START_ANGLE, START_ANGLE);
}

mrf_learner *mrf_rotation_learner_new(const mrf_gsm_recipe *recipe, mrf_error *error) {
    const int count = recipe->expert_count, shifts = (int)sqrt(count);
    if (!check_shapes(recipe, shifts, error))
        return NULL;
    rotation_learner *learner = calloc(1, sizeof *learner);
    if (!learner) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    const size_t parameter_count = (size_t)recipe->scale_count + (size_t)(count * (count - 1) / 2);
    const size_t floats = (size_t)recipe->patch * (size_t)recipe->patch + MRF_ENERGY_OVERHANG;
    float *parameters = calloc(parameter_count, sizeof(float));
    *learner = (rotation_learner){{.channels = 1,
                                   .parameter_count = parameter_count,
                                   .parameters = parameters,
                                   .scratch_bytes = count * sizeof(traced_filter) + floats * sizeof(float),
                                   .prepare = prepare,
                                   .gradient = cross_entropy,
                                   .build_model = build_model,
                                   .free = free_learner},
                                  *recipe,
                                  shifts,
                                  .prior = mrf_prior_new(count, error)};
    if (!parameters || !learner->prior) {
        free_learner(&learner->base);
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    make_whitening(recipe->filter_side - shifts + 1, recipe->filter_side, learner->whitening);
    start(learner);
    return &learner->base;
}
