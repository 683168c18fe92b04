#include "core/frames/merge.h"
#include "core/frames/motion.h"
#include "tests/unit/harness.h"

enum { WIDTH = 411, HEIGHT = 70, FRAMES = 5, ACROSS = (WIDTH + 15) / 16, DOWN = (HEIGHT + 15) / 16 };

#define SIGMA 10.0F

static float wave(float x, float y, int channel) {
    return 128 + 30 * sinf(0.31F * x + 2 * sinf(0.13F * y) + (float)channel) +
           25 * cosf(0.27F * y + 3 * sinf(0.07F * x)) + 20 * sinf(0.043F * x + 0.06F * y);
}

/* Frame `index` shows the scene moved by as many steps. */
static mrf_source shoot(int index, mrf_shift step, int channels, float *pixels) {
    mrf_random random = mrf_random_stream(1, (uint64_t)index);
    for (int i = 0; i < WIDTH * HEIGHT * channels; i++) {
        const int x = i / channels % WIDTH, y = i / channels / WIDTH;
        pixels[i] = wave((float)x - step.x * (float)index, (float)y - step.y * (float)index, i % channels) +
                    SIGMA * mrf_random_normal(&random);
    }
    return mrf_array_source(pixels, WIDTH, HEIGHT, channels);
}

static float frames[FRAMES][WIDTH * HEIGHT * 3];

static double mean_motion_error(mrf_shift step, mrf_isa isa) {
    const mrf_source first = shoot(0, step, 1, frames[0]), second = shoot(1, step, 1, frames[1]);
    mrf_arena arena = {mrf_allocate(4, mrf_motion_scratch_bytes(WIDTH, HEIGHT)), 0};
    CHECK(arena.base);
    const mrf_frame_pyramid pyramid = mrf_frame_pyramid_take(&arena, WIDTH, HEIGHT);
    mrf_motion motion = mrf_motion_take(&arena, WIDTH, HEIGHT);
    mrf_frame_pyramid_fill(&first, isa, &pyramid, (float *)(arena.base + arena.used));
    mrf_motion_find(&pyramid, &second, isa, arena.base + arena.used, &motion);
    double sum = 0;
    for (int i = 0; i < motion.across * motion.down; i++)
        sum += hypotf(motion.shifts[i].x - step.x, motion.shifts[i].y - step.y);
    CHECK_NEAR(motion.gain, 1, 0.02);
    mrf_free(arena.base);
    return sum / (motion.across * motion.down);
}

TEST(motion_is_found_to_a_fraction_of_a_pixel) {
    FOR_EACH_ISA(isa) {
        CHECK_NEAR(mean_motion_error((mrf_shift){5.3F, -2.6F}, isa), 0, 0.15);
        CHECK_NEAR(mean_motion_error((mrf_shift){0, 0}, isa), 0, 0.01);
    }
}

static void check_merge(int channels, mrf_isa isa) {
    static mrf_block blocks[ACROSS * DOWN];
    static mrf_finding findings[ACROSS * DOWN];
    const mrf_noise_map map = {channels,        ACROSS,           DOWN,
                               {.span = SIGMA}, .blocks = blocks, .findings = findings};
    const mrf_noise noise = mrf_noise_white(channels, SIGMA);
    const mrf_shift step = {0.7F, 0.2F};
    mrf_neighbour neighbours[FRAMES - 1];
    for (int i = 1; i < FRAMES; i++)
        neighbours[i - 1] = (mrf_neighbour){shoot(i, step, channels, frames[i]), NULL, 1};
    const mrf_frames given = {shoot(0, step, channels, frames[0]), &map, &noise, neighbours,
                              .neighbour_count = FRAMES - 1};
    const mrf_context context = test_hostile_context(isa);
    mrf_merged merged;
    mrf_error error;
    CHECK_OK(mrf_merge(&given, &context, &merged, &error), error);
    double found = 0, stated = 0;
    for (int i = 0; i < WIDTH * HEIGHT * channels; i++) {
        const int x = i / channels % WIDTH, y = i / channels / WIDTH;
        found += pow((merged.pixels[i] - wave((float)x, (float)y, i % channels)) / SIGMA, 2);
        stated += merged.shares[y / MRF_CELL * ACROSS * (MRF_BLOCK / MRF_CELL) + x / MRF_CELL];
    }
    CHECK(found / (WIDTH * HEIGHT * channels) < 1.5 / FRAMES);
    CHECK_NEAR(found / stated, 1, 0.25);
    mrf_merged_free(&merged);
}

TEST(a_merge_leaves_the_noise_that_it_states) {
    FOR_EACH_ISA(isa) {
        check_merge(1, isa);
        check_merge(3, isa);
    }
}
