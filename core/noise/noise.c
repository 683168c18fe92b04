#include "core/noise/noise.h"

#include "core/base/numbers.h"

#include <math.h>

mrf_noise mrf_noise_white(int channels, float sigma) {
    mrf_noise noise = {.channels = channels, .clip_low = -INFINITY, .clip_high = INFINITY};
    for (int c = 0; c < channels; c++) {
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            noise.deviation[c][knot] = sigma;
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise.spectrum[c][band] = 1;
    }
    return noise;
}

int mrf_noise_band(int u, int v) {
    static const int first_squared_radius[MRF_NOISE_BANDS] = {1, 4, 9, 18, 36, 58};
    int band = -1;
    while (band + 1 < MRF_NOISE_BANDS && u * u + v * v >= first_squared_radius[band + 1])
        band++;
    return band;
}

float mrf_noise_deviation(const mrf_noise *noise, int channel, float value) {
    const float position = mrf_clamp(value, 0, 255) * (MRF_NOISE_KNOTS - 1) / 255;
    const int knot = mrf_min((int)position, MRF_NOISE_KNOTS - 2);
    const float *curve = noise->deviation[channel];
    return curve[knot] + (position - (float)knot) * (curve[knot + 1] - curve[knot]);
}

float mrf_noise_deviation_in(const mrf_noise *noise, const float *patch, int side) {
    const int channels = noise->channels;
    double variance = 0;
    for (int i = 0; i < side; i++) {
        for (int c = 0; c < channels; c++) {
            const double deviation = mrf_noise_deviation(noise, c, patch[(i * side + i) * channels + c]);
            variance += deviation * deviation / (side * channels);
        }
    }
    return (float)sqrt(variance);
}

void mrf_noise_scale(mrf_noise *noise, float factor) {
    for (int c = 0; c < noise->channels; c++)
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            noise->deviation[c][knot] *= factor;
}
