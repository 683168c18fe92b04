#include "server/training/pictures.h"

#include "core/noise/summary.h"

#include <math.h>
#include <stdlib.h>

enum { HOLD_OUT_PERIOD = 25, MOST_HELD_OUT = 16 };

static size_t count_colour(const training_image *images, size_t count) {
    size_t colour = 0;
    for (size_t i = 0; i < count; i++)
        colour += images[i].clean.is_rgb;
    return colour;
}

bool dataset_is_mostly_colour(const training_image *images, size_t count) {
    return 2 * count_colour(images, count) > count;
}

static mrf_source open_view(const mrf_image *image, mrf_scale scale, int channels, mrf_isa isa,
                            training_view *view) {
    view->planes = (mrf_planes){image, 0, image->is_rgb ? 3 : 1, scale, .isa = isa};
    view->source = mrf_planes_source(&view->planes);
    return view->source.channels == channels ? view->source : mrf_brightness_source(&view->source);
}

/* A pair is scaled and measured as a request would treat its noisy half. */
static bool open_picture(const training_image *image, int channels, const float *survey,
                         const mrf_context *context, training_view views[2], mrf_training_picture *picture,
                         mrf_error *error) {
    const mrf_image *clean = &image->clean, *noisy = image->noisy.samples ? &image->noisy : clean;
    if (clean->width != noisy->width || clean->height != noisy->height || clean->is_rgb != noisy->is_rgb)
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "the two images of a pair must have the same size and colours");
    const mrf_scale scale = mrf_scale_of(noisy, 1, 0, noisy->is_rgb ? 3 : 1);
    const double range_ratio = mrf_nominal_scale(clean->type).gain / mrf_nominal_scale(noisy->type).gain;
    const mrf_scale clean_scale = {scale.offset / range_ratio, scale.gain * range_ratio};
    picture->clean = open_view(clean, clean_scale, channels, context->isa, &views[0]);
    if (noisy == clean)
        return true;
    picture->noisy = open_view(noisy, scale, channels, context->isa, &views[1]);
    if (!survey)
        return true;
    mrf_noise_map map;
    const bool ok = mrf_noise_map_find(survey, &picture->noisy, NULL, context, &map, error);
    if (ok) {
        picture->tones = map.tones;
        picture->is_clipped_low = map.is_clipped_low;
        picture->sigma = mrf_noise_summarise(&(const mrf_noise_map *){&map}, 1).sigma;
    }
    mrf_noise_map_free(&map);
    return ok;
}

bool training_pictures_open(const training_image *images, size_t count, int channels, const float *survey,
                            const mrf_context *context, training_pictures *set, mrf_error *error) {
    const size_t usable = channels == 3 ? count_colour(images, count) : count;
    *set = (training_pictures){0};
    if (usable == 0)
        return mrf_fail(error, MRF_UNPROCESSABLE, "there are no %simages to train on",
                        channels == 3 ? "colour " : "");
    set->pictures = calloc(usable, sizeof *set->pictures);
    set->views = calloc(2 * usable, sizeof *set->views);
    if (!set->pictures || !set->views)
        return mrf_out_of_memory(error);
    const size_t widest = (usable + MOST_HELD_OUT - 1) / MOST_HELD_OUT;
    const size_t period = widest > HOLD_OUT_PERIOD ? widest : HOLD_OUT_PERIOD;
    for (size_t i = 0, taken = 0; i < count; i++) {
        if (channels == 3 && !images[i].clean.is_rgb)
            continue;
        const bool is_held_out = usable > 1 && taken % period == 0;
        const size_t place = is_held_out ? usable - ++set->held_out_count : set->training_count++;
        if (!open_picture(&images[i], channels, survey, context, &set->views[2 * taken++],
                          &set->pictures[place], error))
            return false;
    }
    return true;
}

void training_pictures_free(training_pictures *set) {
    free(set->pictures);
    free(set->views);
}
