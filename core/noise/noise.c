#include "core/noise/noise.h"

#include "core/base/numbers.h"

#include <math.h>

mrf_noise mrf_noise_white(int channels, float sigma) {
    mrf_noise noise = {.channels = channels, .clip_low = -INFINITY, .clip_high = INFINITY, .real_share = 1};
    for (int c = 0; c < channels; c++) {
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            noise.deviation[c][knot] = sigma;
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise.spectrum[c][band] = 1;
    }
    return noise;
}

float mrf_noise_deviation(const mrf_noise *noise, int channel, float value) {
    const float position = mrf_clamp(value, 0, 255) * (MRF_NOISE_KNOTS - 1) / 255;
    const int knot = mrf_min((int)position, MRF_NOISE_KNOTS - 2);
    const float *curve = noise->deviation[channel];
    return curve[knot] + (position - (float)knot) * (curve[knot + 1] - curve[knot]);
}

float mrf_spectrum_power(const float spectrum[3][MRF_NOISE_BANDS], int channels) {
    float sum = 0;
    for (int axis = 0; axis < channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            sum += mrf_band_sizes[band] * spectrum[axis][band];
    return fmaxf(sum / (float)(channels * (MRF_NOISE_BLOCK * MRF_NOISE_BLOCK - 1)), 1e-12F);
}

void mrf_noise_scale(mrf_noise *noise, float factor) {
    for (int c = 0; c < noise->channels; c++)
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            noise->deviation[c][knot] *= factor;
}
