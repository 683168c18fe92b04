#include "core/train/photon_noise.h"

#include "core/base/numbers.h"
#include "core/train/plane_filters.h"

#include <math.h>
#include <string.h>

#define MANY_PHOTONS 20 /* from here on a count is near enough to a skewed Gaussian */
#define DARKEST_KNOT 2  /* grey levels of light, for which the first knot stands */

typedef struct {
    float gain;   /* grey levels for each photon */
    float excess; /* the variance of a pulse's height, whose mean is 1 */
    float across, down, offset, read;
} detector;

static detector draw_detector(mrf_random *random) {
    detector drawn = {.gain = mrf_random_log_uniform(random, 0.5F, 25)};
    drawn.excess = fmaxf(mrf_random_uniform(random, -0.5F, 0.8F), 0);
    drawn.across = mrf_random_chance(random, 0.6F) ? mrf_random_uniform(random, 0.3F, 0.7F) : 0;
    drawn.down = mrf_random_chance(random, 0.25F) ? drawn.across : 0;
    drawn.offset = fmaxf(mrf_random_uniform(random, -20, 15), 0);
    drawn.read = mrf_random_log_uniform(random, 0.2F, 1 + drawn.offset / 4);
    return drawn;
}

static float count_photons(float mean, mrf_random *random) {
    if (mean >= MANY_PHOTONS) {
        const float unit = mrf_random_normal(random);
        return fmaxf(mean + sqrtf(mean) * unit + (unit * unit - 1) / 6, 0);
    }
    int count = 0;
    float term = expf(-mean), left = mrf_random_uniform(random, 0, 1) - term;
    while (left > 0 && count < 4 * MANY_PHOTONS) {
        term *= mean / (float)++count;
        left -= term;
    }
    return (float)count;
}

/* The sum of the pulses is taken to be log-normal, with its true mean and variance. */
static float detect(const detector *sensor, float light, mrf_random *random) {
    const float count = count_photons(light / sensor->gain, random);
    if (count < 1 || sensor->excess == 0)
        return sensor->gain * count;
    const float variance = log1pf(sensor->excess / count);
    return sensor->gain * count * expf(sqrtf(variance) * mrf_random_normal(random) - variance / 2);
}

static mrf_noise describe(const detector *sensor, const mrf_plane_filters *filters, int channels,
                          mrf_random *random, float *plane) {
    mrf_random_normals(random, (size_t)filters->count, plane);
    const float before = mrf_plane_root_mean_square(filters, plane);
    mrf_plane_blur(filters, plane, sensor->across, sensor->down, 0);
    const float after = mrf_plane_root_mean_square(filters, plane);
    const float slope = sensor->gain * (1 + sensor->excess) * (after * after) / (before * before);
    mrf_plane_scale(filters, plane, 1 / after);
    mrf_noise noise = mrf_noise_white(channels, 1);
    if (sensor->across > 0)
        mrf_plane_spectrum(filters, plane, noise.spectrum[0]);
    for (int axis = 1; axis < channels; axis++)
        memcpy(noise.spectrum[axis], noise.spectrum[0], sizeof noise.spectrum[0]);
    for (int c = 0; c < channels; c++) {
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++) {
            const float light =
                fmaxf(255.0F * (float)knot / (MRF_NOISE_KNOTS - 1) - sensor->offset, DARKEST_KNOT);
            noise.deviation[c][knot] = sqrtf(slope * light + sensor->read * sensor->read);
        }
    }
    return noise;
}

mrf_noise mrf_photon_noise_add(float *clean, int side, int channels, mrf_random *random, float *work,
                               float *noisy) {
    const detector sensor = draw_detector(random);
    const size_t count = (size_t)side * side;
    const mrf_plane_filters filters = mrf_plane_filters_for(side, work + 2 * count);
    float *light = work, *signal = work + count;
    for (int c = 0; c < channels; c++) {
        for (size_t i = 0; i < count; i++) {
            light[i] = fmaxf(clean[i * channels + c], 0);
            signal[i] = detect(&sensor, light[i], random);
        }
        mrf_plane_blur(&filters, light, sensor.across, sensor.down, 0);
        mrf_plane_blur(&filters, signal, sensor.across, sensor.down, 0);
        mrf_random_normals(random, count, filters.spare);
        for (size_t i = 0; i < count; i++) {
            clean[i * channels + c] = fminf(light[i] + sensor.offset, 255);
            noisy[i * channels + c] = signal[i] + sensor.offset + sensor.read * filters.spare[i];
        }
    }
    return describe(&sensor, &filters, channels, random, work);
}
