/* Decides whether the noise is white. If it is, the finest bands give its level, with little texture in them.
 */
#include "core/noise/fit.h"

#include <math.h>

/* How far bands of white noise may differ. Chance adds more in a small picture. */
#define TOLERANCE 0.2F
#define SENSOR_TOLERANCE 0.04F

/* The texture that a band may hold, for each unit of it in a coarser one. */
#define FINEST_TEXTURE 0.5F
#define UNIFORM_TEXTURE 0.5F
#define SENSOR_TEXTURE 0.07F
#define USUAL_TEXTURE 0.05F

/* A picture is textured all over from this rise on. Its spectrum and curve must still be fairly level. */
#define TEXTURED_RISE 0.12F
#define STEEPEST_TEXTURED 3.3F
#define QUIETEST_SHARE 0.35F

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
    const float level = (chroma[4] + chroma[5]) / 2, tolerance = TOLERANCE + chance;
    const bool may_be_rounding = sqrtf(level) * fit->result.sigma < 1;
    const float texture = may_be_rounding ? 0 : FINEST_TEXTURE * fmaxf(luma[3] - level, 0);
    const bool is_white = is_near(chroma[3], level, tolerance) && is_near(chroma[4], chroma[5], tolerance) &&
                          luma[MRF_FINEST_BAND] * (1 + tolerance) > level &&
                          luma[MRF_FINEST_BAND] < level * (1 + tolerance) + texture &&
                          (!may_be_rounding || is_near(luma[2], level, tolerance));
    return is_white ? level : 0;
}

/* In grey, the middle bands may exceed the finest by what the coarse ones say of texture. Noise that depends
 * on brightness is a sensor's, and seldom quite white. */
static float white_level_in_grey(const mrf_noise_fit *fit, float chance) {
    const float *bands = fit->result.noise.spectrum[0];
    const bool is_uniform = fit->result.is_uniform;
    const float fine = (bands[4] + bands[5]) / 2, coarse = fmaxf(bands[1] - bands[3], 0);
    const float textured =
        mrf_clamp(logf(fit->rise[0][1] * fit->rise[0][2]) / (2 * TEXTURED_RISE) - 0.3F, 0, 1);
    const float tolerance = chance + (is_uniform ? TOLERANCE * (0.75F + 0.75F * textured) : SENSOR_TOLERANCE);
    const float texture = coarse * (is_uniform ? UNIFORM_TEXTURE * textured : SENSOR_TEXTURE);
    const bool is_white = bands[3] < bands[5] * (1 + tolerance) + texture &&
                          is_near(bands[4], bands[5], tolerance + 1.5F * TOLERANCE) &&
                          bands[5] < bands[3] * (1 + TOLERANCE + chance);
    return is_white ? fine - fminf(USUAL_TEXTURE * coarse, fine / 2) : 0;
}

/* A grey picture that is textured all over hides white noise but in its quietest tones. */
static bool try_quietest_tone(mrf_noise_fit *fit) {
    const float *bands = fit->result.noise.spectrum[0];
    float quietest = INFINITY;
    for (size_t i = 0; i < fit->set.count; i++)
        quietest = fminf(quietest, fit->deviations[0][mrf_fit_level(fit->set.blocks[i].mean[0])]);
    if (fit->counts_photons || mrf_fit_middle_rise(fit) < TEXTURED_RISE ||
        bands[3] > STEEPEST_TEXTURED * bands[MRF_FINEST_BAND] ||
        quietest < QUIETEST_SHARE * fit->result.sigma)
        return false;
    const float deviation = fminf(quietest, fit->result.sigma * sqrtf(bands[MRF_FINEST_BAND]));
    for (int level = 0; level < MRF_FIT_LEVELS; level++)
        fit->deviations[0][level] = deviation;
    fit->result.sigma = deviation;
    fit->result.is_uniform = true;
    return true;
}

bool mrf_fit_try_white(mrf_noise_fit *fit) {
    mrf_noise *noise = &fit->result.noise;
    const float chance = 3 / sqrtf((float)fit->set.count);
    float level = fit->set.is_folded     ? noise->spectrum[0][MRF_FINEST_BAND]
                  : noise->channels == 3 ? white_level_in_colour(fit, chance)
                                         : white_level_in_grey(fit, chance);
    if (noise->channels == 1 && (level == 0 || !fit->result.is_uniform) && try_quietest_tone(fit))
        level = 1;
    if (level == 0)
        return false;
    /* The flattest blocks under a curve lie where it is too high, so they must not lower all of it. */
    if (!fit->result.is_uniform)
        level = fmaxf(level, 1);
    for (int axis = 0; axis < noise->channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise->spectrum[axis][band] = level;
    return true;
}
