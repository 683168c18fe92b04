#include "core/train/example.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/train/camera_noise.h"

#include <math.h>

typedef struct {
    mrf_noise *noise;
    float *clean, *noisy, *work;
} example_memory;

static example_memory lay_out(mrf_arena *arena, int side, int channels) {
    const size_t samples = (size_t)side * side * channels;
    example_memory memory;
    memory.noise = mrf_arena_take(arena, 1, sizeof(mrf_noise));
    memory.clean = mrf_arena_take(arena, samples, sizeof(float));
    memory.noisy = mrf_arena_take(arena, samples, sizeof(float));
    memory.work = mrf_arena_take(arena, mrf_camera_noise_floats(side), sizeof(float));
    return memory;
}

size_t mrf_example_bytes(int side, int channels) {
    mrf_arena arena = {0};
    lay_out(&arena, side, channels);
    return arena.used;
}

typedef struct {
    int left, top, side;
    bool flip_x, flip_y, transpose;
} crop;

static crop draw_crop(const mrf_source *source, int side, mrf_random *random) {
    crop place = {.side = side};
    place.left = mrf_random_below(random, mrf_max(source->width - side, 0) + 1);
    place.top = mrf_random_below(random, mrf_max(source->height - side, 0) + 1);
    const int symmetry = mrf_random_below(random, 8);
    place.flip_x = symmetry & 1;
    place.flip_y = symmetry & 2;
    place.transpose = symmetry & 4;
    return place;
}

static void cut(const mrf_source *source, crop place, float *row, float *patch) {
    const int side = place.side, channels = source->channels;
    for (int y = 0; y < side; y++) {
        mrf_source_read_mirrored(source, place.left, place.top + (place.flip_y ? side - 1 - y : y), side,
                                 row);
        for (int x = 0; x < side; x++) {
            const int from = place.flip_x ? side - 1 - x : x,
                      to = place.transpose ? x * side + y : y * side + x;
            for (int c = 0; c < channels; c++)
                patch[to * channels + c] = row[from * channels + c];
        }
    }
}

/* Magnifies along one axis by Catmull-Rom interpolation, and transposes, so two calls do both axes. */
static void magnify_and_transpose(const float *from, int side, int channels, float zoom, float *to) {
    for (int x = 0; x < side; x++) {
        const float position = 1 + (float)x / zoom, t = position - floorf(position);
        const float taps[4] = {t * ((2 - t) * t - 1) / 2, (t * t * (3 * t - 5) + 2) / 2,
                               t * ((4 - 3 * t) * t + 1) / 2, (t - 1) * t * t / 2};
        for (int y = 0; y < side; y++) {
            for (int c = 0; c < channels; c++) {
                float sum = 0;
                for (int tap = 0; tap < 4; tap++)
                    sum += taps[tap] *
                           from[(y * side + mrf_mirror((int)position + tap - 1, side)) * channels + c];
                to[(x * side + y) * channels + c] = mrf_clamp(sum, 0, 255);
            }
        }
    }
}

/* Training photographs are small and sharp. What a sensor delivers is softer, and often dark. */
static void imitate_capture(float *patch, int side, int channels, mrf_random *random, float *work) {
    if (mrf_random_uniform(random, 0, 1) < 0.75F) {
        const float zoom = mrf_random_log_uniform(random, 1.2F, 3.2F);
        magnify_and_transpose(patch, side, channels, zoom, work);
        magnify_and_transpose(work, side, channels, zoom, patch);
    }
    const float exposure = fminf(mrf_random_log_uniform(random, 0.2F, 3), 1);
    for (int i = 0; i < side * side * channels; i++)
        patch[i] *= exposure;
}

static void round_and_clip(float *noisy, size_t samples, mrf_noise *noise) {
    for (size_t i = 0; i < samples; i++)
        noisy[i] = (float)(int)(mrf_clamp(noisy[i], 0, 255) + 0.5F);
    noise->clip_low = 0;
    noise->clip_high = 255;
}

static void add_noise(const mrf_example_recipe *recipe, int channels, mrf_random *random,
                      const example_memory *memory) {
    const int side = recipe->side;
    const size_t samples = (size_t)side * side * channels;
    const float kind = mrf_random_uniform(random, 0, 1);
    if (kind < recipe->camera_share) {
        imitate_capture(memory->clean, side, channels, random, memory->work);
        *memory->noise =
            mrf_camera_noise_add(memory->clean, side, channels, random, memory->work, memory->noisy);
        if (mrf_random_uniform(random, 0, 1) < 0.75F)
            round_and_clip(memory->noisy, samples, memory->noise);
        return;
    }
    /* Uniform in √σ: faint noise is easy, and needs fewer examples than a logarithmic spread gives it. */
    const float root = mrf_random_uniform(random, sqrtf(recipe->sigma_low), sqrtf(recipe->sigma_high));
    *memory->noise = mrf_noise_white(channels, root * root);
    mrf_random_normals(random, samples, memory->noisy);
    for (size_t i = 0; i < samples; i++)
        memory->noisy[i] = memory->clean[i] + root * root * memory->noisy[i];
    if (kind < recipe->camera_share + recipe->clipped_share)
        round_and_clip(memory->noisy, samples, memory->noise);
}

static float overall_deviation(const mrf_noise *noise, const float *clean, int side) {
    const int channels = noise->channels;
    double variance = 0;
    for (int i = 0; i < side; i++) {
        for (int c = 0; c < channels; c++) {
            const double deviation = mrf_noise_deviation(noise, c, clean[(i * side + i) * channels + c]);
            variance += deviation * deviation / (side * channels);
        }
    }
    return fmaxf((float)sqrt(variance), 0.25F);
}

mrf_example mrf_example_draw(const mrf_example_recipe *recipe, const mrf_training_picture *picture,
                             mrf_random random, void *memory) {
    const int side = recipe->side, channels = picture->clean.channels;
    const example_memory parts = lay_out(&(mrf_arena){memory, 0}, side, channels);
    crop place = draw_crop(&picture->clean, side, &random);
    if (picture->noisy.read) {
        place.transpose = false; /* a sensor's rows and columns differ */
        cut(&picture->clean, place, parts.work, parts.clean);
        cut(&picture->noisy, place, parts.work, parts.noisy);
        *parts.noise = picture->noise;
    } else {
        cut(&picture->clean, place, parts.work, parts.clean);
        add_noise(recipe, channels, &random, &parts);
    }
    return (mrf_example){side,        channels,    parts.clean,
                         parts.noisy, parts.noise, overall_deviation(parts.noise, parts.clean, side),
                         random,      NULL};
}

static void read_brightness(const mrf_source *source, int x, int y, int count, float *pixels) {
    enum { RUN = 128 };
    const mrf_source *colour = source->data;
    float rgb[RUN][3];
    for (int done = 0; done < count; done += RUN) {
        const int run = mrf_min(RUN, count - done);
        colour->read(colour, x + done, y, run, rgb[0]);
        for (int i = 0; i < run; i++)
            pixels[done + i] = 0.299F * rgb[i][0] + 0.587F * rgb[i][1] + 0.114F * rgb[i][2];
    }
}

mrf_source mrf_brightness_source(const mrf_source *colour) {
    return (mrf_source){colour->width, colour->height, 1, read_brightness, colour};
}
