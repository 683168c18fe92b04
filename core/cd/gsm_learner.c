/* The parameters are each potential's log heights, then each learned filter's taps. A filter is its
 * parameters less their mean, at unit length: its scale would only repeat what the mixture says. */
#include "core/cd/gsm_learner.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cd/energy_kernels.h"
#include "core/cd/patches.h"
#include "core/cd/start.h"
#include "core/sample/block_sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A step moves every parameter about as far, and heights have much further to go than taps. */
#define HEIGHT_UNIT 4.0F

typedef struct {
    mrf_learner base;
    mrf_gsm_recipe recipe;
    mrf_prior *prior;
    mrf_block_plan *plan;
    bool is_pairwise;
    int scale_count, tap_count;     /* of each expert */
    float lengths[MRF_MAX_EXPERTS]; /* of each filter's centred parameters */
} gsm_learner;

typedef struct {
    float *data, *sample, *precision;
    void *sweep_scratch;
} workspace;

static size_t first_height(const gsm_learner *learner, int expert) {
    return learner->is_pairwise ? 0 : (size_t)expert * (size_t)learner->scale_count;
}

static size_t first_tap(const gsm_learner *learner, int expert) {
    return first_height(learner, learner->prior->expert_count) + (size_t)expert * (size_t)learner->tap_count;
}

static workspace lay_out(const gsm_learner *learner, int side, mrf_arena *arena) {
    const size_t floats = (size_t)side * (size_t)side + MRF_ENERGY_OVERHANG;
    workspace work;
    work.data = mrf_arena_take(arena, floats, sizeof(float));
    work.sample = mrf_arena_take(arena, floats, sizeof(float));
    work.precision = mrf_arena_take(arena, floats, sizeof(float));
    work.sweep_scratch = mrf_arena_take(arena, mrf_block_sweep_scratch_bytes(learner->prior), 1);
    return work;
}

/* Takes the mean from a vector, and returns the length of the rest. */
static float centre(float *values, int count) {
    float mean = 0, squares = 0;
    for (int i = 0; i < count; i++)
        mean += values[i] / (float)count;
    for (int i = 0; i < count; i++) {
        values[i] -= mean;
        squares += values[i] * values[i];
    }
    return fmaxf(sqrtf(squares), 1e-6F);
}

static float normalise(float *taps, int count) {
    const float length = centre(taps, count);
    for (int i = 0; i < count; i++)
        taps[i] /= length;
    return length;
}

static void prepare(mrf_learner *base) {
    gsm_learner *learner = (gsm_learner *)base;
    for (int k = 0; k < learner->prior->expert_count; k++) {
        mrf_expert *expert = &learner->prior->experts[k];
        float log_heights[MRF_MAX_SCALES] = {0};
        for (int j = 0; j < learner->scale_count; j++)
            log_heights[j] = HEIGHT_UNIT * base->parameters[first_height(learner, k) + (size_t)j];
        mrf_mixture_set_heights(&expert->potential, log_heights);
        if (learner->is_pairwise)
            continue;
        memcpy(expert->taps, base->parameters + first_tap(learner, k),
               sizeof(float) * (size_t)learner->tap_count);
        learner->lengths[k] = normalise(expert->taps, learner->tap_count);
    }
    mrf_block_plan_update(learner->plan, learner->prior, 1);
}

static void draw_sample(const gsm_learner *learner, const mrf_example *example, const workspace *work) {
    const int side = example->side, pixels = side * side, border = learner->plan->reach;
    mrf_random random = example->random;
    mrf_dither_patch(example->clean, pixels, &random, work->data);
    for (int i = 0; i < pixels; i++) {
        const int x = i % side, y = i / side;
        const bool is_held = mrf_min(x, y) < border || mrf_max(x, y) >= side - border;
        work->precision[i] = is_held ? INFINITY : 0;
    }
    memset(work->data + pixels, 0, sizeof(float) * MRF_ENERGY_OVERHANG);
    memcpy(work->sample, work->data, sizeof(float) * (size_t)(pixels + MRF_ENERGY_OVERHANG));
    const mrf_field field = {side, side, work->data, work->precision};
    mrf_chain chain = {.state = work->sample};
    mrf_block_sampler sampler = {learner->plan, &field, &chain, 1, .seed = mrf_random_bits(&random)};
    sampler.number = mrf_random_below(&random, 1000);
    for (int sweep = 0; sweep < learner->recipe.sweeps; sweep++) {
        mrf_example_give_way(example);
        mrf_block_sweep_here(&sampler, learner->recipe.isa, work->sweep_scratch);
    }
}

/* Carries a gradient in a filter's taps back through the centring and the normalisation. */
static void pull_back(const float *taps, float length, int count, float *gradient) {
    (void)centre(gradient, count);
    float along = 0;
    for (int i = 0; i < count; i++)
        along += gradient[i] * taps[i];
    for (int i = 0; i < count; i++)
        gradient[i] = (gradient[i] - along * taps[i]) / length;
}

/* The loss is only for show: how far the sweeps moved each expert's energy, which is 0 on average when the
 * model fits. */
__attribute__((nonnull)) static double contrast(const mrf_learner *base, const mrf_example *example,
                                                float *gradient, void *scratch) {
    const gsm_learner *learner = (const gsm_learner *)base;
    const workspace work = lay_out(learner, example->side, &(mrf_arena){.base = scratch});
    draw_sample(learner, example, &work);
    memset(gradient, 0, sizeof(float) * base->parameter_count);
    const mrf_energy_kernels *kernels = mrf_energy_kernels_for(learner->recipe.isa);
    const float share = 1 / (float)(example->side * example->side);
    double loss = 0;
    for (int k = 0; k < learner->prior->expert_count; k++) {
        const mrf_expert *expert = &learner->prior->experts[k];
        mrf_energy_gradient data, sample;
        kernels->differentiate(expert, &learner->plan->experts[k].mixture, work.data, example->side, &data);
        kernels->differentiate(expert, &learner->plan->experts[k].mixture, work.sample, example->side,
                               &sample);
        loss += share * fabs(data.energy - sample.energy);
        float *by_height = gradient + first_height(learner, k);
        for (int j = 0; j < learner->scale_count; j++)
            by_height[j] += HEIGHT_UNIT * share * (data.by_height[j] - sample.by_height[j]);
        if (learner->is_pairwise)
            continue;
        float *by_tap = gradient + first_tap(learner, k);
        for (int i = 0; i < learner->tap_count; i++)
            by_tap[i] = share * (data.by_tap[i] - sample.by_tap[i]);
        pull_back(expert->taps, learner->lengths[k], learner->tap_count, by_tap);
    }
    return loss;
}

static bool build_model(const mrf_learner *base, mrf_model *model, mrf_error *error) {
    *model = (mrf_model){.kind = MRF_KIND_GSM,
                         .method = MRF_METHOD_MMSE,
                         .prior = mrf_prior_copy(((const gsm_learner *)base)->prior, error)};
    return model->prior != NULL;
}

static void free_learner(mrf_learner *base) {
    gsm_learner *learner = (gsm_learner *)base;
    mrf_free(base->parameters);
    free(learner->prior);
    mrf_free(learner->plan);
    free(learner);
}

/* Experts must be alike, and their scales must rise, for the parameters to line up with the mixtures. */
static bool check_start(const mrf_prior *prior, mrf_error *error) {
    const mrf_expert *first = prior->experts;
    for (const mrf_expert *expert = first; expert < first + prior->expert_count; expert++) {
        const mrf_potential *potential = &expert->potential;
        bool is_alike = potential->kind == MRF_GSM &&
                        potential->scale_count == first->potential.scale_count &&
                        expert->width * expert->height == first->width * first->height &&
                        mrf_max(expert->width, expert->height) <= MRF_MAX_LEARNED_SIDE;
        for (int j = 1; is_alike && j < potential->scale_count; j++)
            is_alike = potential->precisions[j] > potential->precisions[j - 1];
        if (!is_alike)
            return mrf_fail(
                error, MRF_INVALID,
                "contrastive divergence needs GSM experts of one size, up to %d by %d, with equally many "
                "rising precisions; start from such a model, like gsm-3x3, or from none",
                MRF_MAX_LEARNED_SIDE, MRF_MAX_LEARNED_SIDE);
    }
    return true;
}

static mrf_prior *first_prior(const mrf_gsm_recipe *recipe, mrf_error *error) {
    if (recipe->from)
        return check_start(recipe->from, error) ? mrf_prior_copy(recipe->from, error) : NULL;
    if (recipe->filter_side > MRF_MAX_LEARNED_SIDE) {
        mrf_error_set(error, MRF_INVALID,
                      "contrastive divergence takes a 'filter_side' of up to %d; larger filters need the "
                      "'prior' rotation",
                      MRF_MAX_LEARNED_SIDE);
        return NULL;
    }
    if (recipe->filter_side > 0)
        return mrf_random_prior(recipe->filter_side, recipe->expert_count, recipe->scale_count,
                                mrf_random_stream(recipe->seed, UINT64_MAX), error);
    const mrf_potential potential = mrf_broad_mixture(recipe->scale_count, 1);
    return mrf_pairwise_prior(&potential, error);
}

static bool take_parameters(gsm_learner *learner, mrf_error *error) {
    mrf_learner *base = &learner->base;
    const mrf_prior *prior = learner->prior;
    learner->is_pairwise = mrf_prior_is_pairwise(prior);
    learner->scale_count = prior->experts[0].potential.scale_count;
    learner->tap_count = prior->experts[0].width * prior->experts[0].height;
    base->parameter_count =
        learner->is_pairwise ? (size_t)learner->scale_count : first_tap(learner, prior->expert_count);
    base->parameters = mrf_allocate(base->parameter_count, sizeof(float));
    if (!base->parameters)
        return mrf_out_of_memory(error);
    for (int k = 0; k < prior->expert_count; k++) {
        float *heights = base->parameters + first_height(learner, k);
        mrf_mixture_get_heights(&prior->experts[k].potential, heights);
        for (int j = 0; j < learner->scale_count; j++)
            heights[j] /= HEIGHT_UNIT;
        if (learner->is_pairwise)
            continue;
        float *taps = base->parameters + first_tap(learner, k);
        memcpy(taps, prior->experts[k].taps, sizeof(float) * (size_t)learner->tap_count);
        (void)normalise(taps, learner->tap_count);
    }
    return true;
}

mrf_learner *mrf_gsm_learner_new(const mrf_gsm_recipe *recipe, mrf_error *error) {
    gsm_learner *learner = calloc(1, sizeof *learner);
    if (!learner) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    learner->base = (mrf_learner){.channels = 1,
                                  .prepare = prepare,
                                  .gradient = contrast,
                                  .build_model = build_model,
                                  .free = free_learner};
    learner->recipe = *recipe;
    learner->prior = first_prior(recipe, error);
    learner->plan = learner->prior ? mrf_block_plan_new(learner->prior, 1, error) : NULL;
    if (!learner->plan || !take_parameters(learner, error)) {
        free_learner(&learner->base);
        return NULL;
    }
    mrf_arena arena = {0};
    (void)lay_out(learner, recipe->patch, &arena);
    learner->base.scratch_bytes = arena.used;
    return &learner->base;
}
