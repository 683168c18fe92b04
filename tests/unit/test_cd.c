/* Generative training, against finite differences and data of a known distribution. */
#include "core/cd/energy_kernels.h"
#include "core/cd/gsm_learner.h"
#include "core/cd/marginal_learner.h"
#include "core/cd/patches.h"
#include "core/cd/rotation_learner.h"
#include "core/cd/start.h"
#include "core/sample/prior_sample.h"
#include "core/train/trainer.h"
#include "tests/unit/harness.h"

#include <complex.h>
#include <stdlib.h>

enum { SIDE = 21, PICTURE_SIDE = 128, PATCH = 32 };

static float picture[PICTURE_SIDE * PICTURE_SIDE];

/* Without the constant that normalising the proportions adds. */
static double energy_with_heights(mrf_prior *prior, const float *log_heights, const float *plane) {
    mrf_potential *mixture = &prior->experts[0].potential;
    mrf_mixture_set_heights(mixture, log_heights);
    const double scale = log((double)mixture->proportions[0]) - log_heights[0];
    return mrf_prior_energy(prior, 1, plane, SIDE, SIDE) + (SIDE - 2) * (SIDE - 2) * scale;
}

static double slope(float *parameter, mrf_prior *prior, const float *log_heights, const float *plane) {
    const float value = *parameter, step = 0x1p-9F;
    *parameter = value + step;
    const double above = energy_with_heights(prior, log_heights, plane);
    *parameter = value - step;
    const double below = energy_with_heights(prior, log_heights, plane);
    *parameter = value;
    return (above - below) / (2 * step);
}

TEST(cd_energy_gradient_matches_finite_differences) {
    mrf_error error;
    mrf_random random = {2};
    mrf_prior *prior = mrf_random_prior(3, 1, 6, random, &error);
    CHECK_OK(prior, error);
    mrf_expert *expert = &prior->experts[0];
    float plane[SIDE * SIDE + MRF_ENERGY_OVERHANG], log_heights[6];
    for (int i = 0; i < SIDE * SIDE + MRF_ENERGY_OVERHANG; i++)
        plane[i] = 3 * mrf_random_normal(&random);
    mrf_mixture_get_heights(&expert->potential, log_heights);
    const mrf_mixture mixture = mrf_mixture_of(expert, 1);
    FOR_EACH_ISA(isa) {
        mrf_energy_gradient gradient;
        mrf_energy_kernels_for(isa)->differentiate(expert, &mixture, plane, SIDE, &gradient);
        for (int j = 0; j < 6; j++)
            CHECK_NEAR(gradient.by_height[j], slope(&log_heights[j], prior, log_heights, plane), 0.2);
        for (int tap = 0; tap < 9; tap++)
            CHECK_NEAR(gradient.by_tap[tap], slope(&expert->taps[tap], prior, log_heights, plane), 0.2);
    }
    free(prior);
}

static mrf_prior *train(mrf_learner *learner, int steps, float rate) {
    mrf_error error = {.detail = "no learner"};
    const mrf_context context = test_hostile_context(mrf_isa_best());
    const mrf_training_picture data = {.clean = mrf_array_source(picture, PICTURE_SIDE, PICTURE_SIDE, 1)};
    mrf_trainer trainer = {learner, &data, 1,        {.side = PATCH, .sigma_low = 1, .sigma_high = 1},
                           2,       1e30F, .seed = 1};
    CHECK_OK(learner && mrf_trainer_start(&trainer, &error), error);
    double loss = 0;
    for (int step = 0; step < steps; step++)
        CHECK_OK(
            mrf_trainer_step(&trainer, rate * (float)(steps - step) / (float)steps, &context, &loss, &error),
            error);
    mrf_model model;
    learner->prepare(learner);
    CHECK_OK(learner->build_model(learner, &model, &error), error);
    mrf_trainer_free(&trainer);
    learner->free(learner);
    return model.prior;
}

static void draw_picture(const mrf_prior *truth) {
    mrf_error error;
    const mrf_sink sink = mrf_array_sink(picture, PICTURE_SIDE, PICTURE_SIDE, 1);
    CHECK_OK(mrf_sample_prior(truth, 1, NULL, &sink, &(mrf_context){.isa = mrf_isa_best()}, &error), error);
}

static double rise(const mrf_prior *prior, double response) {
    const mrf_potential *potential = &prior->experts[0].potential;
    return mrf_potential_energy(potential, response) - mrf_potential_energy(potential, 0);
}

/* The marginal of a pairwise field is much sharper than its potential, so only one of the two can get this.
 */
TEST(cd_recovers_the_potential_that_drew_the_data_and_a_marginal_fit_does_not) {
    mrf_error error;
    mrf_prior *truth =
        mrf_pairwise_prior(&(mrf_potential){MRF_LORENTZIAN, .alpha = 1.5F, .beta = 0.1F}, &error);
    CHECK_OK(truth, error);
    draw_picture(truth);
    const mrf_gsm_recipe recipe = {.scale_count = 10, .sweeps = 5, .patch = PATCH, .isa = mrf_isa_best()};
    mrf_prior *learned = train(mrf_gsm_learner_new(&recipe, &error), 500, 0.05F);
    mrf_prior *fitted = train(mrf_marginal_learner_new(MRF_FIT_GSM, 10, &error), 100, 0.2F);
    for (int response = 5; response <= 20; response += 5) {
        CHECK_NEAR(rise(learned, response), rise(truth, response), 0.15);
        CHECK(rise(fitted, response) > 1.3 * rise(truth, response));
    }
    free(truth);
    free(learned);
    free(fitted);
}

/* The data is smooth and so has little of the finest checkerboard, which some filter must come to see. */
TEST(cd_learned_filters_are_zero_mean_unit_vectors_that_data_barely_excites) {
    mrf_random random = {4};
    for (int i = 0; i < PICTURE_SIDE * PICTURE_SIDE; i++)
        picture[i] = 30 * sinf((float)(i % PICTURE_SIDE)) + 30 * sinf(floorf((float)i / PICTURE_SIDE)) +
                     mrf_random_normal(&random);
    mrf_error error;
    const mrf_gsm_recipe recipe = {.filter_side = 2,
                                   .expert_count = 3,
                                   .scale_count = 6,
                                   .sweeps = 1,
                                   .patch = PATCH,
                                   .isa = mrf_isa_best()};
    mrf_prior *learned = train(mrf_gsm_learner_new(&recipe, &error), 300, 0.05F);
    double best = 0;
    for (int k = 0; k < 3; k++) {
        const float *taps = learned->experts[k].taps;
        CHECK_NEAR(taps[0] + taps[1] + taps[2] + taps[3], 0, 1e-5);
        CHECK_NEAR(hypotf(hypotf(taps[0], taps[1]), hypotf(taps[2], taps[3])), 1, 1e-5);
        best = fmax(best, fabsf(taps[0] - taps[1] - taps[2] + taps[3]) / 2);
    }
    CHECK(best > 0.999);
    free(learned);
}

/* As a sum of two walks, the picture has differences of just the distribution that drew the steps. */
TEST(cd_laplacian_fits_find_the_scale_and_the_exponent) {
    const float scale = 6;
    mrf_random random = {9};
    float walks[2][PICTURE_SIDE] = {0}, mean_size = 0;
    for (int i = 2; i < 2 * PICTURE_SIDE; i++) {
        const float size = -scale * logf(((float)(i * 97 % 256) + 0.5F) / 256);
        walks[i % 2][i / 2] = walks[i % 2][i / 2 - 1] + (mrf_random_below(&random, 2) ? size : -size);
        mean_size += size / (2 * PICTURE_SIDE - 2);
    }
    for (int i = 0; i < PICTURE_SIDE * PICTURE_SIDE; i++)
        picture[i] = walks[0][i % PICTURE_SIDE] + walks[1][i / PICTURE_SIDE];
    mrf_error error;
    mrf_prior *plain = train(mrf_marginal_learner_new(MRF_FIT_LAPLACIAN, 0, &error), 200, 0.1F);
    mrf_prior *general = train(mrf_marginal_learner_new(MRF_FIT_GENERALIZED_LAPLACIAN, 0, &error), 400, 0.1F);
    CHECK_NEAR(rise(plain, 31) - rise(plain, 30), 1 / mean_size, 0.01);
    CHECK_NEAR(general->experts[0].potential.exponent, 1, 0.1);
    free(plain);
    free(general);
}

static mrf_learner *rotation_learner(int side, int experts, mrf_error *error) {
    const mrf_gsm_recipe recipe = {.filter_side = side,
                                   .expert_count = experts,
                                   .scale_count = 4,
                                   .patch = PATCH,
                                   .isa = mrf_isa_best()};
    return mrf_rotation_learner_new(&recipe, error);
}

static mrf_prior *prior_of(mrf_learner *learner) {
    mrf_error error;
    mrf_model model;
    learner->prepare(learner);
    CHECK_OK(learner->build_model(learner, &model, &error), error);
    return model.prior;
}

static double loss_at(mrf_learner *learner, size_t parameter, float change, const float *plane) {
    learner->parameters[parameter] += change;
    mrf_prior *prior = prior_of(learner);
    learner->parameters[parameter] -= change;
    const int cliques = PATCH - mrf_prior_reach(prior);
    const double loss =
        mrf_prior_energy(prior, 1, plane, PATCH, PATCH) / (prior->expert_count * cliques * cliques);
    free(prior);
    return loss;
}

TEST(rotation_gradient_matches_finite_differences) {
    enum { PARAMETERS = 4 + 9 * 8 / 2 };
    mrf_error error;
    mrf_learner *learner = rotation_learner(7, 9, &error);
    CHECK_OK(learner, error);
    CHECK(learner->parameter_count == PARAMETERS);
    mrf_random random = {6};
    for (int i = 0; i < PATCH * PATCH; i++)
        picture[i] = (i % PATCH > 11 ? 90.0F : 0) + 8 * mrf_random_normal(&random);
    const mrf_example example = {PATCH, 1, picture, .random = random};
    float gradient[PARAMETERS], plane[PATCH * PATCH];
    mrf_dither_patch(picture, PATCH * PATCH, &random, plane);
    void *scratch = malloc(learner->scratch_bytes);
    learner->prepare(learner);
    const double loss = learner->gradient(learner, &example, gradient, scratch);
    CHECK_NEAR(loss, loss_at(learner, 0, 0, plane), 0.003);
    for (size_t i = 0; i < PARAMETERS; i++)
        CHECK_NEAR(gradient[i],
                   (loss_at(learner, i, 0.01F, plane) - loss_at(learner, i, -0.01F, plane)) / 0.02,
                   5e-4 + 0.01 * fabsf(gradient[i]));
    free(scratch);
    learner->free(learner);
}

static double summed_power(const mrf_prior *prior, double across, double down) {
    double power = 0;
    for (const mrf_expert *expert = prior->experts; expert < prior->experts + prior->expert_count; expert++) {
        double complex gain = 0;
        for (int v = 0; v < expert->height; v++)
            for (int u = 0; u < expert->width; u++)
                gain += expert->taps[v * expert->width + u] * cexp(I * (across * u + down * v));
        power += pow(cabs(gain), 2);
    }
    return power;
}

TEST(rotation_keeps_a_summed_spectrum_that_whitens_photographs) {
    mrf_error error;
    mrf_random random = {8};
    for (int i = 0; i < PICTURE_SIDE * PICTURE_SIDE; i++)
        picture[i] = (i % 16 < 8 ? 60.0F : 0) + mrf_random_normal(&random);
    mrf_learner *learner = rotation_learner(15, 4, &error);
    CHECK_OK(learner, error);
    mrf_prior *before = prior_of(learner), *after = train(learner, 30, 0.1F);
    CHECK(fabsf(before->experts->taps[7 * 15 + 7] - after->experts->taps[7 * 15 + 7]) > 0.05F);
    for (int i = 0; i < 25; i++)
        CHECK_NEAR(summed_power(after, 0.7 * (i % 5), 0.13 * i),
                   summed_power(before, 0.7 * (i % 5), 0.13 * i), 1e-4);
    CHECK_NEAR(summed_power(after, 0, 0), 0, 1e-9);
    CHECK_NEAR(summed_power(after, 0.9, 0) / summed_power(after, 0.45, 0), 4, 0.3);
    free(before);
    free(after);
    CHECK(!rotation_learner(15, 8, &error) && !rotation_learner(4, 9, &error) &&
          !rotation_learner(15, 49, &error) && error.status == MRF_INVALID);
}
