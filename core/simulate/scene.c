#include "core/simulate/scene.h"

#include <string.h>

#define OWN_GRAIN 2.5F /* a mean difference between neighbours that a photograph's own noise may explain */

static void cut_out(const mrf_canvas *canvas, const mrf_source *source, int extent) {
    const int left = mrf_random_below(canvas->random, mrf_max(source->width - extent, 0) + 1);
    const int top = mrf_random_below(canvas->random, mrf_max(source->height - extent, 0) + 1);
    const int side = canvas->side, channels = canvas->channels;
    const bool flips = mrf_chance(canvas, 0.5F), turns = mrf_chance(canvas, 0.5F);
    float *row = canvas->spare;
    for (int y = 0; y < side; y++) {
        mrf_source_read_mirrored(source, left, top + (flips ? extent - 1 - y : y), side, row);
        for (int c = 0; c < channels; c++) {
            float *to = canvas->scene[c] + (turns ? y : y * side);
            for (size_t x = 0, step = turns ? (size_t)side : 1; x < (size_t)side; x++)
                to[x * step] = row[x * channels + c];
        }
    }
}

/* Wiener's filter, by the local mean and variance. */
static void clean(const mrf_canvas *canvas, float *plane, float level) {
    float *mean = canvas->work[0], *variance = canvas->work[1];
    mrf_canvas_blur(canvas, plane, 1.3F, mean);
    for (int i = 0, count = canvas->count; i < count; i++)
        variance[i] = (plane[i] - mean[i]) * (plane[i] - mean[i]);
    mrf_canvas_blur(canvas, variance, 1, variance);
    for (int i = 0, count = canvas->count; i < count; i++) {
        const float square = variance[i] * variance[i];
        plane[i] = mean[i] + (plane[i] - mean[i]) * square / (square + level * level * level * level);
    }
}

void mrf_scene_photograph(const mrf_canvas *canvas, const mrf_source *source, float zoom, float cleaning) {
    const float extent = (float)canvas->side / zoom;
    mrf_canvas part = *canvas;
    mrf_canvas_set_side(&part, mrf_round_up((int)extent, MRF_PLANE_STEP));
    cut_out(&part, source, (int)extent);
    if (cleaning > 0) {
        mrf_canvas_to_luma(&part, part.scene);
        for (int c = 0; c < part.channels; c++)
            clean(&part, part.scene[c], cleaning);
        mrf_canvas_from_luma(&part, part.scene);
    }
    for (int c = 0; zoom != 1 && c < part.channels; c++) {
        canvas->kernels->resize(part.scene[c], part.side, extent, 0.5F, canvas->spare, canvas->side,
                                canvas->scene[c]);
        mrf_canvas_clamp(canvas, canvas->scene[c], 0, 255);
    }
}

static void drop_leaf(const mrf_canvas *canvas, float radius, const float *colour, float shading) {
    const int side = canvas->side;
    const float middle_x = mrf_uniform(canvas, 0, (float)side),
                middle_y = mrf_uniform(canvas, 0, (float)side);
    const float across = shading * mrf_uniform(canvas, -1, 1) / radius,
                down = shading * mrf_uniform(canvas, -1, 1) / radius;
    const float stretch = mrf_chance(canvas, 0.6F) ? 1 : mrf_between(canvas, 0.2F, 3),
                lean = stretch == 1 ? 0 : mrf_uniform(canvas, -1, 1);
    const bool is_box = mrf_chance(canvas, 0.2F);
    for (int y = mrf_max((int)(middle_y - radius) + 1, 0); y < side && (float)y < middle_y + radius; y++) {
        const float v = (float)y - middle_y,
                    half = stretch * (is_box ? radius : sqrtf(fmaxf(radius * radius - v * v, 0)));
        const int left = mrf_max((int)(middle_x + lean * v - half), 0),
                  right = mrf_min((int)(middle_x + lean * v + half), side);
        for (int c = 0; c < canvas->channels; c++) {
            float *row = canvas->scene[c] + (size_t)y * side;
            const float start = colour[c] + down * v - across * middle_x;
            for (int x = left; x < right; x++)
                row[x] = start + across * (float)x;
        }
    }
}

void mrf_scene_leaves(const mrf_canvas *canvas) {
    const int count = (int)mrf_between(canvas, 8, 400);
    const float largest = mrf_between(canvas, 20, 150), smallest = mrf_between(canvas, 1.5F, 8);
    const float contrast = mrf_between(canvas, 20, 110), tint = contrast * mrf_between(canvas, 0.1F, 1),
                middle = mrf_uniform(canvas, 70, 170);
    const float shading = mrf_chance(canvas, 0.5F) ? 0 : mrf_between(canvas, 2, 30),
                width = mrf_between(canvas, 0.45F, 2);
    for (int c = 0; c < canvas->channels; c++)
        mrf_canvas_fill(canvas, canvas->scene[c], middle);
    for (int i = 0; i < count; i++) {
        const float grey = middle + contrast * mrf_uniform(canvas, -1, 1);
        float colour[3] = {0};
        for (int c = 0; c < canvas->channels; c++)
            colour[c] = grey + tint * mrf_uniform(canvas, -1, 1);
        drop_leaf(canvas, largest * powf(smallest / largest, sqrtf((float)i / (float)count)), colour,
                  shading);
    }
    mrf_canvas_swell(canvas, canvas->work[0], mrf_between(canvas, 1, 6));
    const float swell = mrf_between(canvas, 1, 15);
    for (int c = 0; c < canvas->channels; c++) {
        mrf_canvas_blur(canvas, canvas->scene[c], width, canvas->scene[c]);
        mrf_canvas_mix(canvas, canvas->scene[c], 1, canvas->work[0], swell, 0);
        mrf_canvas_clamp(canvas, canvas->scene[c], 0, 255);
    }
}

/* The fine detail in the quietest 8×8 pixels of a square, against the square's whole contrast. */
static float evenness_of(const mrf_canvas *canvas, int left, int top, int size) {
    const float *corner = canvas->scene[canvas->channels / 2] + (size_t)top * canvas->side + left;
    float quietest = INFINITY, sum = 0, squares = 0;
    for (int block = 0, across = size / 8; block < across * across; block++) {
        float detail = 0;
        for (int i = 0; i < 64; i++) {
            const float *at =
                corner + (size_t)(block / across * 8 + i / 8) * canvas->side + block % across * 8 + i % 8;
            detail += fabsf(at[1] - at[0]) + fabsf(at[canvas->side] - at[0]);
            sum += at[0];
            squares += at[0] * at[0];
        }
        quietest = fminf(quietest, detail / 128);
    }
    const float mean = sum / (float)(size * size);
    return (quietest - OWN_GRAIN) / (sqrtf(fabsf(squares / (float)(size * size) - mean * mean)) + 2);
}

void mrf_scene_spread_texture(const mrf_canvas *canvas) {
    const int side = canvas->side, size = 8 * (3 + mrf_random_below(canvas->random, 3));
    int left = 0, top = 0;
    float best = 0;
    for (int trial = 0; side > size && trial < 30; trial++) {
        const int x = mrf_random_below(canvas->random, side - size),
                  y = mrf_random_below(canvas->random, side - size);
        const float evenness = evenness_of(canvas, x, y, size);
        if (evenness > best)
            best = evenness, left = x, top = y;
    }
    if (best == 0)
        return;
    float *cover = canvas->work[0], *light = canvas->work[1], *before = canvas->work[2];
    mrf_canvas_swell(canvas, cover, mrf_between(canvas, 1, 5));
    mrf_canvas_swell(canvas, light, mrf_between(canvas, 1, 8));
    mrf_canvas_scale(canvas, light, mrf_between(canvas, 0.02F, 0.15F), mrf_uniform(canvas, 0.5F, 1.1F));
    const float bare = mrf_uniform(canvas, 0.5F, 3);
    for (int c = 0; c < canvas->channels; c++) {
        float *scene = canvas->scene[c];
        memcpy(before, scene, sizeof(float) * canvas->count);
        for (int y = 0; y < side; y++) {
            const float *row = before + (size_t)(top + mrf_mirror(y, size)) * side + left;
            for (int x = 0, i = y * side; x < side; x++, i++)
                scene[i] = cover[i] > bare ? scene[i] : fminf(light[i] * row[mrf_mirror(x, size)], 255);
        }
    }
}

void mrf_scene_roughen(const mrf_canvas *canvas) {
    float *cover = canvas->work[0], *shade = canvas->work[1], *coarse = canvas->work[2];
    const float contrast = mrf_between(canvas, 0.04F, 0.25F), bare = mrf_uniform(canvas, 0.5F, 4);
    mrf_canvas_swell(canvas, cover, mrf_between(canvas, 1, 5));
    mrf_canvas_noise(canvas, shade, mrf_between(canvas, 0.45F, 1.3F), contrast);
    mrf_canvas_noise(canvas, coarse, mrf_between(canvas, 1.5F, 6), contrast * mrf_uniform(canvas, 0, 0.9F));
    mrf_canvas_mix(canvas, shade, 1, coarse, 1, 1);
    const float brightest = mrf_uniform(canvas, 60, 210), least = mrf_uniform(canvas, 0.15F, 0.6F);
    const float tint[3] = {1, mrf_uniform(canvas, least, 1), least};
    const int turn = mrf_random_below(canvas->random, 3), way = 1 + mrf_chance(canvas, 0.5F);
    for (int c = 0; c < 3; c++) {
        float *scene = canvas->scene[c], colour = brightest * tint[(turn + way * c) % 3];
        for (int i = 0, count = canvas->count; i < count; i++)
            scene[i] = cover[i] > bare ? scene[i] : mrf_clamp(colour * shade[i], 0, 255);
    }
}

void mrf_scene_haze(const mrf_canvas *canvas) {
    const float waves = mrf_between(canvas, 0.7F, 5), contrast = mrf_between(canvas, 1, 60),
                middle = mrf_uniform(canvas, 10, 230);
    mrf_canvas_swell(canvas, canvas->work[0], waves);
    for (int c = 0; c < canvas->channels; c++) {
        mrf_canvas_swell(canvas, canvas->scene[c], waves);
        mrf_canvas_mix(canvas, canvas->scene[c], 0.3F * contrast, canvas->work[0], contrast,
                       middle * mrf_uniform(canvas, 0.8F, 1.1F));
        mrf_canvas_clamp(canvas, canvas->scene[c], 0, 255);
        mrf_canvas_blur(canvas, canvas->scene[c], 4, canvas->scene[c]);
    }
}

/* From 0 to 1 and back in each unit, much as a cosine. The phase is positive. */
static float wave(float phase) {
    const float rise = 2 * fabsf(phase - (float)(int)phase - 0.5F);
    return rise * rise * (3 - 2 * rise);
}

void mrf_scene_halftone(const mrf_canvas *canvas) {
    const int side = canvas->side;
    const float pitch = mrf_between(canvas, 2.3F, 9),
                turn = mrf_chance(canvas, 0.5F) ? (float)M_PI_4 : mrf_uniform(canvas, 0, 1.6F);
    const float along = cosf(turn) / pitch, aside = sinf(turn) / pitch,
                lines = mrf_chance(canvas, 0.15F) ? 1 : 0.5F;
    float *tint = canvas->work[0], *cover = canvas->work[1];
    mrf_canvas_swell(canvas, tint, mrf_between(canvas, 1, 6));
    mrf_canvas_scale(canvas, tint, 0.25F, mrf_uniform(canvas, 0.15F, 0.5F));
    for (int i = 0, count = mrf_chance(canvas, 0.5F) ? canvas->count : 0; i < count; i++)
        tint[i] = (float)(int)(6 * tint[i]) / 6;
    mrf_canvas_fill(canvas, cover, 0);
    for (int sample = 0; sample < 4; sample++) {
        const float right = sample % 2 ? 0.5F : 0, lower = sample / 2 ? 0.5F : 0;
        for (int y = 0; y < side; y++) {
            const float u = 400 + along * right + aside * ((float)y + lower),
                        v = 400 - aside * right + along * ((float)y + lower);
            for (int x = 0; x < side; x++) {
                const float screen =
                    lines * wave(u + along * (float)x) + (1 - lines) * wave(v - aside * (float)x);
                cover[y * side + x] += 0.25F * mrf_clamp(2 * pitch * (tint[y * side + x] - screen), 0, 1);
            }
        }
    }
    mrf_canvas_blur(canvas, cover, mrf_uniform(canvas, -0.5F, 0.8F), cover);
    const float paper = mrf_uniform(canvas, 190, 255), black = mrf_uniform(canvas, 0, 50),
                colour = mrf_chance(canvas, 0.5F) ? 180 : 0;
    for (int c = 0; c < canvas->channels; c++) {
        mrf_canvas_fill(canvas, canvas->scene[c], paper);
        mrf_canvas_mix(canvas, canvas->scene[c], 1, cover, black + mrf_uniform(canvas, 0, colour) - paper, 0);
    }
}

void mrf_scene_pattern(const mrf_canvas *canvas) {
    enum { MOST_COLOURS = 256, TILE = 96 };
    const bool repeats = mrf_chance(canvas, 0.45F), is_grey = mrf_chance(canvas, 0.5F);
    const int colours = mrf_chance(canvas, 0.5F) ? 2 : (int)mrf_between(canvas, 3, MOST_COLOURS);
    float palette[MOST_COLOURS][3] = {{0}};
    for (int i = 0; i < colours; i++)
        for (int c = 0; c < canvas->channels; c++)
            palette[i][c] =
                c && is_grey ? palette[i][0]
                             : mrf_clamp(mrf_uniform(canvas, i == 0 ? 150 : -80, i == 1 ? 100 : 335), 0, 255);
    const int across = repeats ? 2 + mrf_random_below(canvas->random, 9) : TILE,
              down = !repeats && mrf_chance(canvas, 0.15F) ? 1 : across;
    const float inked =
        repeats ? mrf_between(canvas, 0.01F, 0.6F) : mrf_uniform(canvas, 0.3F, 1 - 1 / (float)colours);
    uint8_t tile[TILE * TILE] = {1};
    for (int i = 1; i < across * down; i++)
        tile[i] =
            mrf_chance(canvas, inked) ? (uint8_t)(1 + mrf_random_below(canvas->random, colours - 1)) : 0;
    const float size = repeats ? mrf_between(canvas, 0.9F, 2.5F) : mrf_between(canvas, 2, 9),
                cell = mrf_chance(canvas, 0.7F) ? fmaxf(floorf(size), 1) : size;
    const int shift = mrf_chance(canvas, 0.4F) ? 0 : mrf_random_below(canvas->random, 16),
              side = canvas->side;
    int columns[MRF_LARGEST_PLANE];
    for (int x = 0; x < side; x++)
        columns[x] = (int)((float)(x + shift) / cell) % across;
    const float softness = mrf_uniform(canvas, -1.2F, 0.8F);
    for (int c = 0; c < canvas->channels; c++) {
        for (int y = 0; y < side; y++) {
            const uint8_t *row = tile + (size_t)((int)((float)(y + shift) / cell) % down) * across;
            for (int x = 0; x < side; x++)
                canvas->scene[c][y * side + x] = palette[row[columns[x]]][c];
        }
        mrf_canvas_blur(canvas, canvas->scene[c], softness, canvas->scene[c]);
    }
}

void mrf_scene_regrade(const mrf_canvas *canvas) {
    const float exponent = mrf_between(canvas, 0.7F, 1.8F), exposure = mrf_between(canvas, 0.3F, 1.25F),
                black = fmaxf(mrf_uniform(canvas, -20, 20), 0);
    for (int c = 0; c < canvas->channels; c++) {
        canvas->kernels->power(canvas->scene[c], canvas->count, 0, exponent, canvas->scene[c]);
        mrf_canvas_scale(canvas, canvas->scene[c],
                         exposure * mrf_between(canvas, 0.85F, 1.18F) * powf(255, 1 - exponent), black);
        mrf_canvas_clamp(canvas, canvas->scene[c], 0, 255);
    }
}

void mrf_scene_add_stars(const mrf_canvas *canvas, float faintest, float brightest) {
    enum { MOST_REACH = 12 };
    const int side = canvas->side, count = (int)(mrf_between(canvas, 2e-4F, 8e-3F) * (float)canvas->count);
    const float width = mrf_between(canvas, 0.6F, 2.4F), law = mrf_uniform(canvas, 0.5F, 1.6F),
                colour = mrf_uniform(canvas, 0, 0.4F);
    const int reach = mrf_min((int)(4.5F * width + 1), MOST_REACH);
    for (int star = 0; star < count; star++) {
        const float peak = fminf(faintest * powf(mrf_uniform(canvas, 1e-4F, 1), -law), brightest),
                    warmth = colour * mrf_uniform(canvas, -1, 1);
        float profiles[2][2 * MOST_REACH + 1] = {{0}};
        int corner[2];
        for (int way = 0; way < 2; way++) {
            const float middle = (float)reach + mrf_uniform(canvas, -0.5F, 0.5F);
            corner[way] = mrf_random_below(canvas->random, side) - reach;
            for (int i = 0; i <= 2 * reach; i++)
                profiles[way][i] =
                    expf(fmaxf(-0.5F * ((float)i - middle) * ((float)i - middle) / (width * width), -20));
        }
        for (int c = 0; c < canvas->channels; c++) {
            for (int y = mrf_max(corner[1], 0); y < mrf_min(corner[1] + 2 * reach + 1, side); y++) {
                const float height = peak * (1 + warmth * (float)(1 - c)) * profiles[1][y - corner[1]];
                for (int x = mrf_max(corner[0], 0); x < mrf_min(corner[0] + 2 * reach + 1, side); x++)
                    canvas->scene[c][y * side + x] += height * profiles[0][x - corner[0]];
            }
        }
    }
}

void mrf_scene_stain(const mrf_canvas *canvas) {
    const float share = mrf_uniform(canvas, 0.4F, 1.2F), exponent = mrf_between(canvas, 1, 2),
                glow = mrf_between(canvas, 0.02F, 20);
    for (int c = 0; c < canvas->channels; c++) {
        float *plane = canvas->scene[c];
        canvas->kernels->power(plane, canvas->count, -share * mrf_canvas_root_mean_square(canvas, plane),
                               exponent, plane);
        mrf_canvas_scale(canvas, plane,
                         mrf_between(canvas, 25, 70) / (mrf_canvas_root_mean_square(canvas, plane) + 1),
                         glow);
    }
}

void mrf_scene_add_lights(const mrf_canvas *canvas, float ratio) {
    const int side = canvas->side;
    float *light = canvas->work[0];
    mrf_canvas_fill(canvas, light, 1);
    for (int lamps = 1 + mrf_random_below(canvas->random, 3); lamps > 0; lamps--) {
        const int left = mrf_random_below(canvas->random, side),
                  right = mrf_min(left + (int)mrf_between(canvas, 4, 140), side);
        const int top = mrf_random_below(canvas->random, side),
                  bottom = mrf_min(top + (int)mrf_between(canvas, 4, 140), side);
        const float gain = mrf_between(canvas, sqrtf(ratio), ratio);
        for (int y = top; y < bottom; y++)
            for (int x = left; x < right; x++)
                light[y * side + x] = gain;
    }
    mrf_canvas_blur(canvas, light, mrf_uniform(canvas, -1, 1.5F), light);
    for (int c = 0; c < canvas->channels; c++)
        mrf_canvas_multiply(canvas, canvas->scene[c], light);
}

/* Red and blue follow green, each with a hue of its own that changes across the picture and with the scene.
 */
void mrf_scene_filter_colours(const mrf_canvas *canvas) {
    const int side = canvas->side, phase = mrf_random_below(canvas->random, 4);
    float *scene = canvas->scene[0], *hue = canvas->work[0];
    for (int colour = 0; colour < 2; colour++) {
        const float gain = mrf_between(canvas, 0.35F, 1), change = mrf_between(canvas, 0.03F, 0.35F),
                    follow = mrf_uniform(canvas, -0.4F, 0.4F);
        mrf_canvas_swell(canvas, hue, mrf_between(canvas, 2, 24));
        for (int y = (phase / 2 + colour) % 2; y < side; y += 2)
            for (int i = y * side + (phase + colour) % 2; i < (y + 1) * side; i += 2)
                scene[i] *= gain * mrf_clamp(1 + change * hue[i] + follow * (scene[i] - 80) / (scene[i] + 80),
                                             0.2F, 2);
    }
}
