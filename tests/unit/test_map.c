#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/evaluate/quality.h"
#include "core/map/map.h"
#include "core/map/relaxation.h"
#include "server/models/registry.h"
#include "tests/unit/harness.h"
#include "tests/unit/prior_fixtures.h"

#include <stdlib.h>
#include <string.h>

/* A problem in arrays. Zeroed members are the defaults. */
typedef struct {
    int width, height, channels;
    float *noisy;
    mrf_noise noise;
    const uint8_t *missing;
    mrf_map_options options;
    float *weights;
} trial;

static trial white_trial(int width, int height, int channels, float sigma) {
    return (trial){.width = width,
                   .height = height,
                   .channels = channels,
                   .noisy = test_noisy_scene(width, height, channels, sigma),
                   .noise = mrf_noise_white(channels, sigma)};
}

static size_t samples_of(const trial *given) {
    return (size_t)given->width * given->height * given->channels;
}

static float *solve_with(const mrf_prior *prior, const trial *given, mrf_context context) {
    float *result = malloc(sizeof(float) * samples_of(given));
    const mrf_sink image = mrf_array_sink(result, given->width, given->height, given->channels);
    const mrf_sink weights = mrf_array_sink(given->weights, given->width, given->height, 1);
    const mrf_problem problem = {mrf_array_source(given->noisy, given->width, given->height, given->channels),
                                 &given->noise, given->missing, &image,
                                 .weights = given->weights ? &weights : NULL};
    mrf_error error;
    CHECK_OK(mrf_map_solve(prior, &problem, &given->options, &context, &error), error);
    return result;
}

static float *solve(const mrf_prior *prior, const trial *given) {
    return solve_with(prior, given, test_hostile_context(mrf_isa_best()));
}

/* Releases `result`. */
static double largest_difference(const float *reference, float *result, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        CHECK(isfinite(result[i]));
        largest = fmax(largest, fabsf(reference[i] - result[i]));
    }
    free(result);
    return largest;
}

static double psnr_of(const mrf_prior *prior, const trial *given) {
    float *clean = test_noisy_scene(given->width, given->height, given->channels, 0),
          *result = solve(prior, given);
    const double psnr = mrf_psnr(clean, result, samples_of(given));
    free(clean);
    free(result);
    return psnr;
}

static mrf_prior *derivatives(void) {
    mrf_error error;
    model_registry *registry = model_registry_new(NULL, &error);
    const named_model *rd = registry ? model_registry_acquire(registry, "rd", &error) : NULL;
    mrf_prior *prior = rd ? mrf_prior_copy(rd->model.prior, &error) : NULL;
    CHECK_OK(prior, error);
    named_model_release(rd);
    model_registry_free(registry);
    return prior;
}

enum { WIDTH = 80, HEIGHT = 21, AREA = WIDTH * HEIGHT };

static double energy_after(const mrf_bank *bank, mrf_isa isa, mrf_tuning tuning, bool has_gaps,
                           const float *noisy) {
    mrf_arena arena = {0};
    mrf_relaxation solver = mrf_relaxation_lay_out(bank, isa, WIDTH, HEIGHT, &arena);
    arena = (mrf_arena){.base = mrf_allocate_zeroed(arena.used + solver.plane_floats * sizeof(float), 1)};
    solver = mrf_relaxation_lay_out(bank, isa, WIDTH, HEIGHT, &arena);
    float *x = memcpy(mrf_relaxation_take_plane(&solver, &arena), noisy, AREA * sizeof(float));
    mrf_relaxation_clear(&solver);
    for (int i = 0; has_gaps && i < AREA; i += 3)
        solver.precision[i] = 0;
    mrf_relaxation_tune(&solver, tuning, has_gaps);
    CHECK(mrf_relax(&solver, x, &(mrf_context){0}, &(mrf_error){0}));
    double energy = tuning.lambda * mrf_prior_energy(bank->prior, tuning.gain, x, WIDTH, HEIGHT);
    for (int i = 0; i < AREA; i++)
        energy += solver.precision[i] * pow((x[i] - noisy[i]) / tuning.sigma, 2) / 2;
    mrf_free(arena.base);
    return energy;
}

TEST(map_energy_never_rises) {
    float *noisy = test_noisy_scene(WIDTH, HEIGHT, 1, 20);
    for (int seed = 0; seed < 18; seed++) {
        mrf_prior *prior = test_random_prior(seed % 3, 1 + seed % 8, 2 + seed % 7, seed);
        mrf_bank *bank = mrf_bank_new(prior, &(mrf_error){0});
        mrf_tuning tuning = {20, 0.8F, seed % 2 ? 30 : 0.5F, .iterations = seed % 4};
        double before = INFINITY;
        for (; tuning.steps < 6; tuning.steps++) {
            const double energy =
                energy_after(bank, seed % (mrf_isa_best() + 1), tuning, seed % 5 == 0, noisy);
            CHECK(energy < before);
            before = energy;
        }
        mrf_free(bank);
        free(prior);
    }
    free(noisy);
}

TEST(map_default_solver_converges_to_the_exact_one) {
    for (mrf_potential_kind kind = MRF_LORENTZIAN; kind <= MRF_GSM; kind++) {
        mrf_prior *prior = test_random_prior(kind, 7, 3 + 2 * (int)kind, 5);
        trial given = white_trial(67, 9, 1, 6);
        given.options = (mrf_map_options){.lambda = 0.2F, .steps = 25, .solver = MRF_SOLVER_CHOLESKY};
        float *exact = solve(prior, &given);
        given.options = (mrf_map_options){.lambda = 0.2F, .steps = 40};
        FOR_EACH_ISA(isa)
        CHECK_NEAR(largest_difference(exact, solve_with(prior, &given, test_hostile_context(isa)),
                                      samples_of(&given)),
                   0, 0.01);
        CHECK(largest_difference(given.noisy, exact, samples_of(&given)) > 1);
        free(given.noisy);
        free(prior);
    }
}

TEST(map_tiles_agree_with_one_piece_in_any_order) {
    mrf_prior *prior = derivatives();
    trial given = white_trial(300, 200, 3, 50);
    float *tiled = solve(prior, &given);
    CHECK(largest_difference(tiled, solve_with(prior, &given, (mrf_context){.isa = mrf_isa_best()}),
                             samples_of(&given)) == 0);
    given.options.is_untiled = true;
    CHECK_NEAR(largest_difference(tiled, solve(prior, &given), samples_of(&given)), 0, 1);
    free(tiled);
    free(given.noisy);
    free(prior);
}

TEST(map_fills_gaps_across_tiles_as_in_one_piece) {
    enum { WIDE = 300, HIGH = 200 };
    static uint8_t missing[WIDE * HIGH];
    for (int i = 0; i < WIDE * HIGH; i++)
        missing[i] = (i % WIDE + 2 * (i / WIDE)) % 40 < 10 || i / WIDE % 30 < 9;
    mrf_prior *prior = derivatives();
    trial given = white_trial(WIDE, HIGH, 1, 0);
    given.missing = missing;
    float *tiled = solve(prior, &given);
    given.options.is_untiled = true;
    CHECK_NEAR(largest_difference(tiled, solve(prior, &given), samples_of(&given)), 0, 1);
    free(tiled);
    free(given.noisy);
    free(prior);
}

TEST(map_keeps_constant_pictures_of_any_size) {
    static const int sizes[][2] = {{1, 1}, {1, 700}, {700, 1}, {2, 3}};
    mrf_prior *prior = test_random_prior(MRF_GSM, 3, MRF_MAX_FILTER_SIDE, 1);
    for (size_t i = 0; i < MRF_COUNT(sizes); i++) {
        trial given = white_trial(sizes[i][0], sizes[i][1], i % 2 ? 1 : 3, 10);
        given.options =
            (mrf_map_options){.steps = 2, .solver = i % 3 ? MRF_SOLVER_AUTO : MRF_SOLVER_CHOLESKY};
        for (size_t at = 0; at < samples_of(&given); at++)
            given.noisy[at] = 90;
        CHECK_NEAR(largest_difference(given.noisy, solve(prior, &given), samples_of(&given)), 0, 0.01);
        free(given.noisy);
    }
    free(prior);
}

TEST(map_fills_gaps_without_reading_them) {
    mrf_prior *prior = derivatives();
    uint8_t missing[AREA];
    mrf_random random = mrf_random_stream(1, 1);
    for (mrf_solver solver = MRF_SOLVER_AUTO; solver <= MRF_SOLVER_CHOLESKY; solver++) {
        trial given = white_trial(WIDTH, HEIGHT, 3, 0);
        given.options.solver = solver;
        CHECK(largest_difference(given.noisy, solve(prior, &given), samples_of(&given)) == 0);
        given.missing = missing;
        for (int i = 0; i < AREA; i++)
            if ((missing[i] = mrf_random_below(&random, 3) == 0))
                given.noisy[3 * i + i % 3] = 1e6F;
        float *result = solve(prior, &given);
        for (int i = 0; i < 3 * AREA; i++)
            CHECK(missing[i / 3] || result[i] == given.noisy[i]);
        CHECK(psnr_of(prior, &given) > 27);
        free(result);
        free(given.noisy);
    }
    free(prior);
}

static double mean_of(const float *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

TEST(map_undoes_the_bias_of_clipping) {
    mrf_prior *prior = derivatives();
    trial given = white_trial(100, 100, 1, 25);
    given.noise.clip_low = 0;
    given.noise.clip_high = 255;
    mrf_random random = mrf_random_stream(2, 0);
    for (size_t i = 0; i < samples_of(&given); i++)
        given.noisy[i] = fmaxf(12 + 25 * mrf_random_normal(&random), 0);
    float *result = solve(prior, &given);
    CHECK(mean_of(given.noisy, samples_of(&given)) > 16);
    CHECK_NEAR(mean_of(result, samples_of(&given)), 12, 1);
    free(result);
    free(given.noisy);
    free(prior);
}

TEST(map_follows_noise_that_depends_on_brightness) {
    mrf_prior *prior = derivatives();
    trial given = white_trial(120, 80, 1, 0);
    for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
        given.noise.deviation[0][knot] = 1 + 2 * (float)knot;
    mrf_random random = mrf_random_stream(3, 0);
    for (size_t i = 0; i < samples_of(&given); i++)
        given.noisy[i] += mrf_noise_deviation(&given.noise, 0, given.noisy[i]) * mrf_random_normal(&random);
    const double described = psnr_of(prior, &given);
    given.noise = mrf_noise_white(1, 17.5F);
    CHECK(described > psnr_of(prior, &given) + 0.5);
    free(given.noisy);
    free(prior);
}

TEST(map_weights_are_dark_on_edges) {
    mrf_prior *prior = derivatives();
    float weights[AREA];
    trial given = white_trial(WIDTH, HEIGHT, 1, 10);
    given.weights = weights;
    for (int i = 0; i < AREA; i++)
        given.noisy[i] = i % WIDTH < 40 ? 50 : 200;
    free(solve(prior, &given));
    for (int y = 0; y < HEIGHT; y++) {
        CHECK_NEAR(weights[y * WIDTH], 255, 0.1);
        CHECK(weights[y * WIDTH + 39] < 180);
    }
    free(given.noisy);
    free(prior);
}

TEST(map_tuning_mends_a_prior_that_is_too_strong) {
    mrf_prior *prior = derivatives();
    prior->tuning_count = 0;
    for (int i = 0; i < prior->expert_count; i++)
        prior->experts[i].potential.alpha *= 12;
    trial given = white_trial(64, 64, 1, 25);
    const double plain = psnr_of(prior, &given);
    mrf_error error;
    CHECK_OK(mrf_map_tune(prior, &(mrf_context){.isa = mrf_isa_best()}, &error), error);
    CHECK(psnr_of(prior, &given) > plain + 1);
    free(given.noisy);
    free(prior);
}
