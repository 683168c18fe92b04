#include "core/base/numbers.h"
#include "core/base/opponent.h"
#include "core/base/order.h"
#include "core/noise/fit.h"

#include <math.h>

#define TINY 1e-6F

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
        const bool is_crushed = level < T(14, 32) && deviation < T(13, 0.45F) * fit->result.sigma;
        const bool has_few_photons = fit->set.channels == 1 && !fit->result.is_uniform && (float)level < T(15, 0.6F) * deviation;
        table->is_saturated[level] = kept < T(0, 0.25F) || is_crushed || has_few_photons;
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
    const float band_weights[MRF_NOISE_BANDS] = {T(1, 0.5F), T(2, 1),    T(3, 1.2F),
                                                 T(4, 1),    T(5, 0.6F), T(6, 0.3F)};
    const float neighbour_weight = T(8, 0.3F);
    float weights[3][MRF_BAND_ROOM] = {{0}};
    for (int axis = 0; axis < fit->set.channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            weights[axis][band] =
                (axis ? T(7, 0.25F) : 1) * band_weights[band] / fit->result.noise.spectrum[axis][band];
    for (mrf_block_view *patch = fit->views; patch < fit->views + fit->set.count; patch += MRF_PATCH_BLOCKS) {
        float own[MRF_PATCH_BLOCKS] = {0}, all = 0;
        for (int i = 0; i < MRF_PATCH_BLOCKS; all += own[i++]) {
            float textures[MRF_BAND_ROOM] = {0};
            for (int axis = 0; axis < fit->set.channels; axis++)
                for (int band = 0; band < MRF_BAND_ROOM; band++)
                    textures[band] += weights[axis][band] * patch[i].energies[axis][band];
            for (int band = 0; band < MRF_BAND_ROOM; band++)
                own[i] += patch[i].textures[band] = textures[band];
        }
        for (int i = 0; i < MRF_PATCH_BLOCKS; i++)
            patch[i].texture = own[i] + neighbour_weight * (all - own[i]);
    }
}

void mrf_fit_view_blocks(mrf_noise_fit *fit) {
    divide_blocks(fit);
    rate_textures(fit);
}

typedef struct {
    float most_texture, count;
    float sums[3];
} selection;

static float texture_beside(const mrf_block_view *view, int band) {
    return view->texture - view->textures[band];
}

/* The texture that a share of the blocks, and a few more, stay within, judged without one band. */
static float texture_quantile(mrf_noise_fit *fit, int band, float share, float more) {
    const size_t stride = (fit->set.count / 512) | 1;
    size_t count = 0;
    for (size_t i = 0; i < fit->set.count; i += stride) {
        fit->work[count] = texture_beside(&fit->views[i], band);
        count += !fit->views[i].is_saturated;
    }
    const float rank = fminf(share * (float)count + more / (float)stride, (float)count / 2);
    return count ? (float)mrf_order_statistic(fit->work, count, (size_t)rank) : INFINITY;
}

/* The mean energies of one band in the flattest blocks, and in fairly flat ones. */
static void measure_band(mrf_noise_fit *fit, int band) {
    selection flattest = {.most_texture = texture_quantile(fit, band, T(9, 0.06F), T(11, 12))};
    selection flat = {.most_texture = texture_quantile(fit, band, T(10, 0.25F), 2 * T(11, 12))};
    for (const mrf_block_view *view = fit->views; view < fit->views + fit->set.count; view++) {
        const float texture = texture_beside(view, band);
        if (texture > flat.most_texture || view->is_saturated)
            continue;
        const float share = (float)(texture <= flattest.most_texture);
        flat.count++;
        flattest.count += share;
        for (int axis = 0; axis < fit->set.channels; axis++) {
            flat.sums[axis] += view->energies[axis][band];
            flattest.sums[axis] += share * view->energies[axis][band];
        }
    }
    for (int axis = 0; axis < fit->set.channels; axis++) {
        const float least = fmaxf(flattest.sums[axis] / fmaxf(flattest.count, 1), TINY);
        fit->result.noise.spectrum[axis][band] = least;
        fit->rise[axis][band] = fmaxf(flat.sums[axis] / fmaxf(flat.count, 1), TINY) / least;
    }
}

static void measure_evenness(mrf_noise_fit *fit) {
    const float most = texture_quantile(fit, MRF_NOISE_BANDS, T(10, 0.25F), 2 * T(11, 12));
    float sums[2] = {0}, count = TINY;
    for (size_t i = 0; i < fit->set.count; i += (fit->set.count / 512) | 1) {
        if (fit->views[i].texture > most || fit->views[i].is_saturated)
            continue;
        count++;
        for (int way = 0; way < 2; way++)
            sums[way] += logf(fit->set.blocks[i].quietest[way] + 0.002F);
    }
    fit->evenness = expf(fminf(sums[0], sums[1]) / count);
}

/* Saturated blocks are better than none. */
static void admit_saturated(mrf_noise_fit *fit) {
    size_t count = 0;
    for (size_t i = 0; i < fit->set.count; i++)
        count += !fit->views[i].is_saturated;
    for (size_t i = 0; count < 16 + fit->set.count / 16 && i < fit->set.count; i++)
        fit->views[i].is_saturated = false;
}

void mrf_fit_spectrum(mrf_noise_fit *fit) {
    admit_saturated(fit);
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        measure_band(fit, band);
    measure_evenness(fit);
    fit->has_spectrum = true;
}
