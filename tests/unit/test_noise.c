#include "core/noise/summary.h"
#include "tests/unit/harness.h"

#include <stdlib.h>
#include <string.h>

static double dct_coefficient(const float *corner, int pitch, int u, int v) {
    double sum = 0;
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
            sum += corner[y * pitch + x] * cos(M_PI * u * (x + 0.5) / 8) * cos(M_PI * v * (y + 0.5) / 8);
    return sum * sqrt((u ? 0.25 : 0.125) * (v ? 0.25 : 0.125));
}

TEST(noise_band_powers_match_the_definition_of_the_dct) {
    enum { BLOCKS = 19, WIDTH = BLOCKS * MRF_BLOCK };
    static float pixels[WIDTH * MRF_BLOCK];
    mrf_random random = mrf_random_stream(3, 0);
    mrf_random_normals(&random, MRF_COUNT(pixels), pixels);
    const mrf_source source = mrf_array_source(pixels, WIDTH, MRF_BLOCK, 1);
    FOR_EACH_ISA(isa) {
        float powers[BLOCKS][MRF_BLOCK_POWERS];
        mrf_block_kernels_for(isa)->powers(&source, 0, powers[0]);
        for (int block = 0; block < BLOCKS; block += 6) {
            double sums[MRF_NOISE_BANDS] = {0}, counts[MRF_NOISE_BANDS] = {0};
            for (int i = 0; i < 4 * 64; i++) {
                const int band = mrf_noise_band(i % 8, i / 8 % 8),
                          corner = i / 128 * 8 * WIDTH + block * MRF_BLOCK + i / 64 % 2 * 8;
                if (band < 0)
                    continue;
                sums[band] += pow(dct_coefficient(pixels + corner, WIDTH, i % 8, i / 8 % 8), 2);
                counts[band]++;
            }
            for (int band = 0; band < MRF_NOISE_BANDS; band++)
                CHECK_NEAR(powers[block][band], sums[band] / counts[band], 1e-5);
        }
    }
}

static float *random_weights(void) {
    float *weights = malloc(mrf_survey_weight_count() * sizeof(float));
    CHECK(weights);
    mrf_random random = mrf_random_stream(7, 0);
    mrf_survey_start(&random, weights);
    return weights;
}

/* Steps of brightness, under noise that grows across the picture. */
static void draw_steps(float *pixels, int width, int height, int channels) {
    mrf_random random = mrf_random_stream(8, 0);
    for (int i = 0; i < width * height * channels; i++) {
        const int x = i / channels % width, y = i / channels / width;
        pixels[i] = (float)((x / 23 + y / 11) % 4 * 60) + (2 + 0.1F * (float)x) * mrf_random_normal(&random);
    }
}

enum { SIDE = 80, COUNT = SIDE / MRF_BLOCK * (SIDE / MRF_BLOCK) };

typedef struct {
    mrf_survey survey;
    mrf_source source;
    mrf_tones tones;
    mrf_finding slopes[COUNT];
} linear_loss;

static double loss_of(const linear_loss *loss, const float *weights) {
    mrf_survey_run(weights, &loss->source, &loss->tones, mrf_isa_best(), &loss->survey, NULL, NULL);
    double sum = 0;
    for (int i = 0; i < COUNT * MRF_FINDING_FLOATS; i++)
        sum += ((const float *)loss->slopes)[i] * ((const float *)loss->survey.findings)[i];
    return sum;
}

TEST(survey_gradient_matches_finite_differences) {
    static float pixels[SIDE * SIDE * 3];
    static mrf_block blocks[COUNT];
    static mrf_block_marks suspects[COUNT];
    static mrf_finding findings[COUNT], d_findings[COUNT];
    draw_steps(pixels, SIDE, SIDE, 3);
    mrf_arena sized = {0};
    mrf_survey_take(&sized, SIDE, SIDE, true);
    char *memory = mrf_allocate(sized.used + mrf_survey_gradient_bytes(SIDE, SIDE), 1);
    float *weights = random_weights(), *gradient = random_weights(), *moved = random_weights();
    CHECK(memory);
    linear_loss loss = {mrf_survey_take(&(mrf_arena){memory, 0}, SIDE, SIDE, true),
                        .source = mrf_array_source(pixels, SIDE, SIDE, 3)};
    loss.tones = mrf_tones_of(&loss.source, NULL);
    loss.survey.blocks = blocks;
    loss.survey.suspects = suspects;
    loss.survey.findings = findings;
    mrf_random random = mrf_random_stream(9, 0);
    mrf_random_normals(&random, (size_t)COUNT * MRF_FINDING_FLOATS, (float *)loss.slopes);
    for (int i = 0; i < COUNT; i++)
        memset(loss.slopes[i].trust, 0, sizeof loss.slopes[i].trust);
    loss_of(&loss, weights);
    memcpy(d_findings, loss.slopes, sizeof d_findings);
    mrf_survey_gradient(weights, &loss.survey, d_findings, gradient, memory + sized.used);
    for (int index = 0; index < MRF_SURVEY_LAYERS; index++) {
        const size_t first = mrf_survey_layer(index).offset, end = mrf_survey_layer(index + 1).offset;
        double norm = 0, slope = 0;
        for (size_t i = first; i < end; i++)
            norm = hypot(norm, gradient[i]);
        /* Along the gradient the slope is its norm, and a missing term shows along the signs. */
        for (int way = 0; way < 4; way++) {
            const double step = way % 2 ? -2e-3 : 2e-3;
            double expected = 0;
            memcpy(moved, weights, mrf_survey_weight_count() * sizeof(float));
            for (size_t i = first; i < end; i++) {
                const double direction = way < 2 ? gradient[i] / norm : i * i % 7 < 2 ? 0.1 : -0.1;
                moved[i] += (float)(step * direction);
                expected += direction * gradient[i];
            }
            slope = (way % 2 ? slope : 0) + loss_of(&loss, moved) / (2 * step);
            if (way % 2)
                CHECK_NEAR(slope, expected, 0.02 * norm);
        }
    }
    free(moved);
    free(gradient);
    free(weights);
    mrf_free(memory);
}

static mrf_noise_map find(const float *weights, const float *pixels, int width, int height, int channels,
                          mrf_context context) {
    const mrf_source source = mrf_array_source(pixels, width, height, channels);
    mrf_noise_map map;
    mrf_error error;
    CHECK_OK(mrf_noise_map_find(weights, &source, NULL, &context, &map, &error), error);
    return map;
}

TEST(survey_finds_the_same_with_any_kernels_scale_and_offset) {
    enum { WIDTH = 541, HEIGHT = 75 };
    static float pixels[WIDTH * HEIGHT * 3], mapped[WIDTH * HEIGHT * 3];
    float *weights = random_weights();
    for (int channels = 1; channels <= 3; channels += 2) {
        draw_steps(pixels, WIDTH, HEIGHT, channels);
        for (size_t i = 0; i < MRF_COUNT(pixels); i++)
            mapped[i] = 16 * pixels[i] - 1000;
        mrf_noise_map plain =
            find(weights, pixels, WIDTH, HEIGHT, channels, (mrf_context){.isa = MRF_ISA_BASELINE});
        FOR_EACH_ISA(isa) {
            mrf_noise_map other = find(weights, mapped, WIDTH, HEIGHT, channels, test_hostile_context(isa));
            for (size_t block = 0; block < (size_t)plain.across * plain.down; block++)
                CHECK_NEAR(mrf_noise_map_level(&other, block) / mrf_noise_map_level(&plain, block), 16, 0.05);
            mrf_noise_map_free(&other);
        }
        mrf_noise_map_free(&plain);
    }
    free(weights);
}

static bool is_sound(const mrf_noise_summary *found) {
    bool sound = isfinite(found->sigma) && found->sigma >= 0;
    for (int c = 0; c < found->noise.channels; c++) {
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            sound &= isfinite(found->noise.deviation[c][knot]) && found->noise.deviation[c][knot] >= 0;
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            sound &= isfinite(found->noise.spectrum[c][band]) && found->noise.spectrum[c][band] > 0;
    }
    return sound;
}

TEST(any_picture_and_any_survey_give_a_finite_summary) {
    enum { MOST = 70 };
    static float pixels[MOST * MOST * 3];
    float *weights = random_weights();
    for (int trial = 0; trial < 400; trial++) {
        mrf_random random = mrf_random_stream(4, (uint64_t)trial);
        const int width = 1 + mrf_random_below(&random, MOST), height = 1 + mrf_random_below(&random, MOST);
        const int channels = trial % 2 ? 3 : 1, period = 1 + mrf_random_below(&random, 6);
        const float mean = mrf_random_uniform(&random, -50, 300),
                    sigma = mrf_random_log_uniform(&random, 1e-5F, 2e3F);
        for (int i = 0; i < width * height * channels; i++) {
            const float wave = trial % 5 ? mrf_random_normal(&random) : (float)(i % 7);
            pixels[i] = mean + (i % period ? 0 : sigma * wave);
            pixels[i] = trial % 3 ? pixels[i] : mrf_clamp(pixels[i], 0, 255);
        }
        for (size_t i = 0; trial % 50 == 49 && i < mrf_survey_weight_count(); i++)
            weights[i] *= 4;
        mrf_noise_map map =
            find(weights, pixels, width, height, channels, test_hostile_context(mrf_isa_best()));
        const mrf_noise_summary summary = mrf_noise_summarise(&(const mrf_noise_map *){&map}, 1);
        CHECK(is_sound(&summary));
        mrf_noise_map_free(&map);
    }
    free(weights);
}
