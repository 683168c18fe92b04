#include "core/base/memory.h"
#include "core/kinds/kind.h"
#include "core/map/map.h"
#include "core/vml/start.h"
#include "core/vml/vml.h"
#include "tests/unit/harness.h"
#include "tests/unit/prior_fixtures.h"

#include <stdlib.h>
#include <string.h>

#define PATCH 19
#define SIGMA 10

static mrf_learner *new_learner(mrf_kind kind, int filters, int side, mrf_isa isa) {
    mrf_error error;
    mrf_prior *start =
        kind == MRF_KIND_RD ? mrf_derivative_prior(&error) : mrf_basis_prior(filters, side, 1, &error);
    CHECK_OK(start, error);
    mrf_learner *learner =
        mrf_vml_learner_new(&(mrf_vml_options){kind, start, 3, 4, PATCH, isa, 2, 75}, &error);
    CHECK_OK(learner, error);
    free(start);
    mrf_random random = mrf_random_stream(2, 0);
    for (size_t i = 0; i < learner->parameter_count; i++)
        learner->parameters[i] += 0.3F * mrf_random_normal(&random);
    return learner;
}

static double loss_of(mrf_learner *learner, float *gradient) {
    float *clean = test_noisy_scene(PATCH, PATCH, 1, 0), *noisy = test_noisy_scene(PATCH, PATCH, 1, SIGMA);
    void *scratch = mrf_allocate(learner->scratch_bytes, 1);
    CHECK(scratch);
    learner->prepare(learner);
    const double loss = learner->gradient(learner, &(mrf_example){PATCH, 1, clean, noisy, .sigma = SIGMA},
                                          gradient, memset(scratch, 0xff, learner->scratch_bytes));
    mrf_free(scratch);
    free(noisy);
    free(clean);
    return loss;
}

static void check_gradient(mrf_learner *learner) {
    const size_t count = learner->parameter_count;
    float *gradient = mrf_allocate(2 * count, sizeof(float));
    CHECK(gradient);
    loss_of(learner, gradient);
    double difference = 0, length = 0;
    for (size_t i = 0; i < count; i++) {
        const float value = learner->parameters[i], step = 0.01F;
        learner->parameters[i] = value + step;
        const double above = loss_of(learner, gradient + count);
        learner->parameters[i] = value - step;
        const double slope = (above - loss_of(learner, gradient + count)) / (2 * step);
        learner->parameters[i] = value;
        difference += pow(slope - gradient[i], 2);
        length += slope * slope;
    }
    CHECK_NEAR(sqrt(difference / length), 0, 2e-3);
    mrf_free(gradient);
    learner->free(learner);
}

TEST(vml_gradients_match_finite_differences) {
    FOR_EACH_ISA(isa) {
        check_gradient(new_learner(MRF_KIND_RD, 0, 0, isa));
        check_gradient(new_learner(MRF_KIND_FOE, 7, 3, isa));
    }
    check_gradient(new_learner(MRF_KIND_FOE, 3, 7, mrf_isa_best()));
}

TEST(vml_resumes_from_the_model_that_it_built) {
    mrf_error error;
    mrf_model model;
    float gradient[128];
    mrf_learner *first = new_learner(MRF_KIND_FOE, 5, 3, mrf_isa_best());
    const double loss = loss_of(first, gradient);
    CHECK_OK(first->build_model(first, &model, &error), error);
    mrf_learner *second = mrf_vml_learner_new(
        &(mrf_vml_options){MRF_KIND_FOE, model.prior, 3, 4, PATCH, mrf_isa_best(), 2, 75}, &error);
    CHECK_OK(second, error);
    CHECK_NEAR(loss_of(second, gradient), loss, 1e-4);
    first->free(first);
    second->free(second);
    mrf_model_free(&model);
}

TEST(vml_refuses_a_start_that_it_cannot_learn) {
    for (mrf_potential_kind kind = MRF_LORENTZIAN; kind <= MRF_GSM; kind++) {
        mrf_error error;
        mrf_prior *start = test_random_prior(kind, 6, 4, 1);
        CHECK(!mrf_vml_learner_new(
            &(mrf_vml_options){MRF_KIND_FOE, start, 3, 4, PATCH, mrf_isa_best(), 2, 75}, &error));
        CHECK(strstr(error.detail, kind == MRF_LORENTZIAN ? "squares" : "Lorentzian"));
        free(start);
    }
}
