#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/order.h"
#include "core/base/random.h"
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

TEST(planes_keep_the_sum_of_any_area) {
    enum { SIDE = 64, AREA = 24 };
    static uint16_t samples[SIDE * SIDE];
    const mrf_image image = {SIDE, SIDE, 1, .type = MRF_U16, .samples = samples};
    FOR_EACH_ISA(isa) {
        for (int hundredths = 0; hundredths < 200; hundredths += 7) {
            mrf_planes planes = {&image, 0, 1, {0, 50}, isa, .keeps_sums = true};
            const mrf_sink sink = mrf_planes_sink(&planes);
            float levels[SIDE];
            for (int x = 0; x < SIDE; x++)
                levels[x] = (float)hundredths / 2;
            for (int y = 0; y < SIDE; y++)
                sink.write(&sink, 0, y, SIDE, levels);
            double sum = 0;
            for (int y = hundredths % 40; y < hundredths % 40 + AREA; y++)
                for (int x = hundredths % 33; x < hundredths % 33 + AREA; x++)
                    sum += samples[y * SIDE + x];
            CHECK_NEAR(sum / AREA / AREA, hundredths / 100.0, hundredths % 100 ? 0.015 : 0);
        }
    }
}
