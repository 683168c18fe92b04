#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/order.h"
#include "core/base/random.h"
#include "core/noise/fit.h"
#include "core/restore/planes.h"
#include "tests/unit/harness.h"

#include <stdlib.h>
#include <string.h>

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

TEST(order_statistics_match_a_sort) {
    mrf_random random = mrf_random_stream(1, 0);
    for (int trial = 0; trial < 500; trial++) {
        double values[60], sorted[60];
        const int count = 1 + mrf_random_below(&random, 60), distinct = 1 + mrf_random_below(&random, 40);
        for (int i = 0; i < count; i++) {
            const int value = mrf_random_below(&random, distinct);
            sorted[i] = values[i] = value == 3 ? INFINITY : value == 4 ? -INFINITY : (double)value;
        }
        qsort(sorted, (size_t)count, sizeof *sorted, compare_doubles);
        const int rank = mrf_random_below(&random, count);
        CHECK(mrf_order_statistic(values, (size_t)count, (size_t)rank) == sorted[rank]);
    }
}

static void check_round_trip(mrf_sample_type type, int stride, int channels, mrf_isa isa) {
    enum { WIDTH = 83 };
    double storage[WIDTH * 4] = {0};
    const mrf_image image = {WIDTH, 1, stride, .type = type, .samples = storage};
    mrf_planes planes = {&image, stride - channels, channels, mrf_nominal_scale(type), .isa = isa};
    float levels[WIDTH * 3], back[WIDTH * 3];
    mrf_random random = mrf_random_stream(2, type);
    for (int i = 0; i < WIDTH * channels; i++)
        levels[i] = mrf_random_uniform(&random, -40, 300);
    const mrf_sink sink = mrf_planes_sink(&planes);
    const mrf_source source = mrf_planes_source(&planes);
    sink.write(&sink, 0, 0, WIDTH, levels);
    source.read(&source, 0, 0, WIDTH, back);
    for (int i = 0; i < WIDTH * channels; i++)
        CHECK_NEAR(back[i], mrf_is_float(type) ? levels[i] : mrf_clamp(levels[i], 0, 255),
                   1e-4 + (mrf_is_float(type) ? 0 : planes.scale.gain / 2));
    for (int i = 0; i < WIDTH * stride; i++)
        CHECK(i % stride >= planes.first_channel || mrf_sample_get(&image, (size_t)i) == 0);
}

TEST(planes_round_and_clip_every_type_and_layout) {
    static const int layouts[][2] = {{1, 1}, {2, 1}, {3, 3}, {4, 3}, {4, 1}};
    FOR_EACH_ISA(isa)
    for (mrf_sample_type type = MRF_U8; type <= MRF_F64; type++)
        for (size_t i = 0; i < MRF_COUNT(layouts); i++)
            check_round_trip(type, layouts[i][0], layouts[i][1], isa);
}

static double dct_coefficient(const float *corner, int row_floats, int u, int v) {
    double sum = 0;
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
            sum += corner[y * row_floats + 3 * x] * cos(M_PI * u * (x + 0.5) / 8) *
                   cos(M_PI * v * (y + 0.5) / 8);
    return sum * sqrt((u ? 0.25 : 0.125) * (v ? 0.25 : 0.125));
}

TEST(noise_blocks_match_the_definition_of_the_dct) {
    float pixels[16 * 16 * 3];
    mrf_random random = mrf_random_stream(3, 0);
    mrf_random_normals(&random, MRF_COUNT(pixels), pixels);
    const float *last_block = &pixels[(8 * 16 + 8) * 3];
    double sums[MRF_NOISE_BANDS] = {0}, counts[MRF_NOISE_BANDS] = {0};
    for (int i = 1; i < 64; i++) {
        const int band = mrf_noise_band(i % 8, i / 8);
        sums[band] +=
            dct_coefficient(last_block, 48, i % 8, i / 8) * dct_coefficient(last_block + 2, 48, i % 8, i / 8);
        counts[band]++;
    }
    FOR_EACH_ISA(isa) {
        const mrf_context context = test_hostile_context(isa);
        mrf_block_set set;
        mrf_error error;
        const mrf_noisy_page page = {mrf_array_source(pixels, 16, 16, 3), NULL};
        CHECK_OK(mrf_sample_blocks(&page, 1, &context, &set, &error), error);
        CHECK(set.count == MRF_PATCH_BLOCKS);
        CHECK_NEAR(set.blocks[3].mean[1], dct_coefficient(last_block + 1, 48, 0, 0) / 8, 1e-5);
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            CHECK_NEAR(set.blocks[3].products[MRF_RED_BLUE][band], sums[band] / counts[band], 1e-5);
        mrf_free(set.blocks);
    }
}

TEST(variance_kept_matches_a_clipped_gaussian) {
    mrf_noise noise = mrf_noise_white(1, 1);
    noise.clip_low = 0;
    for (int step = -4; step < 16; step++) {
        const double z = step / 4.0, density = exp(-z * z / 2) / sqrt(2 * M_PI),
                     above = erfc(-z / M_SQRT2) / 2;
        const double mean = z * above + density, variance = (z * z + 1) * above + z * density - mean * mean;
        CHECK_NEAR(mrf_variance_kept(&noise, (float)mean, 1), variance, 0.01);
    }
}

static bool is_sound(const mrf_measurement *found) {
    bool sound = isfinite(found->sigma) && found->sigma >= 0;
    for (int c = 0; c < found->noise.channels; c++) {
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            sound &= isfinite(found->noise.deviation[c][knot]) && found->noise.deviation[c][knot] >= 0;
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            sound &= isfinite(found->noise.spectrum[c][band]) && found->noise.spectrum[c][band] > 0;
    }
    return sound;
}

TEST(any_picture_gets_a_finite_measurement_in_any_order_of_tasks) {
    enum { MOST = 70 };
    static float pixels[MOST * MOST * 3];
    const mrf_context plain = {.isa = mrf_isa_best()}, hostile = test_hostile_context(plain.isa);
    for (int trial = 0; trial < 600; trial++) {
        mrf_random random = mrf_random_stream(4, (uint64_t)trial);
        const int width = 1 + mrf_random_below(&random, MOST), height = 1 + mrf_random_below(&random, MOST);
        const int channels = trial % 2 ? 3 : 1, period = 1 + mrf_random_below(&random, 6);
        const float mean = mrf_random_uniform(&random, -50, 300),
                    sigma = mrf_random_log_uniform(&random, 1e-5F, 2e3F);
        const mrf_limits piles = trial % 3 ? (mrf_limits){-INFINITY, INFINITY} : (mrf_limits){0, 255};
        for (int i = 0; i < width * height * channels; i++) {
            const float wave = trial % 5 ? mrf_random_normal(&random) : (float)(i % 7);
            pixels[i] = mrf_clamp(mean + (i % period ? 0 : sigma * wave), piles.low, piles.high);
        }
        const mrf_noisy_page page = {mrf_array_source(pixels, width, height, channels), NULL};
        mrf_measurement first, second;
        mrf_error error;
        CHECK_OK(mrf_noise_measure(&page, 1, piles, &plain, &first, &error), error);
        CHECK_OK(mrf_noise_measure(&page, 1, piles, &hostile, &second, &error), error);
        CHECK(is_sound(&first) && first.sigma == second.sigma);
        CHECK(first.sigma < 20 * sigma + 0.1);
    }
}
