#include "server/models/picture.h"

#include "core/base/numbers.h"
#include "core/base/opponent.h"
#include "core/cascade/cascade.h"
#include "core/prior/prior.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#define CELL 90 /* the side of a filter's square, and the height of a plot */
#define PLOT_WIDTH 120
#define GAP 10
#define EXPERTS_ACROSS 4
#define STAGE_CELL 56
#define STAGE_FILTERS_ACROSS 16
#define PLOTTED_SIGMA 25
#define PLOTTED_RESPONSE 100 /* in grey levels, for a filter of unit length */
#define CURVE_SAMPLES (8 * PLOT_WIDTH)

typedef struct {
    uint8_t rgb[3];
} colour;

static const colour panel = {{240, 242, 245}}, axis = {{200, 204, 212}}, ink = {{24, 82, 170}};

static bool start_picture(mrf_image *picture, int width, int height, mrf_error *error) {
    *picture = (mrf_image){.width = width, .height = height, .channels = 3, .is_rgb = true, .type = MRF_U8};
    if (!mrf_image_allocate(picture, error))
        return false;
    memset(picture->samples, 255, mrf_image_row_bytes(picture) * height);
    return true;
}

static void fill(const mrf_image *picture, int left, int top, int width, int height, colour paint) {
    for (int y = top; y < top + height; y++)
        for (int x = left; x < left + width; x++)
            memcpy((uint8_t *)mrf_image_row(picture, y) + 3 * x, paint.rgb, 3);
}

/* Mid grey is zero, and the largest tap is black or white. Taps have one value, or red, green and blue. */
static void draw_filter(const mrf_image *picture, int left, int top, int zoom, const float *taps, int width,
                        int height, int channels) {
    float largest = 1e-30F;
    for (int t = 0; t < width * height * channels; t++)
        largest = fmaxf(largest, fabsf(taps[t]));
    for (int t = 0; t < width * height; t++) {
        colour paint;
        for (int c = 0; c < 3; c++)
            paint.rgb[c] = (uint8_t)(127.5F + 127 * taps[t * channels + c % channels] / largest);
        fill(picture, left + t % width * zoom, top + t / width * zoom, zoom, zoom, paint);
    }
}

/* ρ above its least value, at `position` from −1 to 1 across the plot. */
static double plotted_energy(const mrf_expert *expert, float gain, double position) {
    const double response = position * PLOTTED_RESPONSE * gain * sqrt(mrf_expert_power(expert));
    return mrf_potential_energy(&expert->potential, response) - mrf_potential_energy(&expert->potential, 0);
}

static void draw_potential(const mrf_image *picture, int left, int top, const mrf_expert *expert, float gain,
                           double highest) {
    fill(picture, left, top, PLOT_WIDTH, CELL, panel);
    fill(picture, left + PLOT_WIDTH / 2, top, 1, CELL, axis);
    for (int i = 0, before = 0; i <= CURVE_SAMPLES; i++) {
        const double share = plotted_energy(expert, gain, 2.0 * i / CURVE_SAMPLES - 1) / highest;
        const int y = 2 + (int)((CELL - 6) * (1 - mrf_clamp((float)share, 0, 1)));
        before = i ? before : y;
        fill(picture, left + i * (PLOT_WIDTH - 2) / CURVE_SAMPLES, top + mrf_min(y, before), 2,
             2 + mrf_max(y, before) - mrf_min(y, before), ink);
        before = y;
    }
}

/* All plots share their scales, so that the experts' strengths can be compared. */
static bool draw_prior(const mrf_prior *prior, mrf_image *picture, mrf_error *error) {
    const int across = mrf_min(prior->expert_count, prior->expert_count == 9 ? 3 : EXPERTS_ACROSS);
    const int pitch_x = CELL + PLOT_WIDTH + 3 * GAP, pitch_y = CELL + 2 * GAP;
    if (!start_picture(picture, across * pitch_x, mrf_ceil_div(prior->expert_count, across) * pitch_y, error))
        return false;
    const float gain = mrf_prior_tuning(prior, PLOTTED_SIGMA).gain;
    const int zoom = CELL / (mrf_prior_reach(prior) + 1);
    double highest = 1e-30;
    for (int i = 0; i < prior->expert_count; i++)
        highest = fmax(highest, plotted_energy(&prior->experts[i], gain, 1));
    for (int i = 0; i < prior->expert_count; i++) {
        const mrf_expert *expert = &prior->experts[i];
        const int left = GAP + i % across * pitch_x, top = GAP + i / across * pitch_y;
        fill(picture, left, top, CELL, CELL, axis);
        draw_filter(picture, left + (CELL - zoom * expert->width) / 2,
                    top + (CELL - zoom * expert->height) / 2, zoom, expert->taps, expert->width,
                    expert->height, 1);
        draw_potential(picture, left + CELL + GAP / 2, top, expert, gain, highest);
    }
    return true;
}

static int stage_height(const mrf_cascade *cascade) {
    return cascade ? mrf_ceil_div(cascade->stages[0].filters, STAGE_FILTERS_ACROSS) * (STAGE_CELL + GAP) + GAP
                   : 0;
}

static void draw_first_stage(const mrf_image *picture, int top, const mrf_cascade *cascade) {
    const mrf_stage *stage = &cascade->stages[0];
    const float *analysis = cascade->weights + stage->tensors[MRF_ANALYSIS].offset;
    const int side = 2 * stage->stride, area = side * side, channels = stage->channels;
    for (int k = 0; k < stage->filters; k++) {
        float taps[3 * 4 * MRF_CASCADE_LONGEST_STRIDE * MRF_CASCADE_LONGEST_STRIDE] = {0};
        for (int t = 0; t < area; t++) {
            float axes[3] = {0};
            for (int c = 0; c < channels; c++)
                axes[c] = analysis[(c * area + t) * stage->filters + k];
            for (int c = 0; c < channels; c++)
                taps[t * channels + c] = mrf_from_opponent(axes, c);
        }
        draw_filter(picture, GAP + k % STAGE_FILTERS_ACROSS * (STAGE_CELL + GAP),
                    top + GAP + k / STAGE_FILTERS_ACROSS * (STAGE_CELL + GAP), STAGE_CELL / side, taps, side,
                    side, channels);
    }
}

/* The grey part lies above the colour part. */
static bool draw_cascades(const mrf_model *model, mrf_image *picture, mrf_error *error) {
    const int middle = stage_height(model->grey);
    if (!start_picture(picture, STAGE_FILTERS_ACROSS * (STAGE_CELL + GAP) + GAP,
                       middle + stage_height(model->colour), error))
        return false;
    if (model->grey)
        draw_first_stage(picture, 0, model->grey);
    if (model->colour)
        draw_first_stage(picture, middle, model->colour);
    return true;
}

bool model_picture(const mrf_model *model, mrf_image *picture, mrf_error *error) {
    return model->prior ? draw_prior(model->prior, picture, error) : draw_cascades(model, picture, error);
}
