#include "core/base/memory.h"
#include "core/train/example.h"
#include "core/train/optimiser.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

enum { ROWS = 12, COLUMNS = 7, LOOSE = 3, PARAMETERS = LOOSE + ROWS * COLUMNS + LOOSE };

/* Least squares toward a known matrix, from inputs that nearly all point one way. Returns the error left. */
static double fit(int matrix_count) {
    float parameters[PARAMETERS] = {0}, truth[PARAMETERS], gradient[PARAMETERS];
    const mrf_matrix_block block = {LOOSE, ROWS, COLUMNS};
    mrf_learner learner = {.parameter_count = PARAMETERS,
                           .parameters = parameters,
                           .matrix_count = matrix_count,
                           .matrices = &block};
    float *state = mrf_allocate_zeroed(mrf_optimiser_floats(&learner), sizeof(float));
    CHECK(state);
    mrf_random random = mrf_random_stream(1, 1);
    mrf_random_normals(&random, PARAMETERS, truth);
    const mrf_context context = test_hostile_context(MRF_ISA_BASELINE);
    for (int step = 1; step <= 600; step++) {
        for (int i = 0; i < PARAMETERS; i++)
            gradient[i] = parameters[i] - truth[i];
        for (int column = 0; column < COLUMNS; column++) {
            float sum = 0;
            for (int row = 0; row < ROWS; row++)
                sum += gradient[LOOSE + row * COLUMNS + column];
            const float shake = 30 * mrf_random_normal(&random);
            for (int row = 0; row < ROWS; row++)
                gradient[LOOSE + row * COLUMNS + column] += 100 * sum + shake;
        }
        mrf_error error;
        CHECK_OK(mrf_optimiser_step(&learner, state, gradient, step, 0.05F * (float)(601 - step) / 600,
                                    &context, &error),
                 error);
    }
    double squares = 0;
    for (int i = 0; i < PARAMETERS; i++)
        squares += pow(parameters[i] - truth[i], 2) / PARAMETERS;
    mrf_free(state);
    return sqrt(squares);
}

TEST(train_soap_solves_a_badly_conditioned_problem_that_adam_cannot) {
    CHECK(fit(1) < 0.2);
    CHECK(fit(0) > 0.5);
}

TEST(train_drawings_stay_on_the_scale_and_have_sharp_edges) {
    enum { SIDE = 32, SAMPLES = SIDE * SIDE * 3 };
    const float grey[3] = {120, 130, 110};
    const mrf_training_picture picture = {.clean = mrf_array_source(grey, 1, 1, 3)};
    const mrf_example_recipe recipe = {SIDE, 2, 20, .drawn_share = 1};
    void *memory = mrf_allocate(mrf_example_bytes(&recipe, 3), 1);
    CHECK(memory);
    int with_edges = 0;
    for (int seed = 0; seed < 100; seed++) {
        const float *clean = mrf_example_draw(&recipe, &picture, mrf_random_stream(6, seed), memory).clean;
        float steepest = 0;
        for (int i = 3 * SIDE; i < SAMPLES; i++) {
            CHECK(clean[i] > -0.01F && clean[i] < 255.01F);
            steepest = fmaxf(steepest, fabsf(clean[i] - clean[i - 3 * SIDE]));
        }
        with_edges += steepest > 50;
    }
    CHECK(with_edges > 70);
    mrf_free(memory);
}

TEST(train_examples_have_the_noise_that_they_describe) {
    enum { SIDE = 32, SAMPLES = SIDE * SIDE * 3 };
    const float grey[3] = {120, 130, 110};
    const mrf_training_picture picture = {.clean = mrf_array_source(grey, 1, 1, 3)};
    const mrf_example_recipe recipe = {SIDE, 2, 20, 0.2F, .camera_share = 0.5F};
    void *memory = mrf_allocate(mrf_example_bytes(&recipe, 3), 1);
    CHECK(memory);
    double mean_log_ratio = 0;
    for (int seed = 0; seed < 60; seed++) {
        const mrf_example example = mrf_example_draw(&recipe, &picture, mrf_random_stream(3, seed), memory);
        double squares = 0;
        for (int i = 0; i < SAMPLES; i++)
            squares += pow(example.noisy[i] - example.clean[i], 2) / SAMPLES;
        CHECK_NEAR(log(sqrt(squares) / example.sigma), 0, 0.35);
        mean_log_ratio += log(sqrt(squares) / example.sigma) / 60;
    }
    CHECK_NEAR(mean_log_ratio, 0, 0.03);
    mrf_free(memory);
}

TEST(train_pairs_are_cut_at_the_same_place) {
    enum { WIDTH = 40, HEIGHT = 9, SIDE = 16 };
    float clean[WIDTH * HEIGHT], noisy[WIDTH * HEIGHT];
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        noisy[i] = (clean[i] = (float)i) + 0.5F;
    const mrf_training_picture pair = {mrf_array_source(clean, WIDTH, HEIGHT, 1),
                                       mrf_array_source(noisy, WIDTH, HEIGHT, 1), .sigma = 3};
    void *memory = mrf_allocate(mrf_example_bytes(&(mrf_example_recipe){.side = SIDE}, 1), 1);
    CHECK(memory);
    for (int seed = 0; seed < 20; seed++) {
        const mrf_example example =
            mrf_example_draw(&(mrf_example_recipe){.side = SIDE}, &pair, mrf_random_stream(4, seed), memory);
        CHECK(fabsf(example.clean[1] - example.clean[0]) == 1); /* rows stay rows */
        for (int i = 0; i < SIDE * SIDE; i++)
            CHECK(example.noisy[i] == example.clean[i] + 0.5F);
    }
    mrf_free(memory);
}
