/* Even the flattest blocks hold some texture. Each function here takes one of its signs out of the spectrum.
 */
#include "core/noise/fit.h"

#include <math.h>

#define NOISE_EVENNESS 0.17F /* the least that noise has; it is usually 0.3 */
#define NOISE_RISE 0.1F      /* in the logarithm: real noise varies a little over a picture */
#define LUMA_MARGIN 1.25F    /* cameras smooth their noise most where the scene is flat */
#define CHROMA_SCENE 0.02F   /* a scene's power on a colour axis, against that in brightness */
#define ALWAYS_BELIEVED 3.8F /* a deviation that does little harm if it was texture */
#define DETECTOR_STEP 1.8F
#define GREY_COLOUR 0.15F /* stands in for the colour of noise in a grey picture */

/* The spectrum of weak texture. */
static const float scene_bands[MRF_NOISE_BANDS] = {3, 1, 0.5F, 0.07F, 0.04F, 0.01F};

float mrf_fit_middle_rise(const mrf_noise_fit *fit) {
    return fmaxf(logf(fit->rise[0][2] * fit->rise[0][3] * fit->rise[0][4]) / 3, 0);
}

/* Between lines of text, and along a sharp edge, some rows or columns are far quieter than noise lets them
 * be. Sparse photons leave such lines too, but their spectrum is nearly level. */
static void discount_unevenness(mrf_noise_fit *fit) {
    mrf_noise *noise = &fit->result.noise;
    if (noise->spectrum[0][1] < 4 * noise->spectrum[0][MRF_FINEST_BAND])
        return;
    const float factor = powf(fminf(fit->evenness / NOISE_EVENNESS, 1), 2.5F);
    for (int axis = 0; axis < noise->channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise->spectrum[axis][band] *= factor;
}

/* Noise is the same everywhere, so a band that holds more in less flat blocks is not all noise. */
static void discount_rise(mrf_noise_fit *fit) {
    const float fine_rise = logf(fit->rise[0][3] * fit->rise[0][4] * fit->rise[0][5]) / 3;
    const float share = fit->set.channels == 1 ? 0.7F : 0.5F; /* in colour, limit_level has more to go by */
    for (int axis = 0; axis < fit->set.channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++) {
            const float excess =
                mrf_clamp(share * (logf(fit->rise[axis][band]) + fine_rise) - NOISE_RISE, 0, 2);
            fit->result.noise.spectrum[axis][band] *= (axis ? 1 : LUMA_MARGIN) * expf(-excess * (1 + excess));
        }
}

static void subtract_scene(float *bands, float amount) {
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        bands[band] = fmaxf(bands[band] - amount * scene_bands[band], bands[band] / 5);
}

/* How many times a band may exceed the next: a power of the step between the two after it, up to `most`. */
static float steepest_step(const float *finer, float power, float most) {
    return mrf_clamp(1.05F * powf(finer[0] / finer[1], power), 1, most);
}

/* A scene's spectrum keeps rising toward the coarsest band, where that of noise levels off. */
static void level_off(mrf_noise_fit *fit) {
    mrf_noise *noise = &fit->result.noise;
    float *luma = noise->spectrum[0];
    const float step = steepest_step(luma + 2, 0.3F, 1.8F);
    const float excess = fmaxf(luma[1] - step * luma[2], 0) / (1 - step * scene_bands[2]);
    const float scene = fminf(excess, luma[1] * fmaxf(logf(fit->rise[0][1] * fit->rise[0][2]) / 2, 0));
    subtract_scene(luma, scene);
    luma[2] = fminf(luma[2], luma[3] * steepest_step(luma + 3, 1.3F, 8));
    luma[1] = mrf_clamp(luma[1], 0.9F * luma[2], luma[2] * steepest_step(luma + 2, 0.4F, 3));
    luma[0] = mrf_clamp(luma[0], 0.9F * luma[1], luma[1] * steepest_step(luma + 1, 0.6F, 2));
    for (int axis = 1; axis < noise->channels; axis++) {
        float *chroma = noise->spectrum[axis];
        subtract_scene(chroma, CHROMA_SCENE * scene);
        chroma[0] = fminf(chroma[0], chroma[1] * steepest_step(chroma + 1, 2, 5.5F));
    }
}

/* Mistaking grass for noise does more harm than leaving noise in. So strong noise is believed only as far as
 * it is the same everywhere and, as a camera's is, coloured. */
static void limit_level(mrf_noise_fit *fit, float colour) {
    float(*spectrum)[MRF_NOISE_BANDS] = fit->result.noise.spectrum;
    const int channels = fit->set.channels;
    const float doubt = mrf_fit_middle_rise(fit) + 0.035F;
    const float believed = ALWAYS_BELIEVED + powf(colour, 0.7F) / (2 * doubt * doubt);
    float variance = 0;
    for (int axis = 0; axis < channels; axis++)
        variance += mrf_band_mean(spectrum[axis]) / (float)channels;
    const float seen = fit->result.sigma * sqrtf(variance);
    const float white_part = channels == 1 ? 0.7F * spectrum[0][MRF_FINEST_BAND] : 0;
    for (int axis = 0; axis < channels && seen > believed; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            spectrum[axis][band] =
                fmaxf(spectrum[axis][band] * (believed * believed) / (seen * seen), white_part);
}

/* A detector's noise grows with the light and is nearly level through the middle bands, as no scene is. It is
 * far from Gaussian in the dark, so the flattest blocks fall short of it, and the curve is the better guide.
 */
static bool try_detector(mrf_noise_fit *fit) {
    float *bands = fit->result.noise.spectrum[0];
    if (fit->set.channels > 1 || fit->result.is_uniform || bands[2] > DETECTOR_STEP * bands[4])
        return false;
    const float step = steepest_step(bands + 2, 0.8F, DETECTOR_STEP);
    bands[3] = fmaxf(bands[3], bands[4]);
    bands[2] = fmaxf(bands[2], bands[3]);
    bands[1] = mrf_clamp(bands[1], bands[2], bands[2] * step);
    bands[0] = mrf_clamp(bands[0], bands[1], bands[1] * step);
    const float factor = fmaxf(LUMA_MARGIN, 1 / mrf_band_mean(bands));
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        bands[band] *= factor;
    return true;
}

void mrf_fit_discount_texture(mrf_noise_fit *fit) {
    if (try_detector(fit))
        return;
    float(*spectrum)[MRF_NOISE_BANDS] = fit->result.noise.spectrum;
    const float colour =
        fit->set.channels == 3 ? (spectrum[1][2] + spectrum[2][2]) / spectrum[0][2] : GREY_COLOUR;
    discount_unevenness(fit);
    discount_rise(fit);
    level_off(fit);
    limit_level(fit, colour);
}
