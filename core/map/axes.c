#include "core/map/axes.h"

#include "core/base/numbers.h"
#include "core/base/opponent.h"

#include <math.h>
#include <string.h>

#define NEGLIGIBLE_NOISE 1e-3F
#define QUIETEST_SHARE (1.0F / 16) /* of the largest deviation: limits the curves' slopes */
#define LEAST_RISE 0.05F           /* of the expectation, against the curve's: keeps it invertible */
#define QUADRATURE_REACH 12
#define QUADRATURE_STEP 0.3F

/* Brightness becomes the mean of the channels, which is the scale that priors know. */
static const float axis_scales[3] = {0.57735027F, 1, 1};

static float curve_at(const mrf_curve *curve, float value) {
    const float position = (value - curve->start) * curve->knots_per_unit;
    const int knot = (int)mrf_clamp(position, 0, MRF_CURVE_PIECES - 1);
    return curve->values[knot] + (position - (float)knot) * (curve->values[knot + 1] - curve->values[knot]);
}

static void build_forward(const mrf_noise *noise, int channel, float level, float quietest,
                          mrf_curve *curve) {
    *curve = (mrf_curve){.knots_per_unit = 1};
    for (int knot = 0; knot < MRF_CURVE_PIECES; knot++)
        curve->values[knot + 1] =
            curve->values[knot] +
            level / fmaxf(mrf_noise_deviation(noise, channel, (float)knot + 0.5F), quietest);
}

/* The mean of the curve over the noisy values that a true value gives. */
static float expectation(const mrf_axes *axes, int channel, float value, float deviation,
                         const float *densities) {
    float sum = 0;
    for (int i = -QUADRATURE_REACH; i <= QUADRATURE_REACH; i++) {
        const float noisy = mrf_clamp(value + deviation * QUADRATURE_STEP * (float)i, axes->low, axes->high);
        sum += densities[i + QUADRATURE_REACH] * curve_at(&axes->forward[channel], noisy);
    }
    return sum;
}

static void fill_gaussian(float *densities) {
    float total = 0;
    for (int i = -QUADRATURE_REACH; i <= QUADRATURE_REACH; i++)
        total += densities[i + QUADRATURE_REACH] =
            expf(-0.5F * QUADRATURE_STEP * QUADRATURE_STEP * (float)(i * i));
    for (int i = 0; i <= 2 * QUADRATURE_REACH; i++)
        densities[i] /= total;
}

static void build_backward(const mrf_noise *noise, int channel, mrf_axes *axes) {
    const float first = fmaxf(axes->low, 0), spacing = (fminf(axes->high, 255) - first) / MRF_CURVE_PIECES;
    const mrf_curve *forward = &axes->forward[channel];
    float densities[2 * QUADRATURE_REACH + 1], means[MRF_CURVE_PIECES + 1];
    fill_gaussian(densities);
    for (int knot = 0; knot <= MRF_CURVE_PIECES; knot++) {
        const float value = first + spacing * (float)knot;
        const float rise = curve_at(forward, value) - curve_at(forward, value - spacing);
        means[knot] = expectation(axes, channel, value,
                                  noise->real_share * mrf_noise_deviation(noise, channel, value), densities);
        if (knot > 0)
            means[knot] = fmaxf(means[knot], means[knot - 1] + LEAST_RISE * rise);
    }
    mrf_curve *curve = &axes->backward[channel];
    curve->start = means[0];
    curve->knots_per_unit = MRF_CURVE_PIECES / (means[MRF_CURVE_PIECES] - means[0]);
    for (int knot = 0, piece = 0; knot <= MRF_CURVE_PIECES; knot++) {
        const float mean = curve->start + (float)knot / curve->knots_per_unit;
        while (piece < MRF_CURVE_PIECES - 1 && means[piece + 1] < mean)
            piece++;
        const float within = mrf_clamp((mean - means[piece]) / (means[piece + 1] - means[piece]), 0, 1);
        curve->values[knot] = first + spacing * ((float)piece + within);
    }
}

/* The bands are spaced about evenly in the logarithm of frequency, so their plain mean leans toward coarse
 * noise, which is the hardest to tell from the picture. */
static float spectrum_level(const float *bands) {
    float sum = 0;
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        sum += bands[band];
    return fmaxf(sqrtf(sum / MRF_NOISE_BANDS), QUIETEST_SHARE);
}

void mrf_axes_for_noise(const mrf_noise *noise, int channels, mrf_axes *axes) {
    const int knots = channels * MRF_NOISE_KNOTS;
    float smallest = INFINITY, largest = 0, log_sum = 0;
    for (int i = 0; i < knots; i++) {
        smallest = fminf(smallest, noise->deviation[i / MRF_NOISE_KNOTS][i % MRF_NOISE_KNOTS]);
        largest = fmaxf(largest, noise->deviation[i / MRF_NOISE_KNOTS][i % MRF_NOISE_KNOTS]);
    }
    *axes = (mrf_axes){.count = channels, .low = -INFINITY, .high = INFINITY};
    if (largest < NEGLIGIBLE_NOISE)
        return;
    const float quietest = QUIETEST_SHARE * largest;
    for (int i = 0; i < knots; i++)
        log_sum +=
            logf(fmaxf(noise->deviation[i / MRF_NOISE_KNOTS][i % MRF_NOISE_KNOTS], quietest) / largest);
    const float level = largest * expf(log_sum / (float)knots);
    if (fminf(noise->clip_high, 255) - fmaxf(noise->clip_low, 0) >= 1) {
        axes->low = noise->clip_low;
        axes->high = noise->clip_high;
    }
    axes->has_curves = smallest < largest || isfinite(axes->low) || isfinite(axes->high);
    for (int c = 0; c < channels; c++) {
        axes->sigmas[c] = level * spectrum_level(noise->spectrum[c]) * (channels == 3 ? axis_scales[c] : 1);
        if (axes->has_curves) {
            build_forward(noise, c, level, quietest, &axes->forward[c]);
            build_backward(noise, c, axes);
        }
    }
}

void mrf_axes_split(const mrf_axes *axes, float *pixels, int count, float *const rows[3]) {
    for (int c = 0; axes->has_curves && c < axes->count; c++)
        for (int i = c; i < count * axes->count; i += axes->count)
            pixels[i] = curve_at(&axes->forward[c], pixels[i]);
    if (axes->count == 1)
        memcpy(rows[0], pixels, count * sizeof(float));
    for (int axis = 0; axes->count == 3 && axis < 3; axis++)
        for (int x = 0; x < count; x++)
            rows[axis][x] = axis_scales[axis] * mrf_to_opponent(pixels + 3 * x, axis);
}

void mrf_axes_join(const mrf_axes *axes, float *const rows[3], int count, float *pixels) {
    if (axes->count == 1)
        memcpy(pixels, rows[0], count * sizeof(float));
    for (int x = 0; axes->count == 3 && x < count; x++) {
        const float opponent[3] = {rows[0][x] * (1 / axis_scales[0]), rows[1][x] * (1 / axis_scales[1]),
                                   rows[2][x] * (1 / axis_scales[2])};
        for (int c = 0; c < 3; c++)
            pixels[3 * x + c] = mrf_from_opponent(opponent, c);
    }
    for (int c = 0; axes->has_curves && c < axes->count; c++)
        for (int i = c; i < count * axes->count; i += axes->count)
            pixels[i] = mrf_clamp(curve_at(&axes->backward[c], pixels[i]), axes->low, axes->high);
}
