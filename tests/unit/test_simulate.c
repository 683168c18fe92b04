#include "core/base/memory.h"
#include "core/simulate/sensor.h"
#include "core/simulate/upload.h"
#include "tests/unit/harness.h"

#include <string.h>

enum { SIDE = 96, PIXELS = SIDE * SIDE };

TEST(simulated_normals_have_a_gaussians_moments) {
    enum { COUNT = 1 << 18 };
    static float values[COUNT];
    FOR_EACH_ISA(isa) {
        mrf_random random = mrf_random_stream(1, 0);
        mrf_plane_kernels_for(isa)->normals(&random, COUNT, values);
        double mean = 0, squares = 0, fourths = 0, neighbours = 0;
        for (int i = 0; i < COUNT; i++) {
            mean += values[i] / COUNT;
            squares += pow(values[i], 2) / COUNT;
            fourths += pow(values[i], 4) / COUNT;
            neighbours += values[i] * (values[(i + 1) % COUNT] + values[(i + COUNT / 2) % COUNT]) / COUNT;
        }
        CHECK_NEAR(mean, 0, 0.01);
        CHECK_NEAR(squares, 1, 0.01);
        CHECK_NEAR(fourths, 3, 0.08);
        CHECK_NEAR(neighbours, 0, 0.015);
    }
}

/* The DCT is orthonormal, so rounding to steps of s leaves an error of s² / 12 in the pixels too. */
TEST(simulated_jpeg_rounds_coefficients) {
    static float plane[PIXELS], before[PIXELS], spare[PIXELS];
    float steps[8][8];
    for (int i = 0; i < 64; i++)
        steps[i / 8][i % 8] = 0.5F;
    FOR_EACH_ISA(isa) {
        mrf_random random = mrf_random_stream(2, 0);
        mrf_random_normals(&random, PIXELS, before);
        mrf_plane_kernels_for(isa)->quantise(memcpy(plane, before, sizeof plane), SIDE, 3, steps, spare);
        double squares = 0;
        for (int i = 0; i < PIXELS; i++)
            squares += pow(plane[i] - before[i], 2) / PIXELS;
        CHECK_NEAR(squares, 0.25 / 12, 0.001);
    }
}

TEST(simulated_resizing_and_blurring_keep_a_ramp) {
    static float plane[PIXELS], spare[2 * 128 * 128], result[128 * 128];
    for (int i = 0; i < PIXELS; i++)
        plane[i] = (float)(i % SIDE) + 0.5F;
    FOR_EACH_ISA(isa) {
        mrf_plane_kernels_for(isa)->resize(plane, SIDE, 64, 0.5F, spare, 128, result);
        for (int x = 4; x < 128; x++)
            CHECK_NEAR(result[50 * 128 + x], (x + 0.5) / 2, 1e-3);
        mrf_plane_kernels_for(isa)->blur(plane, SIDE, 2, 3, spare, result);
        for (int x = 8; x < SIDE - 8; x++)
            CHECK_NEAR(result[x], plane[x], 1e-3);
    }
}

TEST(simulated_photons_have_no_bias_and_a_counts_variance) {
    static float scene[PIXELS], noise[PIXELS], work[PIXELS], spare[2 * PIXELS];
    int ideal = 0;
    for (int seed = 0; seed < 40; seed++) {
        mrf_random random = mrf_random_stream(5, seed);
        const mrf_canvas canvas = {
            SIDE, PIXELS, 1, mrf_plane_kernels_for(mrf_isa_best()), &random, {scene}, {noise}, {work}, spare};
        const float light = seed % 2 ? 3 : 200;
        mrf_canvas_fill(&canvas, scene, light);
        const mrf_detector detector = mrf_sensor_photons(&canvas, 4);
        const double deviation = mrf_canvas_root_mean_square(&canvas, noise);
        double mean = 0;
        for (int i = 0; i < PIXELS; i++)
            mean += noise[i] / PIXELS;
        CHECK_NEAR(mean / deviation, 0, 0.08);
        if (detector.read == 0)
            CHECK_NEAR(deviation / sqrtf(4 * light), 1, 0.04);
        ideal += detector.read == 0;
    }
    CHECK(ideal > 5);
}

TEST(any_simulated_upload_is_finite_and_its_noise_adds_up) {
    static float photograph[40 * 30 * 3];
    for (size_t i = 0; i < MRF_COUNT(photograph); i++)
        photograph[i] = (float)(i / 21 % 5 * 60);
    void *memory = mrf_allocate(mrf_upload_bytes(64, 3), 1);
    CHECK(memory);
    int with_faults = 0;
    for (int seed = 0; seed < 600; seed++) {
        const mrf_source source = mrf_array_source(photograph, 40, 30, seed % 2 ? 3 : 1);
        mrf_random random = mrf_random_stream(6, seed);
        const mrf_upload upload =
            mrf_upload_simulate((mrf_upload_order){MRF_UPLOAD_ANY, .side = 64}, &source, mrf_isa_best(),
                                &random, memset(memory, 0xff, mrf_upload_bytes(64, 3)));
        int unexplained = 0;
        for (int i = 0; i < 64 * 64 * source.channels; i++) {
            CHECK(isfinite(upload.observed[i]) && isfinite(upload.noise[i]) && isfinite(upload.clean[i]));
            const bool may_be_clipped = upload.sound[i] < 60 || upload.sound[i] > 195;
            unexplained +=
                !may_be_clipped && fabsf(upload.sound[i] - upload.clean[i] - upload.noise[i]) > 0.01F;
        }
        CHECK(unexplained < 64 * 64 * source.channels / 3 && upload.tones.span > 0);
        with_faults += upload.observed != upload.sound;
    }
    CHECK(with_faults > 30);
    mrf_free(memory);
}
