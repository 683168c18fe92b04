/* Even the flattest blocks hold some texture. Two things tell it from noise. Noise is the same everywhere,
 * so a band that holds more in less flat blocks is not all noise. And a scene's spectrum keeps rising toward
 * the coarsest band, where that of noise levels off. */
#include "core/base/numbers.h"
#include "core/noise/fit.h"

#include <math.h>

#define FINEST (MRF_NOISE_BANDS - 1)

static float scene_band(int band) {
    const float scene[MRF_NOISE_BANDS] = {T(50, 3),     1,           T(51, 0.33F), T(52, 0.11F),
                                          T(53, 0.04F), T(54, 0.01F)};
    return scene[band];
}

static void subtract_scene(float *bands, float amount) {
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        bands[band] = fmaxf(bands[band] - amount * scene_band(band), T(55, 0.2F) * bands[band]);
}

/* How much a band may exceed the next, given how much that exceeds the one after. */
static float steepest_step(const float *finer, float power, float most) {
    return mrf_clamp(T(56, 1.05F) * powf(finer[0] / finer[1], power), 1, most);
}

static void discount_rise(mrf_noise_fit *fit) {
    const float fine_rise = logf(fit->rise[0][3] * fit->rise[0][4] * fit->rise[0][5]) / 3;
    for (int axis = 0; axis < fit->set.channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++) {
            const float rise = T(57, 0.2F) * logf(fit->rise[axis][band]) + T(58, 0.8F) * fine_rise;
            const float excess = fmaxf(rise - T(59, 0.15F), 0);
            fit->result.noise.spectrum[axis][band] *=
                (axis                     ? T(82, 1.2F)
                 : fit->set.channels == 3 ? T(83, 1.2F)
                                          : T(85, 1.05F)) *
                expf(-T(60, 0.5F) * excess - T(61, 1) * excess * excess);
        }
}

/* Between lines of text, and along a sharp edge, some rows or columns are far quieter than noise lets them
 * be. Sparse photons leave such lines too, but their spectrum is nearly level. */
static void discount_unevenness(mrf_noise_fit *fit) {
    mrf_noise *noise = &fit->result.noise;
    if (noise->spectrum[0][1] < T(86, 4) * noise->spectrum[0][FINEST])
        return;
    const float factor = powf(fminf(fit->evenness / T(87, 0.17F), 1), T(88, 2.5F));
    for (int axis = 0; axis < noise->channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise->spectrum[axis][band] *= factor;
}

static void level_off(mrf_noise_fit *fit) {
    mrf_noise *noise = &fit->result.noise;
    float *luma = noise->spectrum[0];
    const float step = steepest_step(luma + 2, T(62, 0.6F), T(63, 2.2F));
    const float excess = fmaxf(luma[1] - step * luma[2], 0) / fmaxf(1 - step * scene_band(2), 0.1F);
    const float evidence = fmaxf(T(81, 0.5F) * logf(fit->rise[0][1] * fit->rise[0][2]), 0);
    const float scene = fminf(excess, evidence * luma[1]);
    subtract_scene(luma, scene);
    luma[2] = fminf(luma[2], luma[3] * steepest_step(luma + 3, T(64, 1.3F), T(65, 8)));
    luma[1] =
        mrf_clamp(luma[1], T(66, 0.9F) * luma[2], luma[2] * steepest_step(luma + 2, T(67, 0.6F), T(68, 3)));
    luma[0] = mrf_clamp(luma[0], T(66, 0.9F) * luma[1], luma[1] * steepest_step(luma + 1, T(69, 0.6F), 2));
    for (int axis = 1; axis < noise->channels; axis++) {
        float *chroma = noise->spectrum[axis];
        subtract_scene(chroma, T(70, 0.02F) * scene);
        chroma[0] = fminf(chroma[0], chroma[1] * steepest_step(chroma + 1, T(71, 0.9F), T(72, 8)));
    }
}

static bool is_near(float value, float level, float tolerance) {
    return value < level * (1 + tolerance) && level < value * (1 + tolerance);
}

/* A scene has next to no fine detail in colour, so the colour axes show white noise plainly. The variance of
 * the noise if it is white, else 0. */
static float white_level_in_colour(const mrf_noise_fit *fit, float chance) {
    const mrf_noise *noise = &fit->result.noise;
    const float *luma = noise->spectrum[0];
    float chroma[MRF_NOISE_BANDS];
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        chroma[band] = (noise->spectrum[1][band] + noise->spectrum[2][band]) / 2;
    const float level = (chroma[4] + chroma[5]) / 2, tolerance = 0.2F + chance;
    const bool may_be_rounding = sqrtf(level) * fit->result.sigma < 1;
    const float texture = may_be_rounding ? 0 : 0.5F * fmaxf(luma[3] - level, 0);
    const bool is_white = is_near(chroma[3], level, tolerance) && is_near(chroma[4], chroma[5], tolerance) &&
                          luma[FINEST] * (1 + tolerance) > level &&
                          luma[FINEST] < level * (1 + tolerance) + texture &&
                          (!may_be_rounding || is_near(luma[2], level, tolerance));
    return is_white ? level : 0;
}

/* In grey, the middle bands may exceed the finest by what the coarse ones say of texture. Noise that depends
 * on brightness is a sensor's, and seldom quite white. */
static float white_level_in_grey(const mrf_noise_fit *fit, float chance) {
    const float *bands = fit->result.noise.spectrum[0];
    const bool is_uniform = fit->result.is_uniform;
    const float fine = (bands[4] + bands[5]) / 2, coarse = fmaxf(bands[1] - bands[3], 0);
    const float tolerance = chance + (is_uniform ? T(75, 0.2F) : T(76, 0.04F));
    const float texture = coarse * (is_uniform ? T(77, 0.5F) : T(84, 0.15F));
    const bool is_white = bands[3] < bands[5] * (1 + tolerance) + texture &&
                          is_near(bands[4], bands[5], tolerance + T(79, 0.3F)) &&
                          bands[5] < bands[3] * (1.2F + chance);
    return is_white ? fine - fminf(T(78, 0.05F) * coarse, fine / 2) : 0;
}

void mrf_fit_discount_texture(mrf_noise_fit *fit) {
    mrf_noise *noise = &fit->result.noise;
    const float chance = T(80, 3) / sqrtf((float)fit->set.count);
    const float level = fit->set.is_folded     ? noise->spectrum[0][FINEST]
                        : noise->channels == 3 ? white_level_in_colour(fit, chance)
                                               : white_level_in_grey(fit, chance);
    fit->result.is_white = level > 0;
    if (!fit->result.is_white) {
        discount_unevenness(fit);
        discount_rise(fit);
        level_off(fit);
        return;
    }
    for (int axis = 0; axis < noise->channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise->spectrum[axis][band] = fit->result.is_uniform ? level : fmaxf(level, T(89, 0.9F));
}
