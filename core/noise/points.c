#include "core/noise/points.h"

#include "core/base/order.h"

#include <math.h>

#define FLATTEST_SHARE 0.12F /* of a bin, and a number of blocks more */
#define EXTRA_BLOCKS 4
#define STEEP_SPECTRUM 2.7F /* its finest bands hold little but rounding, so one more is measured */
#define HIGHEST_BLACK 30
#define LEAST_VARIANCE 1e-8F

/* In the logarithm of a variance. Texture is the logarithm of coarse over fine. */
#define BLOCK_SCATTER 0.06F /* the variance of one block's value */
#define UNSHARED_SCATTER 0.13F
#define LEAST_ERROR 0.05F
#define BLACK_ERROR 0.7F /* black may have no photon at all */
#define TEXTURE_BIAS 0.2F
#define COLOUR_TEXTURE_ERROR 0.5F
#define GREY_TEXTURE_ERROR 1
#define UNSHARED_TEXTURE 0.15F
#define CLIPPING_ERROR 0.1F

/* Slopes of the logarithm of variance against that of brightness, and allowances in standard errors. */
#define SENSOR_RISING 1.2F
#define DEVELOPED_RISING 0.2F
#define FALLING 1.2F
#define ALLOWANCE 4
#define MOST_LOWERING 10
#define SQUEEZED_LEVELS 25
#define SHORTEST_RUN 16

static int bin_of(float brightness) {
    return (int)sqrtf(mrf_clamp(brightness, 0, 255));
}

/* The noise of one channel, by band, if all channels are alike. */
static void channel_spectrum(const mrf_noise *noise, float bands[MRF_NOISE_BANDS]) {
    for (int band = 0; band < MRF_NOISE_BANDS; band++) {
        bands[band] = 0;
        for (int axis = 0; axis < noise->channels; axis++)
            bands[band] += noise->spectrum[axis][band] / (float)noise->channels;
    }
}

/* Weights that turn a block's bands from `first` to `last` into the variance of all. */
static void variance_weights(const float *bands, int first, int last, float weights[MRF_BAND_ROOM]) {
    float sum = 0;
    for (int band = first; band <= last; band++)
        sum += mrf_band_sizes[band] * bands[band];
    for (int band = 0; band < MRF_BAND_ROOM; band++)
        weights[band] = band >= first && band <= last ? mrf_band_sizes[band] * mrf_band_mean(bands) / sum : 0;
}

static float texture_below(const mrf_block_view *view, int first_band) {
    float texture = view->texture;
    for (int band = first_band; band < MRF_NOISE_BANDS; band++)
        texture -= view->textures[band];
    return texture;
}

/* The texture that the flattest blocks of each bin stay within. */
static void find_thresholds(mrf_noise_fit *fit, int channel, int first_band, mrf_bin bins[MRF_BINS],
                            float thresholds[MRF_BINS]) {
    size_t ends[MRF_BINS + 1] = {0};
    for (size_t i = 0; i < fit->set.count; i++)
        ends[bin_of(fit->set.blocks[i].mean[channel]) + 1]++;
    for (int bin = 0; bin < MRF_BINS; bin++) {
        bins[bin] = (mrf_bin){.population = (float)ends[bin + 1]};
        ends[bin + 1] += ends[bin];
    }
    for (size_t i = 0; i < fit->set.count; i++)
        fit->work[ends[bin_of(fit->set.blocks[i].mean[channel])]++] =
            texture_below(&fit->views[i], first_band);
    for (int bin = 0; bin < MRF_BINS; bin++) {
        const float count = bins[bin].population,
                    rank = fminf(FLATTEST_SHARE * count + EXTRA_BLOCKS, count / 2);
        thresholds[bin] = count > 0 ? (float)mrf_order_statistic(fit->work + ends[bin] - (size_t)count,
                                                                 (size_t)count, (size_t)rank)
                                    : 0;
    }
}

/* The mean of (r − g)(r − b) for red, and so on. Noise that is independent between channels keeps its
 * variance in it, and texture, which they share, cancels. */
static float unshared(const mrf_block *block, int channel, int band) {
    const float(*products)[MRF_BAND_ROOM] = block->products;
    return products[channel][band] + 2 * products[MRF_GREEN_BLUE - channel][band] -
           products[MRF_RED_GREEN][band] - products[MRF_RED_BLUE][band] - products[MRF_GREEN_BLUE][band];
}

void mrf_gather_bins(mrf_noise_fit *fit, int channel, mrf_bin bins[MRF_BINS]) {
    float bands[MRF_NOISE_BANDS], fine[MRF_BAND_ROOM], coarse[MRF_BAND_ROOM], thresholds[MRF_BINS];
    channel_spectrum(&fit->result.noise, bands);
    const int first_band = bands[2] > STEEP_SPECTRUM * bands[4] ? 2 : 3;
    variance_weights(bands, first_band, MRF_NOISE_BANDS - 1, fine);
    variance_weights(bands, first_band - 2, first_band - 1, coarse);
    find_thresholds(fit, channel, first_band, bins, thresholds);
    const bool is_independent = fit->result.is_white && fit->set.channels == 3;
    for (size_t i = 0; i < fit->set.count; i++) {
        const mrf_block *block = &fit->set.blocks[i];
        const int bin = bin_of(block->mean[channel]);
        if (texture_below(&fit->views[i], first_band) > thresholds[bin])
            continue;
        bins[bin].count++;
        bins[bin].brightness += block->mean[channel];
        for (int band = 0; band < MRF_NOISE_BANDS; band++) {
            bins[bin].fine += fine[band] * (is_independent ? unshared(block, channel, band)
                                                           : block->products[channel][band]);
            bins[bin].coarse += coarse[band] * block->products[channel][band];
        }
    }
}

/* A detector may add an offset, which shows as darkness that never reaches zero. */
static float black_level(const mrf_bin bins[MRF_BINS]) {
    for (int bin = 0; bin < MRF_BINS; bin++)
        if (bins[bin].count > 0)
            return mrf_clamp(0.9F * bins[bin].brightness / bins[bin].count, 0, HIGHEST_BLACK);
    return 0;
}

static float log_coarseness(const mrf_bin *at) {
    return at->fine > 0 && at->coarse > 0 ? logf(at->coarse / at->fine) : 0;
}

/* Until the spectrum is known, the usual coarseness of the points stands in for that of the noise. */
static float usual_coarseness(const mrf_bin bins[MRF_BINS]) {
    double values[MRF_BINS] = {0};
    size_t count = 0;
    for (int bin = 0; bin < MRF_BINS; bin++) {
        values[count] = log_coarseness(&bins[bin]);
        count += bins[bin].count > 0;
    }
    return fmaxf((float)mrf_order_statistic(values, count, (size_t)(0.3F * (float)count)), 0);
}

/* No noise changes faster with brightness than shot noise, and a tone curve evens that out. What stands
 * higher than its neighbours allow is texture, unless it looks like nothing but noise. Near black and white a
 * tone curve squeezes the noise, so points there allow more. */
static void limit_slopes(mrf_log_curve *seen, float black, bool is_developed) {
    const float rising = is_developed ? DEVELOPED_RISING : SENSOR_RISING, falling = FALLING;
    const mrf_log_curve before = *seen;
    for (int other = 0; other < MRF_BINS; other++) {
        if (before.levels[other] < black + 1)
            continue;
        const float from_end = fminf(before.levels[other], 255 - before.levels[other]);
        const float squeezed = is_developed ? 1.5F * fmaxf(logf(SQUEEZED_LEVELS / (from_end + 1)), 0) : 0;
        const float base = before.values[other] + ALLOWANCE * before.errors[other] + squeezed;
        for (int bin = 0; bin < MRF_BINS; bin++) {
            const float distance = before.places[bin] - before.places[other];
            const float most = base + (distance > 0 ? rising * distance : -falling * distance);
            const float least = before.values[bin] - MOST_LOWERING * before.errors[bin];
            seen->values[bin] = mrf_clamp(most, least, seen->values[bin]);
        }
    }
}

/* A sensor's variance is a straight line in the light, and a tone curve bends that down. So no point lies
 * above the line through two darker ones. */
static void limit_bends(mrf_log_curve *seen) {
    const mrf_log_curve before = *seen;
    for (int dark = 0; dark < MRF_BINS; dark++)
        for (int middle = dark + 1; middle < MRF_BINS; middle++) {
            const float run = before.levels[middle] - before.levels[dark];
            if (run < SHORTEST_RUN || !isfinite(before.errors[dark] + before.errors[middle]))
                continue;
            const float low = expf(before.values[dark] - 1.5F * before.errors[dark]);
            const float high = expf(before.values[middle] + 0.5F * before.errors[middle]);
            const float slope = fmaxf(high - low, 0) / run;
            for (int bin = middle + 1; bin < MRF_BINS; bin++)
                seen->values[bin] = fminf(seen->values[bin],
                                          logf(high + slope * (before.levels[bin] - before.levels[middle])));
        }
}

mrf_log_curve mrf_points_of(const mrf_noise_fit *fit, const mrf_bin bins[MRF_BINS]) {
    const bool is_independent = fit->result.is_white && fit->set.channels == 3;
    const float black = fit->set.channels == 1 || is_independent ? black_level(bins) : 0;
    const float usual = fit->has_spectrum ? -0.1F : usual_coarseness(bins);
    const float texture_error = fit->set.channels == 1 ? GREY_TEXTURE_ERROR : COLOUR_TEXTURE_ERROR;
    mrf_log_curve seen;
    for (int bin = 0; bin < MRF_BINS; bin++) {
        const mrf_bin *at = &bins[bin];
        const float middle = (float)bin + 0.5F;
        const float level = at->count > 0 ? mrf_clamp(at->brightness / at->count, 0, 255) : middle * middle;
        const float variance = fmaxf(at->fine / fmaxf(at->count, 1), LEAST_VARIANCE);
        float kept = 1;
        for (int i = 0; i < 6; i++)
            kept = mrf_variance_kept(&fit->result.noise, level, sqrtf(variance / kept));
        const float texture = fmaxf(log_coarseness(at) - usual, 0) * (is_independent ? UNSHARED_TEXTURE : 1);
        const float doubt = (level < 1 || (level < black + 1 && variance < 1) ? BLACK_ERROR : LEAST_ERROR) +
                            texture_error * texture + CLIPPING_ERROR * (1 - kept) / kept;
        const float chance = (is_independent ? UNSHARED_SCATTER : BLOCK_SCATTER) / at->count;
        seen.levels[bin] = level;
        seen.places[bin] = logf(fmaxf(level - black, 0) + (fit->set.channels == 1 ? 0.7F : 2));
        seen.values[bin] = logf(variance / kept) - TEXTURE_BIAS * texture;
        seen.errors[bin] = variance > LEAST_VARIANCE ? sqrtf(chance + doubt * doubt) : INFINITY;
    }
    limit_slopes(&seen, black, fit->set.channels == 3 && !fit->result.is_white);
    if (fit->set.channels == 1)
        limit_bends(&seen);
    return seen;
}
