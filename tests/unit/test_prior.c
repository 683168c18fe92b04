#include "core/map/bank.h"
#include "tests/unit/harness.h"
#include "tests/unit/prior_fixtures.h"

#include <stdlib.h>

TEST(prior_potentials_match_closed_forms) {
    CHECK_NEAR(mrf_potential_energy(&(mrf_potential){MRF_LORENTZIAN, .alpha = 2, .beta = 0.5F}, 4),
               2 * log(5), 1e-12);
    CHECK_NEAR(
        mrf_potential_energy(&(mrf_potential){MRF_LAPLACIAN, .alpha = 2, .beta = 0.25F, .exponent = 1}, 3),
        0.5, 1e-12);
    const mrf_potential gaussian = {MRF_GSM, .scale_count = 1, .precisions = {4}, .proportions = {1}};
    CHECK_NEAR(mrf_potential_energy(&gaussian, 3), 18 + log(0.5 * sqrt(2 * M_PI)), 1e-12);
}

TEST(prior_weights_give_a_touching_upper_bound) {
    for (mrf_potential_kind kind = MRF_LORENTZIAN; kind <= MRF_GSM; kind++) {
        mrf_prior *prior = test_random_prior(kind, 1, 2, 1);
        const mrf_potential *potential = &prior->experts[0].potential;
        for (int power = -3; power < 10; power++) {
            const double r = ldexp(1, power), weight = mrf_potential_weight(potential, r), step = 1e-4 * r;
            const double rise =
                mrf_potential_energy(potential, r + step) - mrf_potential_energy(potential, r - step);
            CHECK_NEAR(rise / (2 * step * r) / weight, 1, 1e-5);
            for (int t = -600; t < 600; t += 7)
                CHECK(mrf_potential_energy(potential, t) <=
                      mrf_potential_energy(potential, r) + weight * (t * t - r * r) / 2 + 1e-9);
        }
        free(prior);
    }
}

TEST(prior_weight_kernels_match_double_precision) {
    enum { LENGTH = 48, INSIDE = 37 };
    for (mrf_potential_kind kind = MRF_LORENTZIAN; kind <= MRF_GSM; kind++) {
        mrf_prior *prior = test_random_prior(kind, 1, 2, 2);
        FOR_EACH_ISA(isa) {
            float responses[LENGTH], products[LENGTH], weights[LENGTH];
            for (int i = 0; i < LENGTH; i++)
                responses[i] = products[i] = (float)i * powf(-1.3F, (float)i - 12);
            mrf_map_kernels_for(isa)->weigh(&prior->experts[0].potential, 0.5F, 3, INSIDE, LENGTH, products,
                                            weights);
            for (int i = 0; i < LENGTH; i++) {
                const double expected =
                    i < INSIDE ? 0.75 * mrf_potential_weight(&prior->experts[0].potential, 0.5 * responses[i])
                               : 0;
                CHECK_NEAR(weights[i], expected, 2e-5 * expected);
                CHECK(products[i] == weights[i] * responses[i]);
            }
        }
        free(prior);
    }
}

TEST(prior_stiffness_bounds_the_spectrum_closely) {
    for (int side = 2; side <= MRF_MAX_FILTER_SIDE; side += 13) {
        mrf_prior *prior = test_random_prior(MRF_LORENTZIAN, 1, side, 3);
        mrf_expert *expert = &prior->experts[0];
        double absolute_sum = 0; /* with alternating signs, the response at the highest frequency */
        for (int t = 0; t < expert->width * expert->height; t++) {
            absolute_sum += fabsf(expert->taps[t]);
            expert->taps[t] =
                copysignf(expert->taps[t], (t % expert->width + t / expert->width) % 2 ? 1 : -1);
        }
        const double peak = mrf_potential_weight(&expert->potential, 0) * absolute_sum * absolute_sum;
        CHECK_NEAR(mrf_prior_stiffness(prior).bound / peak, 1.025, 0.025);
        free(prior);
    }
}

TEST(prior_tunings_interpolate_in_the_logarithm) {
    mrf_prior prior = {2, {{10, 2, 1, 0, 4, 3}, {40, 0.5F, 9, 1, 8, 5}}, 0};
    const mrf_tuning middle = mrf_prior_tuning(&prior, 20);
    CHECK_NEAR(middle.gain, 1, 1e-6);
    CHECK_NEAR(middle.lambda, 3, 1e-5);
    CHECK_NEAR(middle.blur, 0.5, 1e-6);
    CHECK(middle.steps == 6);
    CHECK(mrf_prior_tuning(&prior, 1).gain == 2 && mrf_prior_tuning(&prior, 99).lambda == 9);
    prior.tuning_count = 0;
    CHECK(mrf_prior_tuning(&prior, 20).lambda == 1);
}
