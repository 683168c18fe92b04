#include "core/train/example.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/train/camera_noise.h"
#include "core/train/drawing.h"
#include "core/train/noise_field.h"
#include "core/train/photon_noise.h"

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
    memory.work = mrf_arena_take(
        arena, (size_t)side * side * mrf_max(MRF_NOISE_FIELD_PLANES, MRF_PHOTON_NOISE_PLANES), sizeof(float));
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
    if (mrf_random_chance(random, 0.75F)) {
        const float zoom = mrf_random_log_uniform(random, 1.2F, 3.2F);
        magnify_and_transpose(patch, side, channels, zoom, work);
        magnify_and_transpose(work, side, channels, zoom, patch);
    }
    const float exposure = fminf(mrf_random_log_uniform(random, 0.2F, 3), 1);
    for (int i = 0; i < side * side * channels; i++)
        patch[i] *= exposure;
}

/* A stained specimen glows on a dark ground. */
static void imitate_specimen(float *patch, size_t samples, mrf_random *random) {
    float darkest = 255, brightest = 0;
    for (size_t i = 0; i < samples; i++) {
        darkest = patch[i] < darkest ? patch[i] : darkest;
        brightest = patch[i] > brightest ? patch[i] : brightest;
    }
    const float range = fmaxf(brightest - darkest, 20);
    const float ground = darkest + range * mrf_random_uniform(random, -0.2F, 0.5F);
    const float peak = mrf_random_log_uniform(random, 25, 230), bend = mrf_random_uniform(random, 0, 1);
    const float glow = mrf_random_log_uniform(random, 0.3F, 12);
    for (size_t i = 0; i < samples; i++) {
        const float share = mrf_clamp((patch[i] - ground) / (darkest + range - ground), 0, 1);
        patch[i] = glow + peak * share * (1 + bend * (share - 1));
    }
}

static void add_measuring_error(mrf_noise *noise, mrf_random *random) {
    mrf_noise_scale(noise, expf(0.09F * mrf_random_normal(random)));
    for (int axis = 0; axis < noise->channels; axis++) {
        const float tilt = 0.25F * mrf_random_normal(random);
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise->spectrum[axis][band] *= expf(tilt / (float)(1 + band) + 0.08F * mrf_random_normal(random));
    }
}

static void round_and_clip(float *noisy, size_t samples, mrf_noise *noise) {
    for (size_t i = 0; i < samples; i++)
        noisy[i] = (float)(int)(mrf_clamp(noisy[i], 0, 255) + 0.5F);
    noise->clip_low = 0;
    noise->clip_high = 255;
}

static void add_sensor_noise(int side, int channels, mrf_random *random, const example_memory *memory) {
    const size_t samples = (size_t)side * side * channels;
    const bool counts_photons = mrf_random_chance(random, channels == 1 ? 0.55F : 0.1F);
    imitate_capture(memory->clean, side, channels, random, memory->work);
    if (counts_photons && mrf_random_chance(random, 0.7F))
        imitate_specimen(memory->clean, samples, random);
    *memory->noise =
        counts_photons
            ? mrf_photon_noise_add(memory->clean, side, channels, random, memory->work, memory->noisy)
            : mrf_camera_noise_add(memory->clean, side, channels, random, memory->work, memory->noisy);
    add_measuring_error(memory->noise, random);
    if (mrf_random_chance(random, 0.75F))
        round_and_clip(memory->noisy, samples, memory->noise);
    if (counts_photons) /* counts pile up at zero, but their mean is true */
        memory->noise->clip_low = -INFINITY;
}

static void add_noise(const mrf_example_recipe *recipe, int channels, mrf_random *random,
                      const example_memory *memory) {
    const int side = recipe->side;
    const size_t samples = (size_t)side * side * channels;
    const float kind = mrf_random_uniform(random, 0, 1);
    if (kind < recipe->camera_share) {
        add_sensor_noise(side, channels, random, memory);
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
        if (recipe->drawn_share > 0 && mrf_random_chance(&random, recipe->drawn_share))
            mrf_drawing_add(parts.clean, side, channels, &random);
        add_noise(recipe, channels, &random, &parts);
    }
    const float sigma = fmaxf(mrf_noise_deviation_in(parts.noise, parts.clean, side), 0.25F);
    return (mrf_example){side, channels, parts.clean, parts.noisy, parts.noise, sigma, random, NULL};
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
