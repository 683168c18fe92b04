/* Both samplers against exact posteriors. */
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cd/start.h"
#include "core/sample/block_sweep.h"
#include "core/sample/diagnostics.h"
#include "core/sample/prior_sample.h"
#include "core/sample/whole_sweep.h"
#include "tests/unit/harness.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 12, HEIGHT = 19, PIXELS = WIDTH * HEIGHT, CHAINS = 8, BURN_IN = 30 };

static const mrf_potential heavy_tailed[] = {
    {MRF_GSM, .scale_count = 4, .precisions = {0.5F, 0.002F, 0.03F, 4}, .proportions = {0.2F, 0.5F, 0.3F, 0}},
    {MRF_LORENTZIAN, .alpha = 0.15F, .beta = 0.7F},
    {MRF_LORENTZIAN, .alpha = 4, .beta = 0.05F},
    {MRF_LAPLACIAN, .alpha = 0.03F, .beta = 4, .exponent = 1},
    {MRF_LAPLACIAN, .alpha = 0.3F, .beta = 4, .exponent = 0.5F},
    {MRF_LAPLACIAN, .alpha = 0.01F, .beta = 1, .exponent = 1.7F},
};

static mrf_potential gaussian(float precision) {
    return (mrf_potential){MRF_GSM, .scale_count = 1, .precisions = {precision}, .proportions = {1}};
}

static void run_chains(const mrf_prior *prior, const mrf_field *field, bool is_whole, mrf_isa isa, int sweeps,
                       mrf_pixel_estimate *estimates) {
    static float states[CHAINS][PIXELS];
    static mrf_tally tallies[CHAINS][PIXELS];
    const size_t pixels = (size_t)field->width * (size_t)field->height;
    const mrf_context context = {.isa = isa};
    mrf_error error;
    mrf_chain chains[CHAINS];
    for (int c = 0; c < CHAINS; c++)
        chains[c] = (mrf_chain){.state = memcpy(states[c], field->observed, pixels * sizeof(float))};
    memset(tallies, 0, sizeof tallies);
    mrf_block_plan *plan = mrf_block_plan_new(prior, 1, &error);
    mrf_block_sampler blocks = {plan, field, chains, CHAINS, .seed = 7};
    mrf_whole_sampler whole = {.prior = prior, .field = field, .random = {7}};
    CHECK_OK(plan && mrf_whole_sampler_start(&whole, 1, NULL, &error), error);
    for (int sweep = -BURN_IN; sweep < sweeps; sweep++) {
        for (int c = 0; c < CHAINS; c++) {
            chains[c].tallies = sweep >= 0 ? tallies[c] : NULL;
            CHECK_OK(!is_whole || mrf_whole_sweep(&whole, &chains[c], &context, &error), error);
        }
        CHECK_OK(is_whole || mrf_block_sweep(&blocks, &context, &error), error);
    }
    for (size_t i = 0; i < pixels; i++)
        estimates[i] = mrf_estimate_pixel(field, chains, CHAINS, i);
    mrf_whole_sampler_free(&whole);
    mrf_free(plan);
}

/* Filters of mixed shapes, with no symmetry to hide a mistake behind. */
static mrf_prior *gaussian_prior(int largest_side) {
    mrf_error error;
    mrf_random random = {3};
    mrf_prior *prior = mrf_random_prior(largest_side, 4, 2, random, &error);
    CHECK_OK(prior, error);
    const int shapes[][2] = {{largest_side, largest_side}, {2, 1}, {1, 3}, {3, 2}};
    for (int k = 0; k < 4; k++) {
        prior->experts[k].width = shapes[k][0];
        prior->experts[k].height = shapes[k][1];
        prior->experts[k].potential = gaussian(0.05F / (float)(shapes[k][0] * shapes[k][1]));
    }
    return prior;
}

static void add_cliques(const mrf_expert *expert, double matrix[PIXELS][PIXELS]) {
    const int taps = expert->width * expert->height;
    for (int clique = 0; clique < PIXELS; clique++) {
        if (clique % WIDTH + expert->width > WIDTH || clique / WIDTH + expert->height > HEIGHT)
            continue;
        for (int a = 0; a < taps; a++) {
            for (int b = 0; b < taps; b++)
                matrix[clique + a / expert->width * WIDTH + a % expert->width]
                      [clique + b / expert->width * WIDTH + b % expert->width] +=
                    (double)expert->potential.precisions[0] * expert->taps[a] * expert->taps[b];
        }
    }
}

/* Gauss-Jordan, in place. */
static void invert(double matrix[PIXELS][PIXELS]) {
    for (int pivot = 0; pivot < PIXELS; pivot++) {
        const double inverse = 1 / matrix[pivot][pivot];
        matrix[pivot][pivot] = 1;
        for (int j = 0; j < PIXELS; j++)
            matrix[pivot][j] *= inverse;
        for (int i = 0; i < PIXELS; i++) {
            if (i == pivot)
                continue;
            const double factor = matrix[i][pivot];
            matrix[i][pivot] = 0;
            for (int j = 0; j < PIXELS; j++)
                matrix[i][j] -= factor * matrix[pivot][j];
        }
    }
}

static void check_gaussian(int largest_side, bool is_whole, mrf_isa isa, int sweeps) {
    static double matrix[PIXELS][PIXELS];
    float observed[PIXELS], precision[PIXELS];
    mrf_random random = {11};
    mrf_prior *prior = gaussian_prior(largest_side);
    memset(matrix, 0, sizeof matrix);
    for (int i = 0; i < PIXELS; i++) {
        const float choices[] = {0, INFINITY, 0.01F, 0.04F, 0.04F, 0.1F};
        observed[i] = mrf_random_uniform(&random, -50, 50);
        precision[i] = choices[mrf_random_below(&random, MRF_COUNT(choices))];
        matrix[i][i] = fmin(precision[i], 1e9);
    }
    for (int k = 0; k < prior->expert_count; k++)
        add_cliques(&prior->experts[k], matrix);
    invert(matrix);

    mrf_pixel_estimate estimates[PIXELS];
    run_chains(prior, &(mrf_field){WIDTH, HEIGHT, observed, precision}, is_whole, isa, sweeps, estimates);
    double variance_ratio = 0, free_pixels = 0;
    for (int i = 0; i < PIXELS; i++) {
        double mean = 0;
        for (int j = 0; j < PIXELS; j++)
            mean += matrix[i][j] * fmin(precision[j], 1e9) * observed[j];
        CHECK_NEAR(observed[i] + estimates[i].offset, mean,
                   1e-3 + (is_whole ? 1e-3 : 0.15) * sqrt(matrix[i][i]));
        CHECK_NEAR(estimates[i].variance, matrix[i][i], 1e-6 + 0.25 * matrix[i][i]);
        variance_ratio += estimates[i].variance / matrix[i][i];
        free_pixels += isfinite(precision[i]);
    }
    CHECK_NEAR(variance_ratio / free_pixels, 1, 0.02);
    free(prior);
}

TEST(gibbs_blocks_match_a_gaussian_posterior) {
    FOR_EACH_ISA(isa) {
        check_gaussian(3, false, isa, 200);
    }
}

TEST(gibbs_blocks_match_a_gaussian_posterior_of_filters_wider_than_a_block) {
    check_gaussian(10, false, mrf_isa_best(), 600);
}

TEST(gibbs_whole_draws_match_a_gaussian_posterior) {
    check_gaussian(3, true, mrf_isa_best(), 100);
}

/* Two free pixels, one noisy and one missing, between held ones. */
static void check_integrated(const mrf_potential *potential, bool is_whole, int sweeps) {
    const float observed[] = {0, 25, 0, 6}, precision[] = {INFINITY, 0.01F, 0, INFINITY};
    mrf_error error;
    mrf_prior *prior = mrf_pairwise_prior(potential, &error);
    CHECK_OK(prior, error);
    enum { REACH = 400, PER_LEVEL = 4 };
    static double density[4 * REACH + 1];
    for (int i = -2 * REACH; i <= 2 * REACH; i++)
        density[i + 2 * REACH] = exp(-mrf_potential_energy(potential, (double)i / PER_LEVEL));
    const double *by_step = &density[(size_t)2 * REACH];
    double mass = 0, sums[2] = {0}, squares[2] = {0};
    for (int a = -REACH; a <= REACH; a++) {
        const double likelihood = exp(-precision[1] / 2 * pow((double)a / PER_LEVEL - observed[1], 2));
        for (int b = -REACH; b <= REACH; b++) {
            const double weight = likelihood * by_step[a] * by_step[b - a] * by_step[b - 6 * PER_LEVEL];
            const double values[2] = {(double)a / PER_LEVEL, (double)b / PER_LEVEL};
            mass += weight;
            for (int i = 0; i < 2; i++) {
                sums[i] += weight * values[i];
                squares[i] += weight * values[i] * values[i];
            }
        }
    }
    mrf_pixel_estimate estimates[4];
    run_chains(prior, &(mrf_field){4, 1, observed, precision}, is_whole, mrf_isa_best(), sweeps, estimates);
    for (int i = 0; i < 2; i++) {
        const double mean = sums[i] / mass, variance = squares[i] / mass - mean * mean;
        CHECK_NEAR(observed[i + 1] + estimates[i + 1].offset, mean, 0.05 * sqrt(variance));
        CHECK_NEAR(estimates[i + 1].variance, variance, 0.08 * variance);
    }
    free(prior);
}

TEST(gibbs_samplers_match_numerical_integration) {
    for (size_t i = 0; i < MRF_COUNT(heavy_tailed); i++) {
        if (i == 1)
            continue; /* alone, its tails are too heavy to have a variance */
        check_integrated(&heavy_tailed[i], false, 4000);
        check_integrated(&heavy_tailed[i], true, 1500);
    }
}

static double mixture_energy(const mrf_mixture *mixture, double response) {
    double sum = 0;
    for (int j = 0; j < mixture->count; j++)
        sum += exp2((mixture->log_heights[j] - mixture->decays[j] * response * response) * 0x1p-23 - 127);
    return mixture->precisions[0] * response * response / 2 - log(sum);
}

TEST(gibbs_mixtures_follow_every_kind_of_potential) {
    const float gains[] = {1, 0.04F};
    for (size_t i = 0; i < 2 * MRF_COUNT(heavy_tailed); i++) {
        const mrf_expert expert = {2, 1, {-1, 1}, heavy_tailed[i / 2]};
        const mrf_mixture mixture = mrf_mixture_of(&expert, gains[i % 2]);
        for (int step = 0; step <= 1600; step++) {
            const double response = step * step * 1e-4;
            const double rise = mrf_potential_energy(&expert.potential, gains[i % 2] * response) -
                                mrf_potential_energy(&expert.potential, 0);
            if (rise < 10)
                CHECK_NEAR(mixture_energy(&mixture, response) - mixture_energy(&mixture, 0), rise,
                           0.04 + 0.03 * rise);
        }
    }
}

TEST(gibbs_r_hat_follows_its_definition) {
    /* The chains' means are 2 and 5, and their variances 1 and 4. */
    const double values[] = {1e9 + 1, 1e9 + 3, 1e9 + 2, 1e9 + 5, 1e9 + 3, 1e9 + 7};
    CHECK_NEAR(mrf_r_hat(values, 2, 3), sqrt(2.0 / 3 + 4.5 / 2.5), 1e-9);
    CHECK(mrf_r_hat(values, 1, 6) == MRF_LARGEST_R_HAT);
    CHECK(mrf_r_hat((const double[]){1, 2, 1, 2}, 2, 2) == MRF_LARGEST_R_HAT);
}

/* Two chains, each of one sample, whose means lie `apart` and whose draws have the `deviation`. */
static void tally_apart(mrf_chain chains[2], int pixel, float apart, float deviation) {
    for (int c = 0; c < 2; c++) {
        chains[c].tallies[pixel] = (mrf_tally){0};
        mrf_tally_add(&chains[c].tallies[pixel], (float)c * apart, deviation);
    }
}

TEST(gibbs_convergence_sees_a_faint_hole_beside_wide_noise_and_lets_the_rest_of_the_gaps_rest) {
    enum { LENGTH = 48, HOLE = 32 };
    static mrf_tally tallies[2][LENGTH];
    float observed[LENGTH] = {0}, precision[LENGTH], wanted[LENGTH];
    const mrf_field field = {LENGTH, 1, observed, precision};
    mrf_chain chains[2] = {{.tallies = tallies[0]}, {.tallies = tallies[1]}};
    for (int i = 0; i < LENGTH; i++) {
        precision[i] = i < 16 ? 0.01F : 0;
        tally_apart(chains, i, 2, i < HOLE ? 50 : 1);
    }
    mrf_gap_square squares[3];
    CHECK(mrf_gap_square_count(&field) == 3 && mrf_noisy_disagreement(&field, chains, 2) < 1);
    /* In the hole the mean's error is 1 and the variance 2, where a tenth is allowed. */
    CHECK_NEAR(mrf_gap_disagreement(&field, chains, 2, squares, wanted), 5, 1e-5);
    for (int i = 0; i < LENGTH; i++)
        CHECK(wanted[i] == (i < 16 || i >= HOLE ? precision[i] : INFINITY));
    for (int i = HOLE; i < LENGTH; i++)
        tally_apart(chains, i, 0.2F, 1);
    CHECK(mrf_gap_disagreement(&field, chains, 2, squares, wanted) < 1);
}

static double mean_squared_difference(const float *plane, int side) {
    double sum = 0;
    for (int i = 0; i < side * (side - 1); i++)
        sum += pow(plane[i + side] - plane[i], 2) / (side * (side - 1));
    return sum;
}

/* A pixel has one degree of freedom and two differences, so each of those has the variance 1/2s. */
TEST(gibbs_prior_samples_share_the_energy_equally) {
    enum { SIDE = 64 };
    static float drawn[SIDE * SIDE], filled[SIDE * SIDE];
    static uint8_t missing[SIDE * SIDE];
    mrf_error error;
    const mrf_context context = test_hostile_context(mrf_isa_best());
    const mrf_potential potential = gaussian(0.02F);
    mrf_prior *prior = mrf_pairwise_prior(&potential, &error);
    const mrf_sink sink = mrf_array_sink(drawn, SIDE, SIDE, 1);
    CHECK_OK(prior && mrf_sample_prior(prior, 1, NULL, &sink, &context, &error), error);
    CHECK_NEAR(mean_squared_difference(drawn, SIDE), 25, 2);

    memset(missing + SIDE, 1, sizeof missing - SIDE);
    CHECK_OK(mrf_sample_prior_within(prior, 1, filled, missing, SIDE, SIDE, &context, &error), error);
    CHECK_NEAR(mean_squared_difference(filled, SIDE), 25, 2);
    CHECK(filled[0] == 0 && filled[SIDE - 1] == 0);
    free(prior);
}
