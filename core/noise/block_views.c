/* Blocks divided by the noise that is expected at their brightness, and rated for texture. */
#include "core/base/opponent.h"
#include "core/noise/fit.h"

#include <math.h>

#define LEAST_KEPT 0.25F /* of the variance, after clipping */
/* A tone curve may crush the noise below this level to under this share of the usual. */
#define SHADOWS 32
#define CRUSHED 0.45F
#define FEW_PHOTONS 0.6F /* brightness over deviation, at about twenty photons a block */
#define CHROMA_WEIGHT 0.25F
#define NEIGHBOUR_WEIGHT 0.3F

/* 1 − exp(−0.905 d − 0.35 d²) is within 0.01 of the variance of a unit Gaussian that was clipped at a
 * distance d from its clipped mean. */
static float kept_beside_limit(float distance) {
    return distance > 4 ? 1 : -expm1f(-fmaxf(distance, 0.01F) * (0.905F + 0.35F * fmaxf(distance, 0)));
}

float mrf_variance_kept(const mrf_noise *noise, float mean, float deviation) {
    return kept_beside_limit((mean - noise->clip_low) / deviation) *
           kept_beside_limit((noise->clip_high - mean) / deviation);
}

typedef struct {
    float inverse_deviation[MRF_FIT_LEVELS]; /* of the noise as it is seen, by a block's mean */
    bool is_saturated[MRF_FIT_LEVELS];
} divisor_table;

static void tabulate(const mrf_noise_fit *fit, int channel, divisor_table *table) {
    for (int level = 0; level < MRF_FIT_LEVELS; level++) {
        const float deviation = fit->deviations[channel][level];
        const float kept = mrf_variance_kept(&fit->result.noise, (float)level, deviation);
        table->inverse_deviation[level] = 1 / (deviation * sqrtf(kept));
        const bool is_crushed = level < SHADOWS && deviation < CRUSHED * fit->result.sigma;
        const bool has_few_photons =
            fit->set.channels == 1 && !fit->result.is_uniform && (float)level < FEW_PHOTONS * deviation;
        table->is_saturated[level] = kept < LEAST_KEPT || is_crushed || has_few_photons;
    }
}

/* The energies along the opponent axes, from the products of the channels. */
static void turn_to_axes(const mrf_block *block, const float scales[3], mrf_block_view *restrict view) {
    for (int axis = 0; axis < 3; axis++) {
        const float r = mrf_opponent_axes[axis][0] * scales[0], g = mrf_opponent_axes[axis][1] * scales[1],
                    b = mrf_opponent_axes[axis][2] * scales[2];
        const float(*products)[MRF_BAND_ROOM] = block->products;
        for (int band = 0; band < MRF_BAND_ROOM; band++)
            view->energies[axis][band] =
                r * r * products[0][band] + g * g * products[1][band] + b * b * products[2][band] +
                2 * r * g * products[MRF_RED_GREEN][band] + 2 * r * b * products[MRF_RED_BLUE][band] +
                2 * g * b * products[MRF_GREEN_BLUE][band];
    }
}

static void divide_blocks(mrf_noise_fit *fit) {
    divisor_table tables[3];
    for (int c = 0; c < fit->set.channels; c++)
        tabulate(fit, c, &tables[c]);
    for (size_t i = 0; i < fit->set.count; i++) {
        const mrf_block *block = &fit->set.blocks[i];
        mrf_block_view *restrict view = &fit->views[i];
        float scales[3] = {0};
        view->is_saturated = false;
        for (int c = 0; c < fit->set.channels; c++) {
            const int level = mrf_fit_level(block->mean[c]);
            scales[c] = tables[c].inverse_deviation[level];
            view->is_saturated |= tables[c].is_saturated[level];
        }
        if (fit->set.channels == 3)
            turn_to_axes(block, scales, view);
        else
            for (int band = 0; band < MRF_BAND_ROOM; band++)
                view->energies[0][band] = block->products[0][band] * scales[0] * scales[0];
    }
}

/* Texture shows most in brightness, and in the coarse and middle bands. */
static void rate_textures(mrf_noise_fit *fit) {
    static const float band_weights[MRF_NOISE_BANDS] = {0.5F, 3.4F, 0.8F, 1, 0.6F, 0.2F};
    float weights[3][MRF_BAND_ROOM] = {{0}};
    for (int axis = 0; axis < fit->set.channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            weights[axis][band] =
                (axis ? CHROMA_WEIGHT : 1) * band_weights[band] / fit->result.noise.spectrum[axis][band];
    for (mrf_block_view *patch = fit->views; patch < fit->views + fit->set.count; patch += MRF_PATCH_BLOCKS) {
        float own[MRF_PATCH_BLOCKS] = {0}, all = 0;
        for (int i = 0; i < MRF_PATCH_BLOCKS; i++) {
            float textures[MRF_BAND_ROOM] = {0};
            for (int axis = 0; axis < fit->set.channels; axis++)
                for (int band = 0; band < MRF_BAND_ROOM; band++)
                    textures[band] += weights[axis][band] * patch[i].energies[axis][band];
            for (int band = 0; band < MRF_BAND_ROOM; band++)
                own[i] += patch[i].textures[band] = textures[band];
            all += own[i];
        }
        for (int i = 0; i < MRF_PATCH_BLOCKS; i++)
            patch[i].texture = own[i] + NEIGHBOUR_WEIGHT * (all - own[i]);
    }
}

void mrf_fit_view_blocks(mrf_noise_fit *fit) {
    divide_blocks(fit);
    rate_textures(fit);
}
