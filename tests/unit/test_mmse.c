/* MMSE and inpainting on whole pictures. */
#include "core/base/numbers.h"
#include "core/cd/start.h"
#include "core/inpaint/inpaint.h"
#include "tests/unit/harness.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SAMPLES = 1100 * 12 };

typedef struct {
    int width, height, channels;
    size_t samples;
    float clean[MOST_SAMPLES], noisy[MOST_SAMPLES];
    uint8_t missing[MOST_SAMPLES];
    bool has_mask;
    mrf_noise noise;
} scene;

typedef struct {
    float image[MOST_SAMPLES], uncertainty[MOST_SAMPLES], sample[MOST_SAMPLES];
    mrf_mmse_report report;
    mrf_error error;
} outcome;

static scene given;
static outcome first, second;

/* A gentle ramp with one sharp edge. */
static void make_scene(int width, int height, int channels, float sigma) {
    given = (scene){width, height, channels, (size_t)width * (size_t)height * (size_t)channels,
                    .noise = mrf_noise_white(channels, sigma)};
    mrf_random random = {5};
    for (int i = 0; i < width * height * channels; i++) {
        const int x = i / channels % width, y = i / channels / width;
        given.clean[i] = (float)(60 + 10 * (i % channels) + (x > 3 * width / 4 ? 90 : 0)) +
                         20.3F * (float)y / (float)height;
        given.noisy[i] = given.clean[i] + sigma * mrf_random_normal(&random);
    }
}

static void damage(int pixel, float value) {
    given.has_mask = true;
    given.missing[pixel] = 1;
    for (int c = 0; c < given.channels; c++)
        given.noisy[pixel * given.channels + c] = value;
}

static bool solve(const mrf_prior_method *options, const mrf_context *context, outcome *result) {
    const mrf_potential potential = mrf_broad_mixture(8, 1);
    mrf_prior *prior = mrf_pairwise_prior(&potential, &result->error);
    CHECK_OK(prior, result->error);
    float *const planes[] = {result->image, result->uncertainty, result->sample};
    mrf_sink sinks[3];
    for (int i = 0; i < 3; i++)
        sinks[i] = mrf_array_sink(memset(planes[i], 0xff, sizeof result->image), given.width, given.height,
                                  given.channels);
    const mrf_problem problem = {mrf_array_source(given.noisy, given.width, given.height, given.channels),
                                 &given.noise,
                                 given.has_mask ? given.missing : NULL,
                                 .image = &sinks[0],
                                 .uncertainty = options->mmse ? &sinks[1] : NULL,
                                 .sample = options->mmse ? &sinks[2] : NULL};
    const bool is_done = mrf_prior_solve(prior, &problem, options, context, &result->report, &result->error);
    free(prior);
    return is_done;
}

static void sample(mrf_mmse_options options, outcome *result) {
    const mrf_context context = {.isa = mrf_isa_best()};
    CHECK_OK(solve(&(mrf_prior_method){.mmse = &options}, &context, result), result->error);
}

static bool are_equal(const float *a, const float *b) {
    for (size_t i = 0; i < given.samples; i++) {
        if (a[i] != b[i])
            return false;
    }
    return true;
}

static double distance(const float *a, const float *b) {
    double squares = 0;
    for (size_t i = 0; i < given.samples; i++)
        squares += pow(a[i] - b[i], 2);
    return sqrt(squares / (double)given.samples);
}

TEST(mmse_converges_and_its_views_agree) {
    for (int channels = 1; channels <= 3; channels += 2) {
        make_scene(48, 40, channels, 15);
        sample((mrf_mmse_options){0}, &first);
        CHECK(first.report.has_converged && first.report.r_hat < 1.1 && first.report.samples % 4 == 0);
        CHECK(distance(first.image, given.clean) < 5);
        static const float zeros[MOST_SAMPLES];
        CHECK_NEAR(distance(first.sample, first.image) / distance(first.uncertainty, zeros), 1, 0.15);
    }
}

TEST(mmse_solvers_agree) {
    make_scene(20, 16, 1, 15);
    sample((mrf_mmse_options){0}, &first);
    sample((mrf_mmse_options){.solver = MRF_SOLVER_CHOLESKY}, &second);
    CHECK(distance(first.image, second.image) < 0.8);
    CHECK(distance(first.uncertainty, second.uncertainty) < 0.8);
    CHECK(!are_equal(first.image, second.image));
}

TEST(mmse_depends_on_the_seed_and_not_on_the_order_of_tasks) {
    make_scene(110, 90, 1, 20);
    FOR_EACH_ISA(isa) {
        const mrf_mmse_options options = {.max_samples = 9, .chains = 3};
        const mrf_context plain = {.isa = isa}, hostile = test_hostile_context(isa);
        CHECK_OK(solve(&(mrf_prior_method){.mmse = &options}, &plain, &first), first.error);
        CHECK_OK(solve(&(mrf_prior_method){.mmse = &options}, &hostile, &second), second.error);
        CHECK(are_equal(first.image, second.image) && are_equal(first.uncertainty, second.uncertainty));
        CHECK(first.report.r_hat == second.report.r_hat);
        CHECK(first.report.samples == 9 && !first.report.has_converged);
    }
    sample((mrf_mmse_options){.max_samples = 9, .chains = 3, .seed = 1}, &second);
    CHECK(!are_equal(first.image, second.image));
}

TEST(mmse_tiles_leave_no_seam) {
    make_scene(1100, 12, 1, 15);
    for (size_t i = 0; i < given.samples; i++)
        given.noisy[i] = given.clean[i] = 30 + 0.2F * (float)(i % 1100);
    sample((mrf_mmse_options){.max_samples = 200}, &first);
    for (int x = 0; x < given.width; x++) {
        double offset = 0;
        for (int i = x; i < (int)given.samples; i += given.width)
            offset += (first.image[i] - given.clean[i]) / (double)given.height;
        CHECK_NEAR(offset, 0, 2);
    }
}

TEST(mmse_takes_any_size_and_any_limit) {
    const int sizes[][2] = {{1, 1}, {1, 40}, {40, 1}, {2, 3}};
    const mrf_mmse_options limits[] = {
        {.max_samples = 1}, {.chains = 1, .max_samples = 20}, {.chains = MRF_MAX_CHAINS, .max_samples = 40}};
    for (size_t i = 0; i < MRF_COUNT(sizes) * MRF_COUNT(limits); i++) {
        make_scene(sizes[i / 3][0], sizes[i / 3][1], 3, 2);
        sample(limits[i % 3], &first);
        CHECK(distance(first.image, given.clean) < 4 && isfinite(distance(first.uncertainty, first.sample)));
        CHECK(first.report.samples <= limits[i % 3].max_samples && isfinite(first.report.r_hat));
    }
}

static void note_progress(void *owner, double fraction) {
    double *latest = owner;
    CHECK(fraction >= *latest - 1e-9 && fraction <= *latest + 0.25 && fraction <= 1 + 1e-9);
    *latest = fraction;
}

static bool is_past_half(void *owner) {
    return *(const double *)owner > 0.5;
}

TEST(mmse_reports_steady_progress_and_stops_when_cancelled) {
    make_scene(30, 30, 3, 15);
    double latest = 0;
    mrf_context context = {.isa = mrf_isa_best(), .owner = &latest, .report_progress = note_progress};
    const mrf_prior_method options = {.mmse = &(mrf_mmse_options){0}};
    CHECK_OK(solve(&options, &context, &first), first.error);
    CHECK_NEAR(latest, 1, 1e-9);
    latest = 0;
    context.is_cancelled = is_past_half;
    CHECK(!solve(&options, &context, &first) && first.error.status == MRF_CANCELLED && latest < 0.55);
}

/* A hole 37 pixels wide, a scratch across the edge, and scattered pixels. */
static void damage_scene(float sigma, float value) {
    make_scene(70, 60, 3, sigma);
    for (int i = 0; i < 70 * 60; i++) {
        const int x = i % 70, y = i / 70;
        if ((x < 37 && y >= 8 && y < 45) || y == 52 || i % 11 == 0)
            damage(i, value);
    }
}

TEST(inpaint_keeps_known_pixels_and_never_reads_the_others) {
    const mrf_context context = test_hostile_context(mrf_isa_best());
    const mrf_prior_method methods[] = {{.map = &(mrf_map_options){0}},
                                        {.mmse = &(mrf_mmse_options){.max_samples = 100}}};
    for (size_t method = 0; method < MRF_COUNT(methods); method++) {
        damage_scene(0, 255);
        CHECK_OK(solve(&methods[method], &context, &first), first.error);
        damage_scene(0, -3000);
        CHECK_OK(solve(&methods[method], &context, &second), second.error);
        CHECK(are_equal(first.image, second.image));
        CHECK(distance(first.image, given.clean) < 3);
        for (size_t i = 0; i < given.samples; i++)
            CHECK(given.missing[i / 3] || first.image[i] == given.noisy[i]);
    }
    for (size_t i = 0; i < given.samples; i++)
        CHECK(given.missing[i / 3] ? first.uncertainty[i] > 0
                                   : first.uncertainty[i] == 0 && first.sample[i] == given.noisy[i]);
}

TEST(inpaint_removes_noise_too) {
    damage_scene(15, 0);
    sample((mrf_mmse_options){.max_samples = 100}, &first);
    CHECK(distance(first.image, given.clean) < 5);
}

TEST(inpaint_needs_one_known_pixel) {
    make_scene(90, 3, 1, 0);
    for (int i = 1; i < 90 * 3; i++)
        damage(i, 0);
    const mrf_context context = {.isa = mrf_isa_best()};
    const mrf_prior_method options = {.map = &(mrf_map_options){0}};
    CHECK_OK(solve(&options, &context, &first), first.error);
    CHECK_NEAR(first.image[90 * 3 - 1], given.clean[0], 0.5);
    damage(0, 0);
    CHECK(!solve(&options, &context, &first) && first.error.status == MRF_UNPROCESSABLE);
}
