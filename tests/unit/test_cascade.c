#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cascade/bound.h"
#include "core/cascade/learner.h"
#include "core/cascade/narrow.h"
#include "core/cascade/stage.h"
#include "core/cascade/start.h"
#include "core/kinds/kind.h"
#include "tests/unit/harness.h"
#include "tests/unit/plain_cascade.h"
#include "tests/unit/prior_fixtures.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = 20 };

static bool rounds_products(mrf_isa isa) {
    return isa != MRF_ISA_BASELINE;
}

static mrf_cascade_shape small_shape(int channels, int hidden) {
    return (mrf_cascade_shape){
        channels, hidden, 3, {{4, 48, 16}, {2, 16, 32}, {channels == 1 ? 4 : 2, 32, 16}}};
}

/* Every parameter is moved off its start, so that none is zero. */
static mrf_learner *shaken_learner(mrf_cascade_shape shape, mrf_isa isa) {
    mrf_error error;
    mrf_learner *learner =
        mrf_cascade_learner_new(&(mrf_cascade_training){shape, NULL, SIDE, 5, .isa = isa}, &error);
    CHECK_OK(learner, error);
    mrf_random random = mrf_random_stream(3, 0);
    for (size_t i = 0; i < learner->parameter_count; i++)
        learner->parameters[i] += 0.02F * mrf_random_normal(&random);
    return learner;
}

static mrf_cascade *cascade_of(mrf_learner *learner) {
    mrf_error error;
    mrf_model model;
    learner->prepare(learner);
    CHECK_OK(learner->build_model(learner, &model, &error), error);
    return model.grey ? model.grey : model.colour;
}

static mrf_cascade *shaken_cascade(mrf_cascade_shape shape) {
    mrf_learner *learner = shaken_learner(shape, MRF_ISA_BASELINE);
    mrf_cascade *cascade = cascade_of(learner);
    learner->free(learner);
    return cascade;
}

/* Coloured, dependent on brightness, and clipped. */
static mrf_noise awkward_noise(int channels) {
    mrf_noise noise = mrf_noise_white(channels, 1);
    for (int c = 0; c < channels; c++) {
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            noise.deviation[c][knot] = (float)(14 + knot + 3 * c);
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise.spectrum[c][band] = 3.0F / (float)(1 + band + c);
    }
    noise.clip_low = 0;
    noise.clip_high = 255;
    return noise;
}

/* With enough contrast to be clipped, and in whole values, so that block means are exact. */
static float *clipped_scene(int width, int height, int channels, float sigma) {
    float *pixels = test_noisy_scene(width, height, channels, sigma / 2);
    for (int i = 0; i < width * height * channels; i++)
        pixels[i] = rintf(mrf_clamp(2 * pixels[i] - 130, 0, 255));
    return pixels;
}

static float *solve_problem(const mrf_cascade *cascade, mrf_problem problem, const mrf_context *context) {
    const mrf_source *source = &problem.observed;
    float *result = calloc((size_t)source->width * source->height * source->channels, sizeof(float));
    CHECK(result);
    const mrf_sink sink = mrf_array_sink(result, source->width, source->height, source->channels);
    problem.image = &sink;
    mrf_error error;
    CHECK_OK(mrf_cascade_solve(cascade, &problem, context, &error), error);
    return result;
}

static float *solve(const mrf_cascade *cascade, const float *noisy, int width, int height,
                    const mrf_noise *noise, const mrf_context *context) {
    return solve_problem(
        cascade,
        (mrf_problem){mrf_array_source(noisy, width, height, cascade->shape.channels), .noise = noise},
        context);
}

/* An untrained survey's findings, which differ from block to block. */
static mrf_noise_map map_of(const mrf_cascade *cascade, const mrf_source *source) {
    mrf_noise_map map;
    mrf_error error;
    CHECK_OK(mrf_noise_map_find(mrf_cascade_survey(cascade), source, NULL,
                                &(mrf_context){.isa = MRF_ISA_BASELINE}, &map, &error),
             error);
    return map;
}

static void check_against_plain(mrf_cascade_shape shape, int width, int height) {
    mrf_cascade *cascade = shaken_cascade(shape);
    const mrf_noise noise = awkward_noise(shape.channels);
    float *noisy = clipped_scene(width, height, shape.channels, 20);
    mrf_problem problem = {mrf_array_source(noisy, width, height, shape.channels), .noise = &noise};
    mrf_noise_map map = map_of(cascade, &problem.observed);
    /* At the faintest strength the responses and the change both meet their limits. */
    const mrf_found_noise cases[] = {{0}, {&map, 0.5F, 1.5F, .left = 0}, {&map, 0.03F, 1, .left = 0}};
    for (size_t which = 0; which < MRF_COUNT(cases); which++) {
        problem.found = cases[which];
        double *expected = plain_cascade_solve(cascade, noisy, width, height, &noise, problem.found, true);
        FOR_EACH_ISA(isa) {
            const mrf_context context = test_hostile_context(isa);
            float *result = solve_problem(cascade, problem, &context);
            for (int i = 0; i < width * height * shape.channels; i++)
                CHECK_NEAR(mrf_clamp(result[i], 0, 255), fmin(fmax(expected[i], 0), 255),
                           rounds_products(isa) ? 2.5 : 0.02);
            free(result);
        }
        free(expected);
    }
    mrf_noise_map_free(&map);
    free(noisy);
    mrf_cascade_free(cascade);
}

TEST(cascade_matches_the_plain_equations) {
    const int sizes[][2] = {{1, 1}, {2, 9}, {37, 22}, {64, 5}};
    for (size_t i = 0; i < MRF_COUNT(sizes); i++)
        for (int channels = 1; channels <= 3; channels += 2)
            check_against_plain(small_shape(channels, (int)i % 3 * 16), sizes[i][0], sizes[i][1]);
}

TEST(cascade_has_no_seam_between_tiles_or_bands) {
    const mrf_cascade_shape shape = {1, 16, 3, {{4, 16, 16}, {2, 16, 16}, {4, 16, 16}}};
    check_against_plain(shape, 530, 9);
    check_against_plain(shape, 3, 8400);
}

TEST(cascade_gives_the_same_bytes_for_any_thread_count) {
    enum { WIDTH = 263, HEIGHT = 141 };
    mrf_cascade *cascade = shaken_cascade(small_shape(3, 16));
    const mrf_noise noise = awkward_noise(3);
    float *noisy = clipped_scene(WIDTH, HEIGHT, 3, 20);
    FOR_EACH_ISA(isa) {
        float *alone = solve(cascade, noisy, WIDTH, HEIGHT, &noise, &(mrf_context){.isa = isa});
        mrf_context many = test_hostile_context(isa);
        many.threads = 7;
        float *shared = solve(cascade, noisy, WIDTH, HEIGHT, &noise, &many);
        for (int i = 0; i < WIDTH * HEIGHT * 3; i++)
            CHECK(alone[i] == shared[i]);
        free(alone);
        free(shared);
    }
    free(noisy);
    mrf_cascade_free(cascade);
}

/* Two threads cut these widths into four tiles, and one into three. */
TEST(cascade_gives_the_same_bytes_wherever_tiles_are_cut) {
    enum { HEIGHT = 16 };
    mrf_cascade *cascade = shaken_cascade(small_shape(1, 16));
    const mrf_noise noise = awkward_noise(1);
    for (int width = 1028; width < 1028 + 3 * 64; width += 4) {
        float *noisy = clipped_scene(width, HEIGHT, 1, 20);
        mrf_context context = {.isa = mrf_isa_best(), .threads = 1};
        float *three = solve(cascade, noisy, width, HEIGHT, &noise, &context);
        context.threads = 2;
        float *four = solve(cascade, noisy, width, HEIGHT, &noise, &context);
        for (int i = 0; i < width * HEIGHT; i++)
            CHECK(three[i] == four[i]);
        free(four);
        free(three);
        free(noisy);
    }
    mrf_cascade_free(cascade);
}

TEST(cascade_leaves_a_noiseless_picture_alone) {
    mrf_cascade *cascade = shaken_cascade(small_shape(3, 16));
    const mrf_noise noise = mrf_noise_white(3, 0);
    float *clean = clipped_scene(20, 20, 3, 5),
          *result = solve(cascade, clean, 20, 20, &noise, &(mrf_context){.isa = mrf_isa_best()});
    for (int i = 0; i < 20 * 20 * 3; i++)
        CHECK_NEAR(result[i], clean[i], 1e-3);
    free(clean);
    free(result);
    mrf_cascade_free(cascade);
}

/* Of the change's root mean square over each 12×12 pixels. */
static double largest_change(const float *before, const float *after, int width, int height, int channels) {
    double largest = 0;
    for (int place = 0; place < (width - 11) * (height - 11); place++) {
        double squares = 0;
        for (int i = 0; i < 144 * channels; i++) {
            const int at = ((place / (width - 11) + i / channels / 12) * width + place % (width - 11) +
                            i / channels % 12) *
                               channels +
                           i % channels;
            squares += pow(after[at] - before[at], 2);
        }
        CHECK(isfinite(squares));
        largest = fmax(largest, sqrt(squares / (144 * channels)));
    }
    return largest;
}

static double detail_of(const float *pixels, int width, int height, int channels) {
    const int row = width * channels;
    double sum = 0;
    for (int i = row; i < row * (height - 1); i++)
        if (i % row >= channels && i % row < row - channels)
            sum += pow(pixels[i - row] + pixels[i + row] + pixels[i - channels] + pixels[i + channels] -
                           4.0 * pixels[i],
                       2);
    return sum;
}

static void draw_odd_picture(float *pixels, int width, int count, mrf_random *random) {
    const int kind = mrf_random_below(random, 5), period = 1 + mrf_random_below(random, 7);
    const float height = mrf_random_log_uniform(random, 1, 1e5F),
                sigma = mrf_random_log_uniform(random, 0.01F, 50);
    for (int i = 0; i < count; i++) {
        const int x = i % width, y = i / width;
        const bool is_lit = kind == 0   ? (x / period + y / period) % 2
                            : kind == 1 ? x % (period + 1) == 0
                            : kind == 2 ? mrf_random_chance(random, 0.01F)
                                        : kind == 3 && x > y;
        pixels[i] = (is_lit ? height : 0) + sigma * mrf_random_normal(random);
    }
}

TEST(cascade_with_any_weights_changes_little_more_than_the_noise_and_adds_no_pattern) {
    enum { WIDTH = 44, HEIGHT = 28 };
    int changed = 0;
    for (int trial = 0; trial < 120; trial++) {
        mrf_random random = mrf_random_stream(12, trial);
        const int channels = trial % 2 ? 3 : 1;
        mrf_cascade *cascade = shaken_cascade(small_shape(channels, 16));
        const float wildness = mrf_random_log_uniform(&random, 0.01F, 3000);
        for (size_t i = 0; i < cascade->stage_weight_count; i++)
            cascade->weights[i] *= expf(mrf_random_uniform(&random, 0, log1pf(wildness)));
        float noisy[WIDTH * HEIGHT * 3];
        draw_odd_picture(noisy, WIDTH * channels, WIDTH * HEIGHT * channels, &random);
        const float sigma = mrf_random_log_uniform(&random, 0.05F, 2000);
        const mrf_noise noise = mrf_noise_white(channels, sigma);
        float *result = solve(cascade, noisy, WIDTH, HEIGHT, &noise, &(mrf_context){.isa = mrf_isa_best()});
        const double change = largest_change(noisy, result, WIDTH, HEIGHT, channels);
        CHECK(change <= 1.5 * MRF_MOST_CHANGE * sigma + 0.02);
        CHECK(detail_of(result, WIDTH, HEIGHT, channels) <=
              (1 + 2 * MRF_DETAIL_GROWTH) * detail_of(noisy, WIDTH, HEIGHT, channels) +
                  WIDTH * HEIGHT * channels * pow(MRF_FREE_DETAIL * sigma, 2));
        changed += change > 0.1 * sigma;
        free(result);
        mrf_cascade_free(cascade);
    }
    CHECK(changed > 30);
}

/* Brightness can leave only across the picture's edge, and a wide flat border keeps it from getting there. */
TEST(cascade_stages_with_any_parameters_keep_each_channels_mean) {
    enum { WIDTH = 104, BORDER = 36, SAMPLES = WIDTH * WIDTH * 3 };
    mrf_cascade *cascade = shaken_cascade(small_shape(3, 16));
    float *noisy = clipped_scene(WIDTH, WIDTH, 3, 20);
    for (int i = 0; i < SAMPLES; i++) {
        const int x = i / 3 % WIDTH, y = i / 3 / WIDTH;
        if (mrf_min(x, y) < BORDER || mrf_max(x, y) >= WIDTH - BORDER)
            noisy[i] = 30;
    }
    const mrf_source source = mrf_array_source(noisy, WIDTH, WIDTH, 3);
    mrf_noise_map map = map_of(cascade, &source);
    map.tones.pile_low = -INFINITY;
    map.tones.pile_high = INFINITY;
    double *result = plain_cascade_solve(cascade, noisy, WIDTH, WIDTH, NULL,
                                         (mrf_found_noise){&map, 1, 1, .left = 0}, false);
    double sums[3] = {0}, moved = 0;
    for (int i = 0; i < SAMPLES; i++) {
        sums[i % 3] += result[i] - noisy[i];
        moved += fabs(result[i] - noisy[i]);
    }
    CHECK(moved > 100);
    for (int c = 0; c < 3; c++)
        CHECK_NEAR(sums[c], 0, 5e-4 * moved);
    mrf_noise_map_free(&map);
    free(result);
    free(noisy);
    mrf_cascade_free(cascade);
}

TEST(cascade_gives_the_same_result_once_deepened) {
    const mrf_cascade_shape shape = {1, 16, 4, {{4, 32, 16}, {2, 16, 16}, {4, 48, 32}, {2, 32, 16}}};
    mrf_error error;
    mrf_cascade *cascade = shaken_cascade(shape), *deeper = mrf_cascade_deepened(cascade, 2, &error);
    CHECK_OK(deeper, error);
    CHECK(deeper->shape.stage_count == 6 && deeper->shape.stages[4].filters == 48);
    CHECK(!mrf_cascade_deepened(cascade, 3, &error) && error.status == MRF_INVALID);
    CHECK(!mrf_cascade_deepened(cascade, -3, &error) && error.status == MRF_INVALID);
    const mrf_noise noise = awkward_noise(1);
    const mrf_context context = {.isa = mrf_isa_best()};
    float *noisy = clipped_scene(30, 21, 1, 20), *before = solve(cascade, noisy, 30, 21, &noise, &context),
          *after = solve(deeper, noisy, 30, 21, &noise, &context);
    for (int i = 0; i < 30 * 21; i++)
        CHECK(after[i] == before[i]);
    free(after);
    free(before);
    free(noisy);
    mrf_cascade_free(deeper);
    mrf_cascade_free(cascade);
}

TEST(cascade_loses_its_middle_stages_and_keeps_the_others_whole) {
    const mrf_cascade_shape shape = {1, 16, 3, {{4, 32, 16}, {2, 16, 16}, {4, 48, 32}}};
    mrf_error error;
    mrf_cascade *cascade = shaken_cascade(shape), *deeper = mrf_cascade_deepened(cascade, 1, &error);
    CHECK_OK(deeper, error);
    mrf_cascade *ends = mrf_cascade_deepened(deeper, -2, &error);
    CHECK_OK(ends, error);
    CHECK(ends->shape.stage_count == 2);
    for (int i = 0; i < 2 * MRF_TENSORS; i++) {
        const mrf_tensor kept = ends->stages[i % 2].tensors[i / 2],
                         first = cascade->stages[i % 2 ? 2 : 0].tensors[i / 2];
        CHECK(kept.rows == first.rows && kept.columns == first.columns);
        for (size_t at = 0; at < mrf_tensor_size(kept); at++)
            CHECK(ends->weights[kept.offset + at] == cascade->weights[first.offset + at]);
    }
    mrf_cascade_free(ends);
    mrf_cascade_free(deeper);
    mrf_cascade_free(cascade);
}

/* Every third unit has no effect, and half of the other v have none either. */
static void idle_units(const mrf_stage *stage, float *weights, float *squares) {
    const mrf_tensor *tensors = stage->tensors;
    const mrf_gain_places places = mrf_stage_gain_places(stage);
    const size_t filters = (size_t)stage->filters, groups = (size_t)stage->groups;
    for (size_t k = 0; k < filters; k += 3) {
        memset(weights + tensors[MRF_GATHER].offset + k * groups, 0, groups * sizeof(float));
        memset(weights + tensors[MRF_SYNTHESIS].offset + k * tensors[MRF_SYNTHESIS].columns, 0,
               tensors[MRF_SYNTHESIS].columns * sizeof(float));
        squares[tensors[MRF_RESPONSE].offset + k] = squares[tensors[MRF_RESPONSE].offset + places.gamma + k] =
            0;
    }
    for (size_t g = 0; g < groups; g += 3) {
        memset(weights + tensors[MRF_CONTEXT_IN].offset + g * groups, 0, groups * sizeof(float));
        memset(weights + tensors[MRF_SPREAD].offset + g * filters, 0, filters * sizeof(float));
        squares[tensors[MRF_RESPONSE].offset + places.beta + g] = 0;
        for (size_t v = g + 1; v < g + 3; v++) {
            memset(weights + tensors[MRF_SPREAD].offset + (groups + v) * filters, 0, filters * sizeof(float));
            for (size_t tap = 0; tap < 9; tap++)
                squares[tensors[MRF_CONTEXT].offset + tap * groups + v] = 0;
        }
    }
}

TEST(cascade_gives_the_same_result_without_its_idle_units) {
    const mrf_cascade_shape wide = {3, 16, 2, {{4, 48, 48}, {2, 48, 48}}},
                            shape = {3, 16, 2, {{4, 32, 32}, {2, 32, 32}}};
    mrf_cascade *cascade = shaken_cascade(wide);
    float *squares = calloc(cascade->weight_count, sizeof(float));
    CHECK(squares);
    mrf_random random = mrf_random_stream(6, 0);
    for (size_t i = 0; i < cascade->weight_count; i++)
        squares[i] = mrf_random_uniform(&random, 0.1F, 1);
    for (int i = 0; i < wide.stage_count; i++)
        idle_units(&cascade->stages[i], cascade->weights, squares);
    mrf_error error;
    mrf_cascade *narrow = mrf_cascade_narrowed(cascade, &shape, squares, &error);
    CHECK_OK(narrow, error);
    CHECK(narrow->stages[1].filters == 32 && narrow->stages[1].groups == 32);
    CHECK(!mrf_cascade_narrowed(narrow, &wide, squares, &error) && error.status == MRF_INVALID);
    const mrf_noise noise = awkward_noise(3);
    const mrf_context context = {.isa = MRF_ISA_BASELINE};
    float *noisy = clipped_scene(30, 21, 3, 20);
    mrf_problem problem = {mrf_array_source(noisy, 30, 21, 3), .noise = &noise};
    mrf_noise_map map = map_of(narrow, &problem.observed);
    problem.found = (mrf_found_noise){&map, 1, 1, .left = 0};
    float *before = solve_problem(cascade, problem, &context),
          *after = solve_problem(narrow, problem, &context);
    for (int i = 0; i < 30 * 21 * 3; i++)
        CHECK_NEAR(after[i], before[i], 1e-3);
    CHECK(largest_change(noisy, after, 30, 21, 3) > 1);
    mrf_noise_map_free(&map);
    free(after);
    free(before);
    free(noisy);
    free(squares);
    mrf_cascade_free(narrow);
    mrf_cascade_free(cascade);
}

TEST(cascade_clip_bias_matches_the_gaussian_integral) {
    for (int step = 0; step < 50; step++) {
        const double value = 0.1 * step, sigma = 20;
        const double mean = value * erfc(-value / M_SQRT2) / 2 + exp(-value * value / 2) / sqrt(2 * M_PI);
        CHECK_NEAR(mrf_clip_bias((mrf_clip){0, 20}, (float)(sigma * mean)), sigma * (mean - value),
                   0.015 * sigma);
        CHECK_NEAR(mrf_clip_bias((mrf_clip){255, -20}, (float)(255 - sigma * mean)), sigma * (value - mean),
                   0.015 * sigma);
    }
}

static double plain_loss(mrf_learner *learner, const mrf_example *example) {
    mrf_cascade *cascade = cascade_of(learner);
    const mrf_source source = mrf_array_source(example->noisy, SIDE, SIDE, example->channels);
    mrf_noise_map map = map_of(cascade, &source);
    map.is_clipped_low = true;
    const mrf_found_noise found = {example->upload ? &map : NULL, 1, 1, .left = 0};
    double *result = plain_cascade_solve(cascade, example->noisy, SIDE, SIDE, example->noise, found, false),
           squares = 0;
    mrf_noise_map_free(&map);
    const int count = SIDE * SIDE * example->channels;
    for (int i = 0; i < count; i++)
        squares += pow(result[i] - example->clean[i], 2) / count;
    free(result);
    mrf_cascade_free(cascade);
    return log(squares / (example->sigma * example->sigma) + 0.02);
}

static float *gradient_on(mrf_cascade_shape shape, mrf_isa isa, const mrf_example *example, double *loss) {
    mrf_learner *learner = shaken_learner(shape, isa);
    float *gradient = calloc(learner->parameter_count, sizeof(float));
    void *scratch = mrf_allocate(learner->scratch_bytes, 1);
    CHECK(gradient && scratch);
    memset(gradient, 0xff, learner->parameter_count * sizeof(float));
    learner->prepare(learner);
    *loss = learner->gradient(learner, example, gradient, memset(scratch, 0xff, learner->scratch_bytes));
    learner->finish_gradient(learner, gradient);
    mrf_free(scratch);
    learner->free(learner);
    return gradient;
}

/* The slope of the plain loss along random signs on one tensor. */
static double finite_difference(mrf_learner *learner, const mrf_example *example, mrf_tensor tensor,
                                const float *signs) {
    const float step = 1e-4F;
    float *parameters = learner->parameters + tensor.offset,
          *before = malloc(mrf_tensor_size(tensor) * sizeof(float));
    CHECK(before);
    memcpy(before, parameters, mrf_tensor_size(tensor) * sizeof(float));
    double slope = 0;
    for (int direction = -1; direction <= 1; direction += 2) {
        for (size_t i = 0; i < mrf_tensor_size(tensor); i++)
            parameters[i] = before[i] + (float)direction * step * signs[tensor.offset + i];
        slope += direction * plain_loss(learner, example) / (2 * step);
    }
    memcpy(parameters, before, mrf_tensor_size(tensor) * sizeof(float));
    free(before);
    return slope;
}

static void check_gradient(mrf_cascade_shape shape, bool finds_noise) {
    const mrf_noise noise = awkward_noise(shape.channels);
    float *clean = clipped_scene(SIDE, SIDE, shape.channels, 0),
          *noisy = clipped_scene(SIDE, SIDE, shape.channels, 20);
    const mrf_source source = mrf_array_source(noisy, SIDE, SIDE, shape.channels);
    const mrf_upload upload = {SIDE, shape.channels, noisy, .tones = mrf_tones_of(&source, NULL),
                               .is_clipped_low = true};
    const mrf_example example = {
        SIDE, shape.channels, clean, noisy, &noise, .sigma = 20, .upload = finds_noise ? &upload : NULL};
    mrf_learner *learner = shaken_learner(shape, MRF_ISA_BASELINE);
    mrf_cascade *layout = cascade_of(learner);
    float *signs = calloc(learner->parameter_count, sizeof(float)), *gradients[MRF_ISA_COUNT] = {0};
    CHECK(signs);
    mrf_random random = mrf_random_stream(4, 0);
    for (size_t i = 0; i < learner->parameter_count; i++)
        signs[i] = (float)(2 * mrf_random_below(&random, 2) - 1);
    FOR_EACH_ISA(isa) {
        double loss = 0;
        gradients[isa] = gradient_on(shape, isa, &example, &loss);
        CHECK_NEAR(loss, plain_loss(learner, &example), rounds_products(isa) ? 0.01 : 1e-4);
    }
    for (int i = 0; i < shape.stage_count * MRF_TENSORS; i++) {
        const mrf_tensor tensor = layout->stages[i / MRF_TENSORS].tensors[i % MRF_TENSORS];
        const double expected = finite_difference(learner, &example, tensor, signs);
        for (size_t isa = 0; isa < MRF_COUNT(gradients) && gradients[isa]; isa++) {
            double slope = 0, squares = 0;
            for (size_t j = tensor.offset; j < tensor.offset + mrf_tensor_size(tensor); j++) {
                slope += gradients[isa][j] * signs[j];
                squares += gradients[isa][j] * gradients[isa][j];
            }
            CHECK(squares > 0 || (i % MRF_TENSORS == MRF_STEERING && !finds_noise));
            /* Each v starts at its bend, where rounding may turn its slope on or off. */
            const int name = i % MRF_TENSORS;
            const bool is_bent = name == MRF_CONTEXT_IN || name == MRF_CONTEXT || name == MRF_GUIDANCE;
            CHECK_NEAR(slope, expected,
                       (!rounds_products(isa) ? 0.03
                        : is_bent             ? 0.5
                                              : 0.15) *
                           sqrt(squares));
        }
    }
    for (size_t isa = 0; isa < MRF_COUNT(gradients); isa++)
        free(gradients[isa]);
    free(signs);
    free(clean);
    free(noisy);
    mrf_cascade_free(layout);
    learner->free(learner);
}

TEST(cascade_gradient_matches_finite_differences) {
    check_gradient(small_shape(1, 16), true);
    check_gradient(small_shape(3, 32), true);
    check_gradient(small_shape(1, 0), false);
}

TEST(cascade_training_from_a_model_starts_at_that_model) {
    mrf_model from = {MRF_KIND_CASCADE, .grey = shaken_cascade(small_shape(1, 16)),
                      .colour = shaken_cascade(small_shape(3, 0))},
              rebuilt;
    mrf_error error;
    mrf_learner *learner = mrf_cascade_learner_new(
        &(mrf_cascade_training){
            {.channels = 1}, &from, SIDE, 1, MRF_ISA_BASELINE, .survey = mrf_cascade_survey(from.grey)},
        &error);
    CHECK_OK(learner, error);
    learner->prepare(learner);
    CHECK_OK(learner->build_model(learner, &rebuilt, &error), error);
    for (size_t i = 0; i < from.grey->weight_count; i++)
        CHECK_NEAR(rebuilt.grey->weights[i], from.grey->weights[i], 1e-6);
    for (size_t i = 0; i < from.colour->weight_count; i++)
        CHECK(rebuilt.colour->weights[i] == from.colour->weights[i]);
    learner->free(learner);
    mrf_model_free(&from);
    mrf_model_free(&rebuilt);
}
