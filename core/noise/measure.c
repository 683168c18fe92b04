#include "core/base/memory.h"
#include "core/noise/fit.h"

#include <math.h>
#include <stdlib.h>

float mrf_band_mean(const float bands[MRF_NOISE_BANDS]) {
    float sum = bands[0];
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        sum += mrf_band_sizes[band] * bands[band];
    return sum / (MRF_NOISE_BLOCK * MRF_NOISE_BLOCK);
}

/* Moves the spectrum's variance into the deviations. */
static void normalise(mrf_measurement *result) {
    mrf_noise *noise = &result->noise;
    float variance = 0;
    for (int axis = 0; axis < noise->channels; axis++)
        variance += mrf_band_mean(noise->spectrum[axis]) / (float)noise->channels;
    for (int c = 0; c < noise->channels; c++) {
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise->spectrum[c][band] = result->is_white ? 1 : noise->spectrum[c][band] / variance;
        for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
            noise->deviation[c][knot] *= sqrtf(variance);
    }
}

static float overall_deviation(const mrf_noise_fit *fit) {
    const size_t patches = fit->set.count / MRF_PATCH_BLOCKS;
    double sum = 0;
    for (size_t i = 0; i < patches; i++)
        for (int c = 0; c < fit->set.channels; c++) {
            const float deviation =
                mrf_noise_deviation(&fit->result.noise, c, fit->set.blocks[i * MRF_PATCH_BLOCKS].mean[c]);
            sum += deviation * deviation;
        }
    return (float)sqrt(sum / (double)(patches * fit->set.channels));
}

static void refine_spectrum(mrf_noise_fit *fit) {
    mrf_fit_divide_blocks(fit);
    mrf_fit_spectrum(fit);
#ifdef TUNING
    extern float tune_raw[2][3][6];
    for (int i = 0; i < 18; i++)
        tune_raw[0][i / 6][i % 6] =
            fit->result.noise.spectrum[i / 6][i % 6] * powf(overall_deviation(fit), 2),
                               tune_raw[1][i / 6][i % 6] = fit->rise[i / 6][i % 6];
#endif
    mrf_fit_discount_texture(fit);
    normalise(&fit->result);
}

static void run_fit(mrf_noise_fit *fit, mrf_limits piles) {
    fit->result.noise = mrf_noise_white(fit->set.channels, 1);
    refine_spectrum(fit);
    for (int round = 0; round < T(40, 1); round++) {
        mrf_fit_curves(fit, piles);
        refine_spectrum(fit);
    }
    fit->result.sigma = overall_deviation(fit);
}

bool mrf_noise_measure(const mrf_noisy_page *pages, int page_count, mrf_limits piles,
                       const mrf_context *context, mrf_measurement *measurement, mrf_error *error) {
    mrf_noise_fit fit = {.result = {mrf_noise_white(pages->source.channels, 0), 0, true, true}};
    if (!mrf_sample_blocks(pages, page_count, context, &fit.set, error))
        return false;
    bool succeeded = true;
    if (fit.set.count) {
        fit.views = mrf_allocate(fit.set.count, sizeof *fit.views);
        fit.work = mrf_allocate(fit.set.count, sizeof *fit.work);
        succeeded = (fit.views && fit.work) || mrf_out_of_memory(error);
        if (succeeded)
            run_fit(&fit, piles);
    }
    *measurement = fit.result;
    free(fit.set.blocks);
    free(fit.views);
    free(fit.work);
    return succeeded;
}
