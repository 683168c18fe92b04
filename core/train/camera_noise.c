#include "core/train/camera_noise.h"

#include "core/train/noise_field.h"

#include <math.h>

/* A sensor's variance is linear in the light l. The stored value is v = l^(1/γ) but for a linear toe,
 * and its deviation is the sensor's times dv/dl. A shoulder and a wobble stand for the maker's curve. */
static void draw_curves(mrf_noise *noise, mrf_random *random) {
    const float gamma = fmaxf(mrf_random_uniform(random, 0, 2.6F), 1);
    const float toe = mrf_random_uniform(random, 0.06F, 0.3F);
    const float read = mrf_random_log_uniform(random, 0.002F, 0.5F);
    const float shoulder = fmaxf(mrf_random_uniform(random, -0.7F, 0.7F), 0);
    const float wobble = mrf_random_uniform(random, 0, 0.2F), phase = mrf_random_uniform(random, 0, 6.3F);
    const float imbalance = mrf_random_chance(random, 0.1F) ? 2.2F : 1.35F;
    for (int c = 0; c < noise->channels; c++) {
        const float gain = mrf_random_log_uniform(random, 1 / imbalance, imbalance) * (c == 1 ? 0.88F : 1);
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++) {
            const float value = (float)knot / (MRF_NOISE_KNOTS - 1);
            const float light = powf(value + toe, gamma) - powf(toe, gamma);
            noise->deviation[c][knot] = gain * sqrtf(light + read * read) / powf(value + toe, gamma - 1) *
                                        (1 - shoulder * value * value) *
                                        expf(wobble * sinf(5 * value + phase));
        }
    }
}

mrf_noise mrf_camera_noise_add(const float *clean, int side, int channels, mrf_random *random, float *work,
                               float *noisy) {
    const int pixels = side * side;
    mrf_noise noise = mrf_noise_white(channels, 1);
    draw_curves(&noise, random);
    /* Most pictures that people bring have a level from 2 to 10. */
    const float level = mrf_random_log_uniform(random, 1.5F, mrf_random_chance(random, 0.5F) ? 12 : 30);
    mrf_noise_scale(&noise, level / mrf_noise_deviation(&noise, 0, mrf_random_uniform(random, 30, 160)));
    const mrf_scene scene = {side, channels, clean, mrf_noise_deviation_in(&noise, clean, side)};
    mrf_noise_field_draw(&scene, random, work, noise.spectrum);
    for (int i = 0; i < pixels; i++) {
        for (int c = 0; c < channels; c++) {
            const float value = clean[i * channels + c];
            noisy[i * channels + c] = value + mrf_noise_deviation(&noise, c, value) * work[c * pixels + i];
        }
    }
    return noise;
}
