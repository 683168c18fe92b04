#include "core/train/noise_field.h"

#include "core/base/numbers.h"
#include "core/base/opponent.h"
#include "core/train/plane_filters.h"

#include <math.h>
#include <string.h>

#define COARSEST_JPEG_STEP 4 /* in grey levels: a quality of about 80 */

typedef struct {
    const mrf_scene *scene;
    mrf_plane_filters filters;
    float *planes[3];
    float *smoothed_away; /* what noise reduction took from the brightness */
    float *work;
    mrf_random *random;
} noise_field;

/* Keeps the samples of a Bayer mosaic, and fills green bilinearly, then red and blue by their difference
 * from green. A Gaussian of width 0.85 is the bilinear kernel [1 2 1] to within 6%. */
static void demosaic(const noise_field *field) {
    const int side = field->filters.side, count = side * side, phase = mrf_random_below(field->random, 4);
    const float follow = mrf_random_uniform(field->random, 0.3F, 1);
    float *green = field->planes[1];
    for (int i = 0; i < count; i++)
        green[i] = field->work[i] = (i % side + i / side + phase + phase / 2) % 2 ? green[i] : 0;
    const int neighbours[] = {-1, 1, -side, side};
    for (size_t i = 0; i < MRF_COUNT(neighbours); i++)
        mrf_plane_add_shifted(green, field->work, count, neighbours[i], 0.25F);
    for (int c = 0; c < 3; c += 2) {
        float *plane = field->planes[c];
        for (int i = 0; i < count; i++) {
            const bool sampled = (i % side + phase) % 2 == c / 2 && (i / side + phase / 2) % 2 == c / 2;
            plane[i] = sampled ? 4 * (plane[i] - follow * green[i]) : 0;
        }
        mrf_plane_blur(&field->filters, plane, 0.85F, 0.85F, 0);
        mrf_plane_add_shifted(plane, green, count, 0, follow);
    }
}

static void change_axes(const noise_field *field, float (*axis)(const float[3], int)) {
    for (int i = 0; field->scene->channels == 3 && i < field->filters.count; i++) {
        const float pixel[3] = {field->planes[0][i], field->planes[1][i], field->planes[2][i]};
        for (int c = 0; c < 3; c++)
            field->planes[c][i] = axis(pixel, c);
    }
}

/* Noise reduction and sharpening, on the opponent axes. */
static void develop(const noise_field *field) {
    const mrf_plane_filters *filters = &field->filters;
    mrf_random *random = field->random;
    float *luma = field->planes[0];
    if (mrf_random_chance(random, 0.35F))
        mrf_plane_blur(filters, luma, 1.2F, 1.2F, mrf_random_uniform(random, 1, 2.5F));
    memcpy(field->smoothed_away, luma, sizeof(float) * filters->count);
    if (mrf_random_chance(random, 0.75F)) {
        const float width = mrf_random_uniform(random, 0.3F, 1.2F);
        const float stretch = mrf_random_chance(random, 0.2F) ? mrf_random_log_uniform(random, 0.5F, 2) : 1;
        mrf_plane_blur(filters, luma, width * stretch, width / stretch,
                       fmaxf(mrf_random_uniform(random, -0.3F, 0.4F), 0));
    }
    mrf_plane_add_shifted(field->smoothed_away, luma, filters->count, 0, -1);
    const float width = mrf_random_chance(random, 0.8F) ? mrf_random_log_uniform(random, 0.5F, 3) : 0;
    const float keep = fmaxf(mrf_random_uniform(random, -0.3F, 0.2F), 0);
    const float level =
        mrf_random_log_uniform(random, 0.25F, 1.4F) * mrf_plane_root_mean_square(filters, luma);
    for (int axis = 1; axis < field->scene->channels; axis++) {
        float *plane = field->planes[axis];
        mrf_plane_blur(filters, plane, width, width, keep);
        mrf_plane_scale(filters, plane, level / mrf_plane_root_mean_square(filters, plane));
    }
}

static void normalise(const noise_field *field) {
    change_axes(field, mrf_from_opponent);
    for (int c = 0; c < field->scene->channels; c++) {
        const float factor = 1 / mrf_plane_root_mean_square(&field->filters, field->planes[c]);
        mrf_plane_scale(&field->filters, field->planes[c], factor);
        if (c == field->scene->channels / 2)
            mrf_plane_scale(&field->filters, field->smoothed_away, factor);
    }
    change_axes(field, mrf_to_opponent);
}

/* Puts one axis of the scene, in the field's units, into the work plane. */
static float *scene_axis(const noise_field *field, int axis) {
    const mrf_scene *scene = field->scene;
    for (size_t i = 0; i < (size_t)field->filters.count; i++)
        field->work[i] =
            (scene->channels == 1 ? scene->clean[i] : mrf_to_opponent(scene->clean + 3 * i, axis)) /
            scene->deviation;
    return field->work;
}

/* Noise reduction holds back where the scene has detail that stands out from the noise. */
static void spare_detail(const noise_field *field) {
    const int side = field->filters.side;
    const float most = mrf_random_uniform(field->random, 0.1F, 0.6F) /
                       fmaxf(mrf_plane_root_mean_square(&field->filters, field->smoothed_away), 1);
    const float threshold = mrf_random_log_uniform(field->random, 0.5F, 4);
    float *detail = scene_axis(field, 0);
    for (int i = 0; i < side * side; i++) {
        const float across = i % side + 1 < side ? detail[i + 1] - detail[i] : 0;
        const float down = i / side + 1 < side ? detail[i + side] - detail[i] : 0;
        detail[i] = across * across + down * down;
    }
    mrf_plane_blur(&field->filters, detail, 1.5F, 1.5F, 0);
    for (int i = 0; i < side * side; i++)
        field->planes[0][i] += most * detail[i] / (detail[i] + threshold) * field->smoothed_away[i];
}

/* JPEG rounds the sum of scene and noise, so it erases fine noise only where the scene is flat. */
static void compress(const noise_field *field, int axis, int offset, float step) {
    const float *scene = scene_axis(field, axis);
    mrf_plane_add_shifted(field->planes[axis], scene, field->filters.count, 0, 1);
    mrf_plane_quantise(&field->filters, field->planes[axis], offset, step);
    mrf_plane_add_shifted(field->planes[axis], scene, field->filters.count, 0, -1);
}

void mrf_noise_field_draw(const mrf_scene *scene, mrf_random *random, float *planes,
                          float spectrum[3][MRF_NOISE_BANDS]) {
    const int channels = scene->channels;
    const size_t count = (size_t)scene->side * scene->side;
    const noise_field field = {scene,
                               mrf_plane_filters_for(scene->side, planes + 3 * count),
                               {planes, planes + count, planes + 2 * count},
                               planes + 4 * count,
                               planes + 5 * count,
                               random};
    mrf_random_normals(random, count * channels, planes);
    if (mrf_random_chance(random, channels == 3 ? 0.06F : 0.2F))
        return; /* as it left the sensor: white */
    if (channels == 3 && mrf_random_chance(random, 0.6F))
        demosaic(&field);
    change_axes(&field, mrf_to_opponent);
    develop(&field);
    normalise(&field);
    const bool is_compressed = mrf_random_chance(random, 0.5F);
    const float step =
        fminf(mrf_random_log_uniform(random, 0.12F, 0.9F), COARSEST_JPEG_STEP / scene->deviation);
    const int offset = mrf_random_below(random, MRF_NOISE_BLOCK);
    for (int axis = 0; axis < channels; axis++) {
        memcpy(field.work, field.planes[axis], sizeof(float) * count);
        if (is_compressed)
            mrf_plane_quantise(&field.filters, field.work, offset, step);
        mrf_plane_spectrum(&field.filters, field.work, spectrum[axis]);
    }
    if (mrf_random_chance(random, 0.5F))
        spare_detail(&field);
    for (int axis = 0; is_compressed && axis < channels; axis++)
        compress(&field, axis, offset, step);
    change_axes(&field, mrf_from_opponent);
}
