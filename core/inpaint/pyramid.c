#include "core/inpaint/pyramid.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"

#include <math.h>
#include <string.h>

/* A pixel is deep if no known one is nearer than this, across or down. */
enum { DEEP = 6 };
enum { RUN = 128 };

/* Deep pixels get no detail from their own level. This stands in for it, and makes the stated variance that
 * of the errors in photographs. */
#define OCTAVE_GROWTH 1.1F

static size_t index_of(const mrf_source *picture, int x, int y) {
    return (size_t)y * (size_t)picture->width + (size_t)x;
}

/* One pass of the chessboard distance transform, forward (1) or backward (−1). */
static void spread_distances(uint8_t *distances, int width, int height, int direction) {
    for (int row = 0; row < height; row++) {
        uint8_t *line = distances + (size_t)(direction > 0 ? row : height - 1 - row) * (size_t)width;
        const uint8_t *before = row > 0 ? line - (ptrdiff_t)direction * width : line;
        for (int x = direction > 0 ? 0 : width - 1; x >= 0 && x < width; x += direction) {
            if (line[x] == 0)
                continue;
            const int left = mrf_max(x - 1, 0), right = mrf_min(x + 1, width - 1);
            const int nearest = mrf_min(mrf_min(before[left], before[right]),
                                        mrf_min(before[x], line[direction > 0 ? left : right]));
            line[x] = (uint8_t)mrf_min(line[x], nearest + 1);
        }
    }
}

/* Lowers each value to the pixel's distance from the nearest 0. */
static void measure_distances(uint8_t *distances, int width, int height) {
    spread_distances(distances, width, height, 1);
    spread_distances(distances, width, height, -1);
}

/* Reads the picture at half the size: each pixel is the mean of the known ones among its four. */
static void read_halved(const mrf_source *source, int x, int y, int count, float *pixels) {
    const mrf_problem *fine = ((const mrf_pyramid_level *)source->data)->original;
    const int channels = source->channels;
    memset(pixels, 0, sizeof(float) * (size_t)count * (size_t)channels);
    for (int done = 0; done < count; done += RUN) {
        const int first = 2 * (x + done),
                  length = mrf_min(2 * mrf_min(RUN, count - done), fine->observed.width - first);
        float run[2 * RUN * 3], known[RUN] = {0};
        for (int row = 2 * y; row < mrf_min(2 * y + 2, fine->observed.height); row++) {
            fine->observed.read(&fine->observed, first, row, length, run);
            for (int i = 0; i < length; i++) {
                if (fine->missing[index_of(&fine->observed, first + i, row)])
                    continue;
                float *mean = pixels + (ptrdiff_t)(done + i / 2) * channels;
                known[i / 2]++;
                for (int c = 0; c < channels; c++)
                    mean[c] += (run[i * channels + c] - mean[c]) / known[i / 2];
            }
        }
    }
}

/* The bilinear value of a coarse plane at the fine pixel (x, y). */
static float enlarged(const mrf_source *coarse, const float *plane, int x, int y, int channel) {
    const int columns[2] = {x / 2, mrf_min(mrf_max(x / 2 + (x % 2 ? 1 : -1), 0), coarse->width - 1)};
    const int rows[2] = {y / 2, mrf_min(mrf_max(y / 2 + (y % 2 ? 1 : -1), 0), coarse->height - 1)};
    static const float shares[2] = {0.75F, 0.25F};
    float value = 0;
    for (int corner = 0; corner < 4; corner++) {
        const size_t at = index_of(coarse, columns[corner % 2], rows[corner / 2]);
        value +=
            shares[corner % 2] * shares[corner / 2] * plane[at * (size_t)coarse->channels + (size_t)channel];
    }
    return value;
}

static void read_narrowed(const mrf_source *source, int x, int y, int count, float *pixels) {
    const mrf_pyramid_level *level = source->data;
    level->original->observed.read(&level->original->observed, x, y, count, pixels);
    const uint8_t *distances = level->distances + index_of(source, x, y);
    for (int i = 0; i < count; i++) {
        for (int c = 0; distances[i] == 0 && c < source->channels; c++)
            pixels[i * source->channels + c] = enlarged(&level->coarse.observed, level->mean, x + i, y, c);
    }
}

/* How much of the coarse level's spread a pixel gets: all in a wide hole, and none in gaps far from one. */
static float coarse_share(const mrf_pyramid_level *level, size_t pixel) {
    const float nearness = (float)(2 * DEEP - level->distances[pixel]) / DEEP;
    return level->original->missing[pixel] ? OCTAVE_GROWTH * fminf(nearness, 1) : 0;
}

/* The narrowed problem takes the deep pixels for known. What the coarse level left open is added here: its
 * variance to the variance, and its draw's distance from its mean to the draw. */
static void write_widened(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    const mrf_pyramid_level *level = sink->data;
    const bool is_draw = sink == &level->narrowed_sample;
    const mrf_sink *original = is_draw ? level->original->sample : level->original->uncertainty;
    const mrf_source *coarse = &level->coarse.observed;
    const int channels = sink->channels;
    for (int done = 0; done < count; done += RUN) {
        const int length = mrf_min(RUN, count - done);
        float run[RUN * 3];
        memcpy(run, pixels + (ptrdiff_t)done * channels, sizeof(float) * (size_t)(length * channels));
        for (int i = 0; i < length * channels; i++) {
            const int at = x + done + i / channels, c = i % channels;
            const float share = coarse_share(level, index_of(&level->original->observed, at, y));
            if (share > 0 && is_draw)
                run[i] += share *
                          (enlarged(coarse, level->draw, at, y, c) - enlarged(coarse, level->mean, at, y, c));
            else if (share > 0)
                run[i] = hypotf(run[i], share * enlarged(coarse, level->deviation, at, y, c));
        }
        original->write(original, x + done, y, length, run);
    }
}

static size_t lay_out_coarse(mrf_pyramid_level *level, size_t pixels, int channels, bool has_spread,
                             uint8_t **missing) {
    const size_t samples = pixels * (size_t)channels;
    mrf_arena arena = {.base = level->coarse_memory};
    *missing = mrf_arena_take(&arena, pixels, 1);
    level->mean = mrf_arena_take(&arena, samples, sizeof(float));
    level->deviation = mrf_arena_take(&arena, has_spread ? samples : 0, sizeof(float));
    level->draw = mrf_arena_take(&arena, has_spread ? samples : 0, sizeof(float));
    return arena.used;
}

size_t mrf_pyramid_level_bytes(int width, int height, int channels, bool has_spread) {
    const size_t coarse_pixels = (size_t)mrf_ceil_div(width, 2) * (size_t)mrf_ceil_div(height, 2);
    uint8_t *missing = NULL;
    return 2 * (size_t)width * (size_t)height +
           lay_out_coarse(&(mrf_pyramid_level){0}, coarse_pixels, channels, has_spread, &missing);
}

static bool make_coarse_problem(mrf_pyramid_level *level, mrf_error *error) {
    const mrf_problem *fine = level->original;
    const int width = mrf_ceil_div(fine->observed.width, 2), height = mrf_ceil_div(fine->observed.height, 2);
    const int channels = fine->observed.channels;
    const size_t pixels = (size_t)width * (size_t)height;
    const bool has_spread = fine->uncertainty || fine->sample;
    uint8_t *missing = NULL;
    level->coarse_memory = mrf_allocate(lay_out_coarse(level, pixels, channels, has_spread, &missing), 1);
    if (!level->coarse_memory)
        return mrf_out_of_memory(error);
    (void)lay_out_coarse(level, pixels, channels, has_spread, &missing);
    level->coarse_noise = *fine->noise;
    mrf_noise_scale(&level->coarse_noise, 0.5F);
    level->coarse_image = mrf_array_sink(level->mean, width, height, channels);
    level->coarse_uncertainty = mrf_array_sink(level->deviation, width, height, channels);
    level->coarse_sample = mrf_array_sink(level->draw, width, height, channels);
    level->coarse = (mrf_problem){{width, height, channels, read_halved, level},
                                  &level->coarse_noise,
                                  missing,
                                  .image = &level->coarse_image,
                                  .uncertainty = fine->uncertainty ? &level->coarse_uncertainty : NULL,
                                  .sample = fine->sample ? &level->coarse_sample : NULL};
    memset(missing, 1, pixels);
    for (int y = 0; y < fine->observed.height; y++) {
        for (int x = 0; x < fine->observed.width; x++)
            missing[index_of(&level->coarse.observed, x / 2, y / 2)] &=
                fine->missing[index_of(&fine->observed, x, y)] != 0;
    }
    return true;
}

/* Turns the depths into distances from the deep pixels. */
static void make_narrowed_problem(mrf_pyramid_level *level, size_t pixels) {
    const mrf_source *size = &level->original->observed;
    for (size_t i = 0; i < pixels; i++) {
        level->narrowed_missing[i] = level->distances[i] > 0 && level->distances[i] < DEEP;
        level->distances[i] = level->distances[i] == DEEP ? 0 : 2 * DEEP;
    }
    measure_distances(level->distances, size->width, size->height);
    mrf_problem *narrowed = &level->narrowed;
    *narrowed = *level->original;
    narrowed->observed.read = read_narrowed;
    narrowed->observed.data = level;
    narrowed->missing = level->narrowed_missing;
    level->narrowed_uncertainty = level->narrowed_sample =
        (mrf_sink){size->width, size->height, size->channels, write_widened, level};
    narrowed->uncertainty = narrowed->uncertainty ? &level->narrowed_uncertainty : NULL;
    narrowed->sample = narrowed->sample ? &level->narrowed_sample : NULL;
}

bool mrf_pyramid_level_start(mrf_pyramid_level *level, const mrf_problem *problem, mrf_error *error) {
    const int width = problem->observed.width, height = problem->observed.height;
    const size_t pixels = (size_t)width * (size_t)height;
    *level = (mrf_pyramid_level){.original = problem, .distances = mrf_allocate(pixels, 2)};
    if (!level->distances)
        return mrf_out_of_memory(error);
    level->narrowed_missing = level->distances + pixels;
    for (size_t i = 0; i < pixels; i++)
        level->distances[i] = problem->missing[i] ? DEEP : 0;
    measure_distances(level->distances, width, height);
    level->has_deep_pixels = memchr(level->distances, DEEP, pixels) != NULL;
    if (!level->has_deep_pixels)
        return true;
    make_narrowed_problem(level, pixels);
    return make_coarse_problem(level, error);
}

void mrf_pyramid_level_free(mrf_pyramid_level *level) {
    mrf_free(level->distances);
    mrf_free(level->coarse_memory);
}
