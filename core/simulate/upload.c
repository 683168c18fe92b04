#include "core/simulate/upload.h"

#include "core/base/memory.h"
#include "core/simulate/drawing.h"
#include "core/simulate/handling.h"
#include "core/simulate/scene.h"
#include "core/simulate/sensor.h"

#include <string.h>

#define LEAST_LEVEL 0.15F /* of the step between sample values */
#define MOST_REDUCTION 1.5F

typedef enum { CLEAN, WHITE, FAINT, CAMERA, GRAIN, DITHER, PHOTONS, SOURCES } noise_source;

/* How often each is drawn, in grey and in colour. */
static const float source_shares[2][SOURCES] = {
    {[CLEAN] = 0.13F,
     [WHITE] = 0.21F,
     [FAINT] = 0.03F,
     [CAMERA] = 0.14F,
     [GRAIN] = 0.14F,
     [DITHER] = 0.01F,
     [PHOTONS] = 0.34F},
    {[CLEAN] = 0.095F,
     [WHITE] = 0.225F,
     [FAINT] = 0.015F,
     [CAMERA] = 0.4F,
     [GRAIN] = 0.11F,
     [DITHER] = 0.015F,
     [PHOTONS] = 0.14F},
};

typedef struct {
    mrf_canvas canvas;
    const mrf_source *photograph;
    mrf_upload_order order;
    noise_source source;
    bool is_eight_bit;
    bool is_art; /* whose lone dots are meant */
    mrf_detector detector;
    mrf_upload upload;
    float *observed, *sound, *clean, *noise, *weights;
} simulation;

static size_t lay_out(simulation *run, int side, int channels, void *memory) {
    mrf_arena arena = {memory, 0};
    const size_t largest = (size_t)mrf_round_up((int)(MOST_REDUCTION * (float)side), MRF_PLANE_STEP),
                 pixels = (size_t)side * side;
    for (int c = 0; c < 3; c++) {
        run->canvas.scene[c] = mrf_arena_take(&arena, c < channels ? largest * largest : 0, sizeof(float));
        run->canvas.noise[c] = mrf_arena_take(&arena, c < channels ? largest * largest : 0, sizeof(float));
        run->canvas.work[c] = mrf_arena_take(&arena, largest * largest, sizeof(float));
    }
    run->canvas.spare = mrf_arena_take(&arena, 2 * largest * largest, sizeof(float));
    float **results[] = {&run->observed, &run->sound, &run->clean, &run->noise};
    for (size_t i = 0; i < MRF_COUNT(results); i++)
        *results[i] = mrf_arena_take(&arena, pixels * channels, sizeof(float));
    run->weights = mrf_arena_take(&arena, pixels, sizeof(float));
    return arena.used;
}

size_t mrf_upload_bytes(int side, int channels) {
    return lay_out(&(simulation){0}, side, channels, NULL);
}

static noise_source draw_source(const simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    if (run->order.kind == MRF_UPLOAD_OVERSTATED)
        return FAINT;
    if (run->order.kind != MRF_UPLOAD_ANY)
        return run->order.kind == MRF_UPLOAD_WHITE                        ? WHITE
               : mrf_chance(canvas, canvas->channels == 1 ? 0.55F : 0.1F) ? PHOTONS
                                                                          : CAMERA;
    float left = mrf_uniform(canvas, 0, 1);
    int source = 0;
    while (source < PHOTONS && (left -= source_shares[canvas->channels / 2][source]) > 0)
        source++;
    return (noise_source)source;
}

/* Training photographs are small and sharp. What a sensor delivers is softer, and often dark. */
static void draw_photograph(const simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const noise_source source = run->source;
    const bool is_sensor = source == CAMERA || source == PHOTONS;
    const bool is_magnified = source == FAINT || mrf_chance(canvas, is_sensor         ? 0.8F
                                                                    : source == CLEAN ? 0.2F
                                                                                      : 0.35F);
    const bool can_reduce = canvas->side <= run->order.side &&
                            mrf_min(run->photograph->width, run->photograph->height) > 1.5 * canvas->side;
    const float zoom =
        is_magnified ? mrf_between(canvas, source == FAINT ? 3 : 1.1F, source == FAINT ? 10 : 4)
        : can_reduce && mrf_chance(canvas, 0.25F) ? 1 / mrf_uniform(canvas, 1.1F, MOST_REDUCTION)
                                                  : 1;
    /* Magnified grain looks just like noise, so it is never kept as truth. */
    const bool is_cleaned = zoom > 1 || (is_sensor && mrf_chance(canvas, 0.5F));
    mrf_scene_photograph(canvas, run->photograph, zoom, is_cleaned ? mrf_between(canvas, 2, 6) : 0);
    if (canvas->channels == 3 && mrf_chance(canvas, source == CLEAN   ? 0.25F
                                                    : source == WHITE ? 0.04F
                                                                      : 0.01F))
        mrf_scene_roughen(canvas);
    else if (zoom <= 1 && mrf_chance(canvas, source == CLEAN ? 0.6F : source == WHITE ? 0.12F : 0))
        mrf_scene_spread_texture(canvas);
    if (mrf_chance(canvas, is_sensor ? 0.55F : 0.25F))
        mrf_scene_regrade(canvas);
    for (int c = 1, is_grey = mrf_chance(canvas, 0.04F); is_grey && c < canvas->channels; c++)
        memcpy(canvas->scene[c], canvas->scene[0], sizeof(float) * canvas->count);
}

/* A photograph in black and white dots, which are the picture and no noise. */
static void draw_stippled(const simulation *run) {
    mrf_canvas grey = run->canvas;
    draw_photograph(run);
    grey.channels = 1;
    mrf_sensor_dither(&grey, 2);
    mrf_canvas_mix(&grey, grey.scene[0], 1, grey.noise[0], 1, 0);
    mrf_canvas_blur(&grey, grey.scene[0], mrf_uniform(&grey, -1.2F, 0.6F), grey.scene[0]);
    for (int c = 1; c < run->canvas.channels; c++)
        memcpy(grey.scene[c], grey.scene[0], sizeof(float) * grey.count);
}

static void draw_art(const simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const float kind = mrf_uniform(canvas, 0, 1);
    if (kind < 0.5F)
        mrf_drawing_add(canvas->scene, canvas->side, canvas->channels, true, canvas->random);
    else if (kind < 0.6F)
        mrf_scene_halftone(canvas);
    else if (kind < 0.7F)
        draw_stippled(run);
    else
        mrf_scene_pattern(canvas);
}

static void draw_scene(simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const bool is_any = run->order.kind == MRF_UPLOAD_ANY;
    const float art_share = run->source == CLEAN                            ? 0.33F
                            : run->source == WHITE                          ? 0.25F
                            : run->source == CAMERA || run->source == GRAIN ? 0.12F
                                                                            : 0;
    const float kind = !is_any ? 1
                               : mrf_uniform(canvas, 0.11F,
                                             run->source == CLEAN   ? 0.55F
                                             : run->source == WHITE ? 0.75F
                                                                    : 1);
    run->is_art = is_any && mrf_chance(canvas, art_share);
    if (run->order.kind == MRF_UPLOAD_WHITE)
        mrf_scene_photograph(canvas, run->photograph, 1, 0);
    else if (run->is_art)
        draw_art(run);
    else if (kind < 0.15F || (run->source == FAINT && kind < 0.5F))
        mrf_scene_haze(canvas);
    else if (kind < 0.24F)
        mrf_scene_leaves(canvas);
    else
        draw_photograph(run);
    if (run->order.is_drawn_over)
        mrf_drawing_add(canvas->scene, canvas->side, canvas->channels, false, canvas->random);
    if (kind >= 0.125F && kind < 0.145F && run->source != PHOTONS && !run->is_art) {
        for (int c = 0; c < canvas->channels; c++)
            mrf_canvas_scale(canvas, canvas->scene[c], 0.25F, 0);
        mrf_scene_add_stars(canvas, mrf_between(canvas, 5, 40), 400);
        for (int c = 0; c < canvas->channels; c++)
            mrf_canvas_clamp(canvas, canvas->scene[c], 0, 255);
    }
}

/* Linear light, from under a photon a pixel to a range of 10,000 to 1. */
static void count_photons(simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const bool is_any = run->order.kind == MRF_UPLOAD_ANY;
    /* Under 0.5 is a stained specimen, up to 0.7 a plain scene, and the rest has lights or stars. */
    const bool is_colour_scene = canvas->channels == 3 && mrf_chance(canvas, 0.55F);
    const float kind =
        is_colour_scene ? mrf_uniform(canvas, 0.5F, 0.65F) : mrf_uniform(canvas, 0, is_any ? 1 : 0.65F);
    const bool is_starry = kind > 0.82F, has_lights = kind > 0.7F && !is_starry;
    const float white = mrf_chance(canvas, 0.15F) && kind < 0.65F
                            ? mrf_between(canvas, 0.5F, 8)
                            : mrf_between(canvas, 8, kind < 0.5F ? 600 : 5000);
    const float gain = 255 / white;
    if (kind < 0.5F)
        mrf_scene_stain(canvas);
    for (int c = 0; kind >= 0.5F && c < canvas->channels; c++) {
        canvas->kernels->power(canvas->scene[c], canvas->count, 8, 2.2F, canvas->scene[c]);
        mrf_canvas_scale(canvas, canvas->scene[c],
                         powf(263, -1.2F) * (canvas->channels == 3 ? mrf_between(canvas, 0.6F, 1) : 1), 0);
    }
    if (is_starry) {
        const float sky = mrf_between(canvas, 0.3F, 100), nebula = mrf_between(canvas, 0.003F, 1),
                    noise = sqrtf(gain * (sky + gain));
        for (int c = 0; c < canvas->channels; c++)
            mrf_canvas_scale(canvas, canvas->scene[c], nebula, sky);
        mrf_scene_add_stars(canvas, noise * mrf_between(canvas, 1, 20),
                            noise * mrf_between(canvas, 100, 10000));
    }
    if (has_lights)
        mrf_scene_add_lights(canvas, mrf_between(canvas, 5, 10000));
    run->upload.is_mosaic =
        is_any && canvas->channels == 1 && kind >= 0.5F && !is_starry && mrf_chance(canvas, 0.35F);
    if (run->upload.is_mosaic)
        mrf_scene_filter_colours(canvas);
    const bool is_raw =
        is_any && canvas->channels == 3 && kind >= 0.5F && white > 30 && mrf_chance(canvas, 0.8F);
    run->detector = (is_raw ? mrf_sensor_raw : mrf_sensor_photons)(canvas, gain);
    run->is_eight_bit = !is_raw && kind < 0.65F && white > 8 && (!is_any || mrf_chance(canvas, 0.5F));
    run->upload.least_level = LEAST_LEVEL * (white < 8 || !run->is_eight_bit ? gain : 1);
    run->upload.weights = is_starry || has_lights ? run->weights : NULL;
}

static void add_noise(simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const bool is_ordered = run->order.kind == MRF_UPLOAD_WHITE;
    run->is_eight_bit = is_ordered
                            ? run->order.is_clipped
                            : run->source != FAINT && mrf_chance(canvas, run->source == WHITE ? 0.8F : 0.93F);
    run->upload.least_level = run->source == FAINT ? 0.005F : LEAST_LEVEL;
    if (run->source == PHOTONS)
        count_photons(run);
    else if (run->order.kind == MRF_UPLOAD_OVERSTATED)
        (mrf_chance(canvas, 0.6F) ? mrf_sensor_white : mrf_sensor_camera)(
            canvas, run->order.sigma * mrf_between(canvas, 0.1F, 0.7F));
    else if (run->source == CAMERA) /* most pictures that people bring have a level from 2 to 10 */
        mrf_sensor_camera(canvas, mrf_between(canvas, 1.8F, mrf_chance(canvas, 0.6F) ? 10 : 30));
    else if (run->source == GRAIN)
        mrf_sensor_grain(canvas);
    else if (run->source == DITHER)
        mrf_sensor_dither(canvas, (int)mrf_between(canvas, 4, 21));
    else
        mrf_sensor_white(canvas, is_ordered                 ? run->order.sigma
                                 : run->source == CLEAN     ? 0
                                 : run->source == FAINT     ? mrf_between(canvas, 0.03F, 2)
                                 : mrf_chance(canvas, 0.5F) ? mrf_between(canvas, 1.5F, 60)
                                                            : mrf_uniform(canvas, 5, 30));
}

/* Leaves the stored picture in the work planes, and in the noise what clipping cut off. */
static void store(simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const bool is_developed = run->source == CAMERA || run->source == GRAIN;
    const bool is_counted = run->source == PHOTONS && run->detector.read == 0;
    for (int c = 0; c < canvas->channels; c++) {
        float *restrict picture = canvas->work[c], *restrict noise = canvas->noise[c],
                        *restrict scene = canvas->scene[c];
        const float low = run->is_eight_bit ? 0 : -INFINITY, high = run->is_eight_bit ? 255 : INFINITY;
        /* Whole counts must come out equal, which the sum of scene and noise does not quite do. */
        const float step = is_counted && !run->is_eight_bit ? run->detector.gain / 64 : 0;
        for (int i = 0, count = canvas->count; i < count; i++) {
            const float value = scene[i] + noise[i];
            picture[i] = mrf_clamp(value, low, high);
            noise[i] = value - picture[i];
            scene[i] = mrf_clamp(scene[i], low, high);
        }
        for (int i = 0, count = step > 0 ? canvas->count : 0; i < count; i++)
            picture[i] =
                picture[i] < 1e5F * step ? step * (float)(int)(picture[i] / step + 0.5F) : picture[i];
    }
    const float share = is_developed                                                 ? 0.6F
                        : run->order.kind != MRF_UPLOAD_ANY || run->source == DITHER ? 0
                        : run->source == WHITE                                       ? 0.5F
                                                                                     : 0.08F;
    if (run->is_eight_bit && mrf_chance(canvas, share))
        mrf_handling_compress(canvas, canvas->work,
                              100 - (run->source == CLEAN ? mrf_between(canvas, 2, 12)
                                     : run->source == CAMERA && mrf_chance(canvas, 0.6F)
                                         ? mrf_between(canvas, 1, 12)
                                         : mrf_between(canvas, 6, 65)));
    for (int c = 0; run->is_eight_bit && c < canvas->channels; c++)
        for (int i = 0, count = canvas->count; i < count; i++)
            canvas->work[c][i] = (float)(int)(mrf_clamp(canvas->work[c][i], 0, 255) + 0.5F);
    run->upload.is_clipped_low =
        run->source != PHOTONS || (run->is_eight_bit && run->detector.read > 0.7F * run->detector.gain);
}

static void interleave(const simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const size_t channels = (size_t)canvas->channels;
    for (size_t c = 0; c < channels; c++) {
        const float *picture = canvas->work[c], *scene = canvas->scene[c], *cut_off = canvas->noise[c];
        for (size_t i = 0, count = (size_t)canvas->count; i < count; i++) {
            run->sound[i * channels + c] = picture[i];
            run->clean[i * channels + c] = scene[i];
            run->noise[i * channels + c] = picture[i] - scene[i] + cut_off[i];
        }
    }
    /* Over a high range, each error counts against the noise at its own pixel. */
    const mrf_detector detector = run->detector;
    for (int i = 0; run->upload.weights && i < canvas->count; i++)
        run->weights[i] =
            1 / (detector.gain * (fabsf(canvas->scene[channels / 2][i] - detector.offset) + detector.gain) +
                 detector.read * detector.read);
}

/* The simulated picture stands for a part of a larger one, which may span more. */
static void find_tones(simulation *run) {
    const mrf_canvas *canvas = &run->canvas;
    const mrf_source source =
        mrf_array_source(run->upload.observed, canvas->side, canvas->side, canvas->channels);
    const mrf_tones own = mrf_tones_of(&source, NULL);
    const float kind = mrf_uniform(canvas, 0, 1);
    float low = own.low, high = own.low + own.span;
    if (kind < 0.5F && run->source != PHOTONS) {
        low = fminf(low, mrf_uniform(canvas, 0, 40));
        high = fmaxf(high, mrf_uniform(canvas, 170, 255));
    } else if (kind < 0.3F || kind > 0.93F) {
        high += own.span * mrf_between(canvas, 0.2F, 6);
    }
    run->upload.tones = mrf_tones_within(own, low, high - low);
}

static void handle(simulation *run, float extent) {
    mrf_canvas *canvas = &run->canvas;
    const bool is_developed = run->source != PHOTONS && run->source != DITHER;
    if (run->source != CLEAN && is_developed && mrf_chance(canvas, 0.2F))
        mrf_handling_vary(canvas);
    for (int c = 0, is_unequal = run->source == WHITE && mrf_chance(canvas, 0.2F);
         is_unequal && c < canvas->channels; c++)
        mrf_canvas_scale(canvas, canvas->noise[c], mrf_between(canvas, 0.45F, 1.5F), 0);
    if (run->source != CLEAN && (is_developed || (run->detector.read > 0 && !run->upload.weights)) &&
        mrf_chance(canvas, run->source == WHITE ? 0.18F : 0.05F))
        mrf_handling_band(canvas);
    if (extent != (float)run->order.side)
        mrf_handling_resize(canvas, extent, run->order.side);
    if (run->is_eight_bit && !run->upload.is_mosaic && mrf_chance(canvas, 0.11F))
        mrf_handling_add_panel(canvas);
}

mrf_upload mrf_upload_simulate(mrf_upload_order order, const mrf_source *photograph, mrf_isa isa,
                               mrf_random *random, void *memory) {
    simulation run = {
        {.channels = photograph->channels, .kernels = mrf_plane_kernels_for(isa), .random = random},
        photograph,
        .order = order};
    lay_out(&run, order.side, photograph->channels, memory);
    mrf_canvas *canvas = &run.canvas;
    run.upload =
        (mrf_upload){order.side, canvas->channels, run.sound, run.sound, run.clean, .noise = run.noise};
    run.source = draw_source(&run);
    const bool is_any = order.kind == MRF_UPLOAD_ANY;
    const bool is_resized = is_any && run.source >= WHITE && run.source <= GRAIN &&
                            mrf_chance(canvas, run.source == WHITE ? 0.25F : 0.13F);
    const float extent = (float)order.side * (is_resized ? mrf_between(canvas, 0.28F, MOST_REDUCTION) : 1);
    mrf_canvas_set_side(canvas, mrf_round_up((int)extent, MRF_PLANE_STEP));
    draw_scene(&run);
    add_noise(&run);
    if (is_any)
        handle(&run, extent);
    store(&run);
    interleave(&run);
    if (is_any && !run.upload.weights && !run.is_art && mrf_chance(canvas, 0.13F)) {
        run.upload.observed =
            memcpy(run.observed, run.sound, sizeof(float) * canvas->count * canvas->channels);
        mrf_handling_add_faults(
            canvas, run.observed, 0,
            run.source == PHOTONS && !run.is_eight_bit ? 400 + 8 * run.detector.gain : 255, run.is_eight_bit);
    }
    find_tones(&run);
    return run.upload;
}
