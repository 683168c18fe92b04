#include "core/simulate/sensor.h"

#include <string.h>

#define MANY_PHOTONS 12 /* from here on a count is near enough to a skewed Gaussian */

void mrf_sensor_white(const mrf_canvas *canvas, float sigma) {
    for (int c = 0; c < canvas->channels; c++)
        mrf_canvas_noise(canvas, canvas->noise[c], 0, sigma);
}

static float slope_along(const float *mosaic, ptrdiff_t step, float *guess) {
    const float bend = 2 * mosaic[0] - mosaic[-2 * step] - mosaic[2 * step];
    *guess = (mosaic[-step] + mosaic[step]) / 2 + bend / 4;
    return fabsf(mosaic[-step] - mosaic[step]) + fabsf(bend);
}

/* Hamilton and Adams fill in a Bayer filter's green across or down, whichever is flatter nearby. In noise
 * that draws short lines and mazes. The other channels are then interpolated as differences from it. */
static void follow_edges(const mrf_canvas *canvas, const float *mosaic) {
    const int side = canvas->side, end = canvas->count - 2 * side;
    float *lean = canvas->work[1], *green = memcpy(canvas->work[2], mosaic, sizeof(float) * canvas->count),
          across = 0, down = 0;
    mrf_canvas_fill(canvas, lean, 0);
    for (int i = 2 * side; i < end; i++)
        lean[i] = slope_along(mosaic + i, 1, &across) - slope_along(mosaic + i, side, &down);
    mrf_canvas_blur(canvas, lean, mrf_uniform(canvas, 0.4F, 1.4F), lean);
    for (int i = 2 * side; i < end; i++)
        if (canvas->noise[1][i] == 0)
            slope_along(mosaic + i, lean[i] < 0 ? 1 : side, green + i);
    for (int c = 0; c < 3; c++) {
        float *noise = canvas->noise[c];
        for (int i = 0, count = canvas->count; i < count; i++)
            noise[i] = noise[i] == 0 ? 0 : 4 * (mosaic[i] - green[i]);
        mrf_canvas_blur(canvas, noise, 0.85F, noise);
        mrf_canvas_mix(canvas, noise, 1, green, 1, 0);
    }
}

/* Each channel is interpolated from its own sites in a Bayer or an X-Trans filter, and may take its fine
 * detail from all of them, as better methods do. A Gaussian of width 0.85 is the bilinear kernel [1 2 1] to
 * within 6%. */
static void demosaic(const mrf_canvas *canvas, float edge_share) {
    static const char filters[2][6][7] = {{"010101", "121212", "010101", "121212", "010101", "121212"},
                                          {"110112", "112110", "201021", "112110", "110112", "021201"}};
    static const float rarities[2][3] = {{4, 2, 4}, {4.5F, 1.8F, 4.5F}};
    const int side = canvas->side, phase = mrf_random_below(canvas->random, 36),
              is_x_trans = mrf_chance(canvas, 0.25F);
    const float follow = mrf_chance(canvas, 0.75F) ? mrf_uniform(canvas, 0.5F, 1.15F) : 0;
    const float width =
        follow > 0 && mrf_chance(canvas, is_x_trans ? 0.8F : 0.2F) ? mrf_uniform(canvas, 0.85F, 1.4F) : 0.85F;
    const float balance = mrf_chance(canvas, 0.3F) ? mrf_uniform(canvas, 1, 1.6F) : 1;
    float *mosaic = canvas->work[0], *soft = canvas->work[1];
    canvas->kernels->normals(canvas->random, canvas->count, mosaic);
    for (int c = 0; c < 3; c++)
        mrf_canvas_fill(canvas, canvas->noise[c], 0);
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < 6; x++) {
            const int c = filters[is_x_trans][(y + phase / 6) % 6][(x + phase) % 6] - '0';
            for (int i = y * side + x; i < (y + 1) * side; i += 6) {
                mosaic[i] *= c == 1 ? 1 : balance;
                canvas->noise[c][i] = rarities[is_x_trans][c] * mosaic[i];
            }
        }
    }
    if (!is_x_trans && mrf_chance(canvas, edge_share)) {
        follow_edges(canvas, mosaic);
        return;
    }
    mrf_canvas_blur(canvas, mosaic, width, soft);
    mrf_canvas_mix(canvas, mosaic, 1, soft, -1, 0);
    for (int c = 0; c < 3; c++) {
        mrf_canvas_blur(canvas, canvas->noise[c], c == 1 && follow == 0 ? 0.6F : width, canvas->noise[c]);
        mrf_canvas_mix(canvas, canvas->noise[c], 1, mosaic, follow, 0);
    }
}

/* A sensor's colours are dull. The matrix that restores them takes some of each channel from the others, and
 * so raises the colour noise. */
static void restore_colours(const mrf_canvas *canvas) {
    const float strength = mrf_uniform(canvas, 0.3F, 1.2F);
    for (int c = 0; c < 3; c++)
        memcpy(canvas->work[c], canvas->noise[c], sizeof(float) * canvas->count);
    for (int c = 0; c < 3; c++) {
        for (int other = 0; other < 3; other++) {
            const float share = other == c ? 0
                                           : strength * mrf_uniform(canvas, 0.5F, 1.5F) *
                                                 (other == 1 ? 0.65F
                                                  : c == 1   ? 0.35F
                                                             : 0.1F);
            mrf_canvas_mix(canvas, canvas->noise[c], 1, canvas->work[c], share, 0);
            mrf_canvas_mix(canvas, canvas->noise[c], 1, canvas->work[other], -share, 0);
        }
    }
}

/* A sensor's variance is linear in the light l. The stored value is v = l^(1/γ) but for a linear toe, so the
 * noise is multiplied by dv/dl. A shoulder stands for the maker's curve. */
static void follow_tone_curve(const mrf_canvas *canvas) {
    const float gamma = fmaxf(mrf_uniform(canvas, 0.7F, 2.6F), 1),
                toe = 255 * mrf_uniform(canvas, 0.05F, 0.3F);
    const float read = powf(255, gamma) * mrf_between(canvas, 1e-4F, 0.2F),
                shoulder = fmaxf(mrf_uniform(canvas, -0.4F, 0.8F), 0) / (255 * 255);
    const float dark = powf(toe, gamma), imbalance = mrf_chance(canvas, 0.1F) ? 2 : 1.25F,
                black = mrf_chance(canvas, 0.3F) ? mrf_between(canvas, 2, 15) : 0;
    float *light = canvas->work[0];
    for (int c = 0; c < canvas->channels; c++) {
        const float *scene = canvas->scene[c],
                    gain = mrf_between(canvas, 1 / imbalance, imbalance) * (c == 1 ? 0.85F : 1);
        float *noise = canvas->noise[c];
        canvas->kernels->power(scene, canvas->count, toe, gamma, light);
        for (int i = 0, count = canvas->count; i < count; i++)
            noise[i] *= gain * sqrtf(fabsf(light[i] - dark) + read) * (scene[i] + toe) / light[i] *
                        (1 - shoulder * scene[i] * scene[i]) * (scene[i] + 2) / (scene[i] + 2 + black);
    }
}

/* Noise reduction holds back where the scene has detail that stands out. */
static void smooth_luma(const mrf_canvas *canvas) {
    float *luma = canvas->noise[0], *soft = canvas->work[0], *detail = canvas->work[1];
    const float width = mrf_between(canvas, 0.45F, 1.5F),
                stretch = mrf_chance(canvas, 0.15F) ? mrf_between(canvas, 0.5F, 2) : 1;
    const float share = fminf(mrf_uniform(canvas, 0.4F, 1.3F), 1), threshold = mrf_between(canvas, 1, 30);
    const float sparing = mrf_chance(canvas, 0.55F) ? mrf_uniform(canvas, 0.2F, 0.9F) : 0,
                flat_gain = sparing > 0 ? mrf_uniform(canvas, 0.55F, 1) : 1;
    canvas->kernels->blur(luma, canvas->side, width * stretch, width / stretch, canvas->spare, soft);
    const float *scene = canvas->scene[canvas->channels / 2];
    mrf_canvas_blur(canvas, scene, 1.5F, detail);
    for (int i = 0, count = canvas->count; i < count; i++)
        detail[i] = (detail[i] - scene[i]) * (detail[i] - scene[i]);
    mrf_canvas_blur(canvas, detail, 1.5F, detail);
    for (int i = 0, count = canvas->count; i < count; i++) {
        const float spared = sparing * detail[i] / (detail[i] + threshold),
                    smoothed = flat_gain * (luma[i] + share * (soft[i] - luma[i]));
        luma[i] = smoothed + spared * (luma[i] - smoothed);
    }
}

static void sharpen(const mrf_canvas *canvas, float *plane, float width, float amount) {
    mrf_canvas_blur(canvas, plane, width, canvas->work[0]);
    mrf_canvas_mix(canvas, plane, 1 + amount, canvas->work[0], -amount, 0);
}

/* It also takes strong noise for detail, which leaves specks and worms with far heavier tails than a
 * Gaussian's. */
static void spare_specks(const mrf_canvas *canvas, float *plane, float width) {
    const float level = mrf_canvas_root_mean_square(canvas, plane),
                threshold = level * level * mrf_between(canvas, 0.3F, 6), kept = mrf_uniform(canvas, 0, 0.4F);
    float *energy = memcpy(canvas->work[0], plane, sizeof(float) * canvas->count);
    mrf_canvas_multiply(canvas, energy, plane);
    mrf_canvas_blur(canvas, energy, width, energy);
    for (int i = 0, count = canvas->count; i < count; i++)
        plane[i] *= (energy[i] + kept * threshold) / (energy[i] + threshold);
}

static void develop(const mrf_canvas *canvas) {
    float *luma = canvas->noise[0];
    if (mrf_chance(canvas, 0.75F))
        smooth_luma(canvas);
    if (mrf_chance(canvas, 0.55F))
        spare_specks(canvas, luma, mrf_between(canvas, 0.6F, 2.5F));
    if (mrf_chance(canvas, 0.5F))
        sharpen(canvas, luma, mrf_between(canvas, 0.7F, 2), mrf_between(canvas, 0.3F, 1.5F));
    const float width = mrf_chance(canvas, 0.8F) ? mrf_between(canvas, 0.6F, 5) : 0,
                keep = fmaxf(mrf_uniform(canvas, -0.2F, 0.15F), 0);
    const float level = mrf_between(canvas, 0.2F, 1.5F) * mrf_canvas_root_mean_square(canvas, luma);
    for (int c = 1; c < canvas->channels; c++) {
        sharpen(canvas, canvas->noise[c], width, keep - 1);
        mrf_canvas_scale(canvas, canvas->noise[c],
                         mrf_between(canvas, 0.8F, 1.25F) * level /
                             mrf_canvas_root_mean_square(canvas, canvas->noise[c]),
                         0);
    }
}

void mrf_sensor_camera(const mrf_canvas *canvas, float level) {
    if (canvas->channels == 3 && mrf_chance(canvas, 0.85F))
        demosaic(canvas, 0.35F);
    else
        mrf_sensor_white(canvas, 1);
    follow_tone_curve(canvas);
    if (canvas->channels == 3 && mrf_chance(canvas, 0.5F))
        restore_colours(canvas);
    mrf_canvas_to_luma(canvas, canvas->noise);
    if (mrf_chance(canvas, 0.88F))
        develop(canvas);
    mrf_canvas_from_luma(canvas, canvas->noise);
    const float gain = level / mrf_canvas_root_mean_square(canvas, canvas->noise[canvas->channels / 2]);
    for (int c = 0; c < canvas->channels; c++)
        mrf_canvas_scale(canvas, canvas->noise[c], gain, 0);
}

void mrf_sensor_grain(const mrf_canvas *canvas) {
    const float level = mrf_between(canvas, 2.5F, 24),
                colour = mrf_chance(canvas, 0.6F) ? mrf_between(canvas, 0.15F, 4) : 0;
    const float width = mrf_between(canvas, 0.4F, 4.5F),
                speckle = mrf_chance(canvas, colour > 1 ? 0.6F : 0.3F) ? mrf_between(canvas, 0.2F, 1) : 0;
    float *strength = canvas->work[0];
    mrf_canvas_noise(canvas, canvas->noise[0], mrf_between(canvas, 0.25F, 1.6F), level / fmaxf(colour, 1));
    for (int c = 1; c < canvas->channels; c++)
        mrf_canvas_noise(canvas, canvas->noise[c], width, 0.7F * level * fminf(colour, 1));
    mrf_canvas_from_luma(canvas, canvas->noise);
    const float exponent = mrf_chance(canvas, 0.4F) ? 0 : mrf_uniform(canvas, -0.5F, 0.7F);
    canvas->kernels->power(canvas->scene[canvas->channels / 2], canvas->count, 25, exponent, strength);
    mrf_canvas_scale(canvas, strength, powf(150, -exponent), 0);
    for (int c = 0; c < canvas->channels; c++) {
        mrf_canvas_multiply(canvas, canvas->noise[c], strength);
        mrf_canvas_noise(canvas, canvas->work[1], 0, speckle * level);
        mrf_canvas_mix(canvas, canvas->noise[c], 1, canvas->work[1], 1, 0);
    }
}

/* Floyd and Steinberg's. */
void mrf_sensor_dither(const mrf_canvas *canvas, int levels) {
    const int side = canvas->side;
    const float step = 255 / (float)(levels - 1);
    for (int c = 0; c < canvas->channels; c++) {
        float *carried = memset(canvas->spare, 0, sizeof(float) * (canvas->count + side + 1));
        for (int i = 0; i < canvas->count; i++) {
            const float wanted = mrf_clamp(canvas->scene[c][i] + carried[i], 0, 255),
                        given = step * (float)(int)(wanted / step + 0.5F);
            const float error = (wanted - given) / 16;
            canvas->noise[c][i] = given - canvas->scene[c][i];
            carried[i + 1] += 7 * error;
            carried[i + side - 1] += 3 * error;
            carried[i + side] += 5 * error;
            carried[i + side + 1] += error;
        }
    }
}

/* `unit` is a Gaussian value. */
static float count_photons(float mean, float unit, mrf_random *random) {
    if (mean >= MANY_PHOTONS)
        return fabsf(rintf(mean + sqrtf(mean) * unit + (unit * unit - 1) / 6));
    float count = 0, term = expf(-mean), left = (float)(mrf_random_bits(random) >> 40) * 0x1p-24F - term;
    while (left > 0 && count < 4 * MANY_PHOTONS) {
        count += 1;
        term *= mean / count;
        left -= term;
    }
    return count;
}

mrf_detector mrf_sensor_photons(const mrf_canvas *canvas, float gain) {
    const bool is_ideal = mrf_chance(canvas, 0.4F);
    const float excess =
        is_ideal ? 0 : fmaxf(mrf_uniform(canvas, -0.5F, 0.8F), 0); /* the variance of a pulse's height */
    const float across = !is_ideal && mrf_chance(canvas, 0.5F) ? mrf_between(canvas, 0.3F, 1.1F) : 0,
                down = mrf_chance(canvas, 0.25F) ? across : 0;
    mrf_detector detector = {gain, .read = is_ideal ? 0 : gain * mrf_between(canvas, 0.02F, 5)};
    detector.read = fminf(detector.read, 12);
    detector.offset = mrf_chance(canvas, 0.35F) ? 0 : detector.read * mrf_uniform(canvas, 1, 6);
    float *units = canvas->work[0];
    for (int c = 0; c < canvas->channels; c++) {
        float *light = canvas->scene[c], *signal = canvas->noise[c];
        canvas->kernels->normals(canvas->random, canvas->count, units);
        for (int i = 0; i < canvas->count; i++)
            signal[i] = count_photons(fabsf(light[i]) / gain, units[i], canvas->random);
        canvas->kernels->normals(canvas->random, canvas->count, units);
        /* The sum of the pulses is taken to be a Gaussian's square, with its true mean. */
        for (int i = 0, count = excess > 0 ? canvas->count : 0; i < count; i++) {
            const float spread = 0.25F * excess / (signal[i] + 0.25F), root = 1 + sqrtf(spread) * units[i];
            signal[i] *= root * root / (1 + spread);
        }
        canvas->kernels->blur(light, canvas->side, across, down, canvas->spare, light);
        canvas->kernels->blur(signal, canvas->side, across, down, canvas->spare, signal);
        canvas->kernels->normals(canvas->random, canvas->count, units);
        mrf_canvas_mix(canvas, signal, gain, units, detector.read, 0);
        mrf_canvas_mix(canvas, signal, 1, light, -1, 0);
        mrf_canvas_scale(canvas, light, 1, detector.offset);
    }
    return detector;
}

mrf_detector mrf_sensor_raw(const mrf_canvas *canvas, float gain) {
    mrf_detector detector = {gain, .read = fminf(gain * mrf_between(canvas, 0.5F, 5), 10)};
    detector.offset = detector.read * mrf_uniform(canvas, 0, 8);
    demosaic(canvas, 0.8F);
    for (int c = 0; c < 3; c++) {
        const float balance = c == 1 ? 1 : mrf_uniform(canvas, 1.1F, 2.2F), read = balance * detector.read;
        float *light = canvas->scene[c], *noise = canvas->noise[c];
        for (int i = 0, count = canvas->count; i < count; i++)
            noise[i] *= sqrtf(balance * gain * fabsf(light[i]) + read * read);
    }
    if (mrf_chance(canvas, 0.85F))
        restore_colours(canvas);
    /* The light stays linear, or goes under a root with a slope of 1 at black, as mrfd's own raw files do. */
    const float bend = mrf_chance(canvas, 0.75F) ? 1 / mrf_between(canvas, 8, 200) : 0;
    for (int c = 0; c < 3; c++) {
        float *light = canvas->scene[c], *noise = canvas->noise[c];
        for (int i = 0, count = canvas->count; i < count; i++) {
            const float noisy = light[i] + noise[i],
                        clean = 2 * light[i] / (1 + sqrtf(1 + bend * fabsf(light[i])));
            noise[i] = 2 * noisy / (1 + sqrtf(1 + bend * fabsf(noisy))) - clean;
            light[i] = clean + detector.offset;
        }
    }
    return detector;
}
