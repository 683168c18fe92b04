#include "core/train/example.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/noise/blocks.h"

#include <math.h>
#include <string.h>

#define UNTOLD_SHARE 0.5F      /* of white noise, for a learner that can find it */
#define OVERSTATED_SHARE 0.1F  /* of the noise that is told */
#define KEPT_FAULTS_SHARE 0.3F /* of uploads with faults: these are data, as with outliers=keep */
#define LEAST_ERROR 4          /* in an upload's least levels */

typedef struct {
    mrf_noise *noise;
    mrf_upload *upload;
    float *clean, *noisy, *weights;
    void *simulation;
} example_memory;

static int upload_side(const mrf_example_recipe *recipe) {
    return recipe->finds_noise ? mrf_upload_side(recipe->side) : mrf_round_up(recipe->side, MRF_PLANE_STEP);
}

static example_memory lay_out(mrf_arena *arena, const mrf_example_recipe *recipe, int channels) {
    const size_t pixels = (size_t)recipe->side * recipe->side;
    example_memory memory;
    memory.noise = mrf_arena_take(arena, 1, sizeof(mrf_noise));
    memory.upload = mrf_arena_take(arena, 1, sizeof(mrf_upload));
    memory.clean = mrf_arena_take(arena, pixels * channels, sizeof(float));
    memory.noisy = mrf_arena_take(arena, pixels * channels, sizeof(float));
    memory.weights = mrf_arena_take(arena, pixels, sizeof(float));
    memory.simulation = mrf_arena_take(arena, mrf_upload_bytes(upload_side(recipe), channels), 1);
    return memory;
}

size_t mrf_example_bytes(const mrf_example_recipe *recipe, int channels) {
    mrf_arena arena = {0};
    lay_out(&arena, recipe, channels);
    return arena.used;
}

/* A pair is only flipped, since a sensor's rows and columns differ. It is cut on JPEG's grid. */
static mrf_upload cut_pair(const mrf_training_picture *picture, int side, mrf_random *random, float *memory) {
    const int channels = picture->clean.channels;
    const int left = mrf_random_below(random, mrf_max(picture->clean.width - side, 0) / MRF_NOISE_BLOCK + 1) *
                     MRF_NOISE_BLOCK;
    const int top = mrf_random_below(random, mrf_max(picture->clean.height - side, 0) / MRF_NOISE_BLOCK + 1) *
                    MRF_NOISE_BLOCK;
    const bool flips_across = mrf_random_chance(random, 0.5F), flips_down = mrf_random_chance(random, 0.5F);
    const mrf_source *sources[] = {&picture->clean, &picture->noisy, &picture->weights};
    float *planes[MRF_COUNT(sources)] = {0}, *row = memory, *next = memory + (size_t)side * channels;
    for (size_t i = 0; i < 2 + (size_t)(picture->weights.read != NULL); i++) {
        const size_t floats = (size_t)sources[i]->channels;
        planes[i] = next;
        for (int y = 0; y < side; y++) {
            mrf_source_read_mirrored(sources[i], left, top + (flips_down ? side - 1 - y : y), side, row);
            for (size_t x = 0; x < (size_t)side; x++, next += floats)
                memcpy(next, row + (flips_across ? side - 1 - x : x) * floats, floats * sizeof(float));
        }
    }
    return (mrf_upload){side,
                        channels,
                        planes[1],
                        planes[1],
                        planes[0],
                        .weights = planes[2],
                        .tones = picture->tones,
                        .is_clipped_low = picture->is_clipped_low};
}

static void copy_patch(const mrf_upload *upload, const float *from, int side, size_t floats, float *patch) {
    for (size_t y = 0; y < (size_t)side; y++)
        memcpy(patch + y * side * floats, from + ((upload->top + y) * upload->side + upload->left) * floats,
               side * floats * sizeof(float));
}

static void keep_faults(const mrf_upload *upload, int side, const example_memory *parts) {
    const int samples = side * side * upload->channels;
    for (int i = 0; i < samples; i++)
        parts->clean[i] -= parts->noisy[i];
    copy_patch(upload, upload->observed, side, (size_t)upload->channels, parts->noisy);
    for (int i = 0; i < samples; i++)
        parts->clean[i] += parts->noisy[i];
}

/* The root mean square of the patch's noise, by its weights. */
static float deviation_of(const mrf_example *example) {
    double sum = 0;
    for (int i = 0; i < example->side * example->side * example->channels; i++) {
        const float noise = example->noisy[i] - example->clean[i];
        sum += noise * noise * (example->weights ? example->weights[i / example->channels] : 1);
    }
    return (float)sqrt(sum / (example->side * example->side * example->channels));
}

static mrf_upload_order draw_order(const mrf_example_recipe *recipe, mrf_random *random) {
    const bool is_any = recipe->finds_noise && mrf_random_chance(random, recipe->upload_share);
    const float kind = mrf_random_uniform(random, 0, 1);
    /* Uniform in √σ: faint noise is easy, and needs fewer examples than a logarithmic spread gives it. */
    const float root = mrf_random_uniform(random, sqrtf(recipe->sigma_low), sqrtf(recipe->sigma_high));
    return (mrf_upload_order){is_any                        ? MRF_UPLOAD_ANY
                              : kind < recipe->camera_share ? MRF_UPLOAD_SENSOR
                                                            : MRF_UPLOAD_WHITE,
                              upload_side(recipe), mrf_random_chance(random, recipe->drawn_share),
                              root * root, kind < recipe->camera_share + recipe->clipped_share};
}

mrf_example mrf_example_draw(const mrf_example_recipe *recipe, const mrf_training_picture *picture,
                             mrf_random random, void *memory) {
    const int side = recipe->side, channels = picture->clean.channels;
    const example_memory parts = lay_out(&(mrf_arena){memory, 0}, recipe, channels);
    mrf_upload_order order = draw_order(recipe, &random);
    const bool is_pair = picture->noisy.read;
    const bool is_white = !is_pair && order.kind == MRF_UPLOAD_WHITE;
    const bool is_told = !recipe->finds_noise || (is_white && !mrf_random_chance(&random, UNTOLD_SHARE));
    const float sigma = order.sigma;
    if (is_told) {
        order.side = mrf_round_up(side, MRF_PLANE_STEP);
        /* Users who want a smoother picture overstate sigma, and it must do no harm. */
        if (recipe->finds_noise && recipe->upload_share > 0 && mrf_random_chance(&random, OVERSTATED_SHARE))
            order = (mrf_upload_order){MRF_UPLOAD_OVERSTATED, order.side, .sigma = sigma};
    }
    mrf_upload *upload = parts.upload;
    *upload = is_pair ? cut_pair(picture, order.side, &random, parts.simulation)
                      : mrf_upload_simulate(order, &picture->clean, recipe->isa, &random, parts.simulation);
    upload->left = mrf_random_below(&random, (upload->side - side) / MRF_BLOCK + 1) * MRF_BLOCK;
    upload->top = mrf_random_below(&random, (upload->side - side) / MRF_BLOCK + 1) * MRF_BLOCK;
    copy_patch(upload, upload->clean, side, (size_t)channels, parts.clean);
    copy_patch(upload, upload->sound, side, (size_t)channels, parts.noisy);
    if (upload->observed != upload->sound && mrf_random_chance(&random, KEPT_FAULTS_SHARE))
        keep_faults(upload, side, &parts);
    if (upload->weights)
        copy_patch(upload, upload->weights, side, 1, parts.weights);
    mrf_example example = {side,
                           channels,
                           parts.clean,
                           parts.noisy,
                           parts.noise,
                           sigma,
                           random,
                           .upload = is_told ? NULL : upload,
                           .weights = upload->weights ? parts.weights : NULL};
    if (!is_white) {
        example.least_error = upload->weights ? 0 : LEAST_ERROR * fminf(upload->least_level, 0.15F);
        example.sigma = fmaxf(is_pair ? picture->sigma : deviation_of(&example), is_told ? 0.25F : 0.01F);
    }
    *parts.noise = mrf_noise_white(channels, example.sigma);
    if (is_white && order.is_clipped) {
        parts.noise->clip_low = 0;
        parts.noise->clip_high = 255;
    }
    return example;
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
