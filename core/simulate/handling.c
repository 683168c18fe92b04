#include "core/simulate/handling.h"

#include "core/simulate/drawing.h"

#include <string.h>

void mrf_handling_vary(const mrf_canvas *canvas) {
    float *gain = canvas->work[0];
    mrf_canvas_swell(canvas, gain, mrf_between(canvas, 0.8F, 3));
    mrf_canvas_scale(canvas, gain, mrf_uniform(canvas, 0.02F, 0.07F), 1);
    canvas->kernels->power(gain, canvas->count, 0, 8, gain);
    for (int c = 0; c < canvas->channels; c++)
        mrf_canvas_multiply(canvas, canvas->noise[c], gain);
}

void mrf_handling_band(const mrf_canvas *canvas) {
    const int side = canvas->side;
    const float level =
        mrf_between(canvas, 0.2F, 1.2F) * mrf_canvas_root_mean_square(canvas, canvas->noise[0]);
    const bool is_across = mrf_chance(canvas, 0.6F), is_coloured = mrf_chance(canvas, 0.3F);
    const float memory = mrf_chance(canvas, 0.25F) ? mrf_uniform(canvas, 0.3F, 0.7F) : 0;
    float offsets[MRF_LARGEST_PLANE];
    for (int c = 0; c < canvas->channels; c++) {
        if (c == 0 || is_coloured) {
            canvas->kernels->normals(canvas->random, side, offsets);
            for (int i = 1; i < side; i++)
                offsets[i] = memory * offsets[i - 1] + sqrtf(1 - memory * memory) * offsets[i];
        }
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++)
                canvas->noise[c][y * side + x] += level * offsets[is_across ? y : x];
    }
}

void mrf_handling_resize(mrf_canvas *canvas, float extent, int side) {
    const float sharpness = mrf_chance(canvas, 0.25F) ? 0 : mrf_uniform(canvas, 0.45F, 0.85F);
    for (int c = 0; c < canvas->channels; c++) {
        canvas->kernels->resize(canvas->scene[c], canvas->side, extent, sharpness, canvas->spare, side,
                                canvas->scene[c]);
        canvas->kernels->resize(canvas->noise[c], canvas->side, extent, sharpness, canvas->spare, side,
                                canvas->noise[c]);
    }
    mrf_canvas_set_side(canvas, side);
}

void mrf_handling_add_panel(const mrf_canvas *canvas) {
    const int side = canvas->side;
    int starts[2], ends[2];
    for (int way = 0; way < 2; way++) {
        starts[way] = mrf_chance(canvas, 0.55F) ? mrf_random_below(canvas->random, side * 7 / 8) : 0;
        ends[way] = mrf_min(starts[way] + (int)(mrf_uniform(canvas, 0.12F, 1.6F) * (float)side), side);
    }
    const float left_over = mrf_chance(canvas, 0.6F) ? 0 : mrf_between(canvas, 0.02F, 0.3F);
    const bool is_frame = mrf_chance(canvas, 0.3F); /* around the rectangle, and not in it */
    const float content = mrf_uniform(canvas, 0, 1), grey = mrf_clamp(mrf_uniform(canvas, -100, 355), 0, 255);
    for (int c = 0; c < canvas->channels; c++) {
        if (content < 0.25F)
            memcpy(canvas->work[c], canvas->scene[c], sizeof(float) * canvas->count);
        else
            mrf_canvas_fill(canvas, canvas->work[c], grey);
    }
    if (content > 0.55F)
        mrf_drawing_add(canvas->work, side, canvas->channels, true, canvas->random);
    for (int c = 0; c < canvas->channels; c++) {
        for (int y = 0; y < side; y++) {
            for (int x = 0, i = y * side; x < side; x++, i++) {
                const bool is_panel =
                    is_frame != (y >= starts[0] && y < ends[0] && x >= starts[1] && x < ends[1]);
                canvas->scene[c][i] = is_panel ? canvas->work[c][i] : canvas->scene[c][i];
                canvas->noise[c][i] *= is_panel ? left_over : 1;
            }
        }
    }
}

/* Averages each 2×2 pixels. */
static void halve(const float *plane, size_t side, float *half) {
    for (size_t y = 0; y < side / 2; y++) {
        const float *upper = plane + 2 * y * side, *lower = upper + side;
        for (size_t x = 0; x < side / 2; x++)
            half[y * side / 2 + x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4;
    }
}

/* Repeating each pixel and then blurring by [1 2 1] is a decoder's linear interpolation. */
static void restore_size(const mrf_canvas *canvas, const float *half, float *plane) {
    const size_t side = (size_t)canvas->side;
    for (size_t y = 0; y < side; y++)
        for (size_t x = 0; x < side / 2; x++)
            plane[y * side + 2 * x] = plane[y * side + 2 * x + 1] = half[y / 2 * side / 2 + x];
    mrf_canvas_blur(canvas, plane, 0.7F, plane);
}

/* Smooth curves through the tables that the JPEG standard suggests. */
static void fill_steps(bool is_chroma, float scale, float steepness, float steps[8][8]) {
    for (int i = 0; i < 64; i++) {
        const int sum = i / 8 + i % 8;
        const float frequency = steepness * (float)sum;
        const float step = is_chroma ? 17 + 1.3F * frequency * frequency * frequency
                                     : 10 + 2.5F * frequency * sqrtf(frequency);
        steps[i / 8][i % 8] = fmaxf(rintf(scale * fminf(sum ? step : 16, 105)), 1);
    }
}

void mrf_handling_compress(const mrf_canvas *canvas, float *const picture[3], float quality) {
    const bool is_deblocked = quality < 92 && mrf_chance(canvas, 0.2F),
               is_halved = is_deblocked || mrf_chance(canvas, 0.65F);
    const float scale = (quality < 50 ? 50 / quality : 2 - quality / 50) * (is_deblocked ? 2.5F : 1);
    const float steepness = is_deblocked ? 0.15F : mrf_uniform(canvas, 0.75F, 1.1F);
    const int offset = mrf_chance(canvas, 0.7F) ? 0 : mrf_random_below(canvas->random, 8);
    mrf_canvas_to_luma(canvas, picture);
    mrf_canvas_to_luma(canvas, canvas->scene);
    for (int c = 0; c < canvas->channels; c++) {
        float steps[8][8], *half = canvas->spare + canvas->count;
        fill_steps(c > 0, scale, steepness, steps);
        if (c > 0 && is_halved) {
            halve(picture[c], (size_t)canvas->side, half);
            canvas->kernels->quantise(half, canvas->side / 2, offset / 2, steps, canvas->spare);
            restore_size(canvas, half, picture[c]);
            mrf_canvas_blur(canvas, canvas->scene[c], 0.8F, canvas->scene[c]);
        } else {
            canvas->kernels->quantise(picture[c], canvas->side, offset, steps, canvas->spare);
        }
        if (!is_deblocked)
            continue;
        /* A deblocking filter smooths only what is small against the step. */
        const float limit = 0.12F * steps[0][1];
        mrf_canvas_blur(canvas, picture[c], 0.7F, half);
        for (int i = 0, count = canvas->count; i < count; i++)
            picture[c][i] += 0.7F * mrf_clamp(half[i] - picture[c][i], -limit, limit);
    }
    mrf_canvas_from_luma(canvas, picture);
    mrf_canvas_from_luma(canvas, canvas->scene);
}

void mrf_handling_add_faults(const mrf_canvas *canvas, float *samples, float low, float high,
                             bool is_limited) {
    const bool is_peppered = mrf_chance(canvas, 0.4F), is_stuck = is_peppered || mrf_chance(canvas, 0.5F);
    const int channels = canvas->channels, run = mrf_chance(canvas, 0.5F) ? channels : 1,
              places = canvas->count * channels / run;
    const float share = is_peppered ? mrf_between(canvas, 2e-3F, 0.12F) : mrf_between(canvas, 1e-4F, 1e-2F);
    const float height =
        (high - low) * (is_limited || mrf_chance(canvas, 0.5F) ? 1 : mrf_between(canvas, 1, 100));
    for (int count = (int)(share * (float)places) + 1; count > 0; count--) {
        float *hit = samples + (size_t)mrf_random_below(canvas->random, places) * run;
        const bool is_dark = mrf_chance(canvas, is_peppered ? 0.5F : 0.05F);
        const float leak = is_stuck ? 0 : height * mrf_uniform(canvas, 0.15F, 0.9F);
        for (int i = 0; i < run; i++)
            hit[i] = is_dark    ? low
                     : is_stuck ? low + height
                                : fminf(hit[i] + leak, is_limited ? high : INFINITY);
    }
}
