#include "core/base/memory.h"
#include "core/noise/fit.h"

#include <math.h>

#define ROUNDS 2

float mrf_band_mean(const float bands[MRF_NOISE_BANDS]) {
    float sum = bands[0];
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        sum += mrf_band_sizes[band] * bands[band];
    return sum / (MRF_NOISE_BLOCK * MRF_NOISE_BLOCK);
}

static void update_sigma(mrf_noise_fit *fit) {
    const size_t patches = fit->set.count / MRF_PATCH_BLOCKS;
    float sum = 0;
    for (size_t i = 0; i < patches; i++)
        for (int c = 0; c < fit->set.channels; c++) {
            const float deviation =
                fit->deviations[c][mrf_fit_level(fit->set.blocks[i * MRF_PATCH_BLOCKS].mean[c])];
            sum += deviation * deviation;
        }
    fit->result.sigma = sqrtf(sum / (float)(patches * fit->set.channels));
}

static void scale_deviations(mrf_noise_fit *fit, float factor) {
    for (int c = 0; c < fit->set.channels; c++)
        for (int level = 0; level < MRF_FIT_LEVELS; level++)
            fit->deviations[c][level] *= factor;
    fit->result.sigma *= factor;
}

/* Moves the spectrum's variance into the deviations. */
static void normalise(mrf_noise_fit *fit) {
    mrf_noise *noise = &fit->result.noise;
    float variance = 0;
    for (int axis = 0; axis < noise->channels; axis++)
        variance += mrf_band_mean(noise->spectrum[axis]) / (float)noise->channels;
    for (int c = 0; c < noise->channels; c++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise->spectrum[c][band] = fit->result.is_white ? 1 : noise->spectrum[c][band] / variance;
    scale_deviations(fit, sqrtf(variance));
}

/* A curve bends most between the first two knots, so the first is set to fit the blocks that lie there. */
static void set_knots(mrf_noise_fit *fit, int channel) {
    const float spacing = 255.0F / (MRF_NOISE_KNOTS - 1), *fine = fit->deviations[channel];
    float *knots = fit->result.noise.deviation[channel];
    for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
        knots[knot] = fine[mrf_fit_level(spacing * (float)knot)];
    float pull = 0, weight = 1;
    for (size_t i = 0; i < fit->set.count; i += MRF_PATCH_BLOCKS) {
        const int level = mrf_fit_level(fit->set.blocks[i].mean[channel]);
        const float share = fmaxf(1 - (float)level / spacing, 0);
        pull += share * (fine[level] - knots[1] - share * (knots[0] - knots[1]));
        weight += share * share;
    }
    knots[0] = fmaxf(knots[0] + pull / weight, knots[0] / 2);
}

static void run_fit(mrf_noise_fit *fit, mrf_limits piles) {
    fit->result.is_white = false;
    for (int c = 0; c < fit->set.channels; c++)
        for (int level = 0; level < MRF_FIT_LEVELS; level++)
            fit->deviations[c][level] = 1;
    mrf_fit_view_blocks(fit);
    for (int round = 0; round < ROUNDS; round++) {
        mrf_fit_curves(fit, piles);
        update_sigma(fit);
        mrf_fit_view_blocks(fit);
        mrf_fit_spectrum(fit);
        fit->result.is_white = mrf_fit_try_white(fit);
        if (!fit->result.is_white)
            mrf_fit_discount_texture(fit);
        normalise(fit);
    }
    scale_deviations(fit, mrf_fit_ceiling(fit));
    for (int c = 0; c < fit->set.channels; c++)
        set_knots(fit, c);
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
    mrf_free(fit.set.blocks);
    mrf_free(fit.views);
    mrf_free(fit.work);
    return succeeded;
}
