#include "core/base/order.h"
#include "core/noise/fit.h"

#include <math.h>

/* Shares of the blocks. A small picture adds a number of blocks to each. */
#define FLATTEST_SHARE 0.06F
#define FLAT_SHARE 0.17F
#define EXTRA_BLOCKS 12

#define RANKED_BLOCKS 512 /* are enough to place a threshold */
#define LEAST_QUIETEST 0.002F
#define TINY 1e-6F

typedef struct {
    float most_texture, count;
    float sums[3];
} selection;

static float texture_beside(const mrf_block_view *view, int band) {
    return view->texture - view->textures[band];
}

/* The texture that a share of the blocks, and a few more, stay within, judged without one band;
 * MRF_NOISE_BANDS leaves none out. */
static float texture_quantile(mrf_noise_fit *fit, int band, float share, float more) {
    const size_t stride = (fit->set.count / RANKED_BLOCKS) | 1;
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
    selection flattest = {.most_texture = texture_quantile(fit, band, FLATTEST_SHARE, EXTRA_BLOCKS)};
    selection flat = {.most_texture = texture_quantile(fit, band, FLAT_SHARE, 2 * EXTRA_BLOCKS)};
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
    const float most = texture_quantile(fit, MRF_NOISE_BANDS, FLAT_SHARE, 2 * EXTRA_BLOCKS);
    float sums[2] = {0}, count = TINY;
    for (size_t i = 0; i < fit->set.count; i += (fit->set.count / RANKED_BLOCKS) | 1) {
        if (fit->views[i].texture > most || fit->views[i].is_saturated)
            continue;
        count++;
        for (int way = 0; way < 2; way++)
            sums[way] += logf(fit->set.blocks[i].quietest[way] + LEAST_QUIETEST);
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
