/* The deviation against brightness. Blocks are sorted into bins of brightness, the flattest in each give
 * a point, and a smooth curve is laid along the lower edge of the points, since texture only adds. */
#include "core/base/numbers.h"
#include "core/base/order.h"
#include "core/noise/fit.h"

#include <math.h>
#include <string.h>

#define BINS 16 /* even in the square root of brightness */
#define LEAST_VARIANCE 1e-8F

typedef struct {
    float count, brightness;
    float fine, coarse; /* the variance that the finer and the coarser bands suggest */
    float population;   /* of the whole bin */
} point;

typedef struct {
    float values[BINS]; /* the logarithm of the variance, before clipping */
    float errors[BINS]; /* the values' standard errors; infinite for an empty bin */
    float levels[BINS];
    float places[BINS]; /* the logarithm of brightness above black */
} log_curve;

static int bin_of(float brightness) {
    return (int)(sqrtf(mrf_clamp(brightness, 0, 255)) * (BINS / 16.0F));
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
static void find_thresholds(mrf_noise_fit *fit, int channel, int first_band, point points[BINS],
                            float thresholds[BINS]) {
    size_t ends[BINS + 1] = {0};
    for (size_t i = 0; i < fit->set.count; i++)
        ends[bin_of(fit->set.blocks[i].mean[channel]) + 1]++;
    for (int bin = 0; bin < BINS; bin++) {
        points[bin] = (point){.population = (float)ends[bin + 1]};
        ends[bin + 1] += ends[bin];
    }
    for (size_t i = 0; i < fit->set.count; i++)
        fit->work[ends[bin_of(fit->set.blocks[i].mean[channel])]++] =
            texture_below(&fit->views[i], first_band);
    for (int bin = 0; bin < BINS; bin++) {
        const float count = points[bin].population, rank = fminf(T(21, 0.08F) * count + T(22, 4), count / 2);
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

static void gather_points(mrf_noise_fit *fit, int channel, point points[BINS]) {
    float bands[MRF_NOISE_BANDS], fine[MRF_BAND_ROOM], coarse[MRF_BAND_ROOM], thresholds[BINS];
    channel_spectrum(&fit->result.noise, bands);
    const int first_band = bands[2] > T(23, 4) * bands[4] ? 2 : 3;
    variance_weights(bands, first_band, MRF_NOISE_BANDS - 1, fine);
    variance_weights(bands, first_band - 2, first_band - 1, coarse);
    find_thresholds(fit, channel, first_band, points, thresholds);
    const bool is_independent = fit->result.is_white && fit->set.channels == 3;
    for (size_t i = 0; i < fit->set.count; i++) {
        const mrf_block *block = &fit->set.blocks[i];
        const int bin = bin_of(block->mean[channel]);
        if (texture_below(&fit->views[i], first_band) > thresholds[bin])
            continue;
        points[bin].count++;
        points[bin].brightness += block->mean[channel];
        for (int band = 0; band < MRF_NOISE_BANDS; band++) {
            points[bin].fine += fine[band] * (is_independent ? unshared(block, channel, band)
                                                             : block->products[channel][band]);
            points[bin].coarse += coarse[band] * block->products[channel][band];
        }
    }
}

/* A detector may add an offset, which shows as darkness that never reaches zero. */
static float black_level(const point points[BINS]) {
    for (int bin = 0; bin < BINS; bin++)
        if (points[bin].count > 0)
            return mrf_clamp(T(19, 0.9F) * points[bin].brightness / points[bin].count, 0, T(18, 30));
    return 0;
}

static float log_coarseness(const point *at) {
    return at->fine > 0 && at->coarse > 0 ? logf(at->coarse / at->fine) : 0;
}

/* Until the spectrum is known, the usual coarseness of the points stands in for that of the noise. */
static float usual_coarseness(const point points[BINS]) {
    double values[BINS] = {0};
    size_t count = 0;
    for (int bin = 0; bin < BINS; bin++) {
        values[count] = log_coarseness(&points[bin]);
        count += points[bin].count > 0;
    }
    return fmaxf((float)mrf_order_statistic(values, count, (size_t)(T(17, 0.3F) * (float)count)), 0);
}

/* Undoes clipping, discounts texture, and says how far each point can be trusted. */
static log_curve weigh_points(const mrf_noise_fit *fit, const point points[BINS]) {
    const bool is_independent = fit->result.is_white && fit->set.channels == 3;
    const float black = fit->set.channels == 1 || is_independent ? black_level(points) : 0;
    const float usual = fit->has_spectrum ? -T(36, 0.1F) : usual_coarseness(points);
    log_curve seen;
    for (int bin = 0; bin < BINS; bin++) {
        const point *at = &points[bin];
        const float middle = (float)bin + 0.5F;
        const float level = at->count > 0 ? mrf_clamp(at->brightness / at->count, 0, 255) : middle * middle;
        const float variance = fmaxf(at->fine / fmaxf(at->count, 1), LEAST_VARIANCE);
        float kept = 1;
        for (int i = 0; i < 6; i++)
            kept = mrf_variance_kept(&fit->result.noise, level, sqrtf(variance / kept));
        const float texture = fmaxf(log_coarseness(at) - usual, 0) * (is_independent ? T(37, 0.15F) : 1);
        const float doubt = T(25, 0.05F) + T(26, 0.5F) * texture + T(27, 0.1F) * (1 - kept) / kept;
        const float chance = (is_independent ? T(38, 0.13F) : T(28, 0.06F)) / at->count;
        seen.levels[bin] = level;
        seen.places[bin] = logf(fmaxf(level - black, 0) + T(20, 2));
        seen.values[bin] = logf(variance / kept) - T(24, 0.3F) * texture;
        seen.errors[bin] = variance > LEAST_VARIANCE ? sqrtf(chance + doubt * doubt) : INFINITY;
    }
    return seen;
}

/* No noise changes faster with brightness than shot noise, and a tone curve evens that out. What stands
 * higher than its neighbours allow is texture. */
static void limit_slopes(log_curve *seen, bool is_developed) {
    const float rising = is_developed ? T(41, 0.6F) : T(42, 1.3F), falling = T(43, 0.8F);
    const log_curve before = *seen;
    for (int other = 1; other < BINS; other++) { /* the darkest bin may have no photon at all */
        const float from_end = fminf(before.levels[other], 255 - before.levels[other]);
        const float squeezed = is_developed ? T(46, 1.5F) * fmaxf(logf(T(47, 25) / (from_end + 1)), 0) : 0;
        const float base = before.values[other] + T(44, 1.5F) * before.errors[other] + T(45, 0.1F) + squeezed;
        for (int bin = 0; bin < BINS; bin++) {
            const float distance = before.places[bin] - before.places[other];
            const float most = base + (distance > 0 ? rising * distance : -falling * distance);
            seen->values[bin] = most < seen->values[bin] ? most : seen->values[bin];
        }
    }
}

/* A point far above the curve is probably texture. One far below is less often wrong. */
static float weight_of(const log_curve *seen, int bin, float fitted) {
    const float error = seen->errors[bin], residual = (seen->values[bin] - fitted) / error;
    return 1 / (error * error * (1 + residual * residual * (residual > 0 ? T(29, 0.3F) : T(30, 0.03F))));
}

static float fit_constant(const log_curve *seen, int channels, float *misfit) {
    float level = 0;
    for (int round = 0; round < 6; round++) {
        float sum = 0, total = 1e-20F;
        for (int i = 0; i < channels * BINS; i++) {
            const log_curve *curve = &seen[i / BINS];
            const float weight = weight_of(curve, i % BINS, round ? level : curve->values[i % BINS]);
            sum += weight * curve->values[i % BINS];
            total += weight;
        }
        level = sum / total;
    }
    float count = 1;
    *misfit = 0;
    for (int i = 0; i < channels * BINS; i++) {
        const float residual = (seen[i / BINS].values[i % BINS] - level) / seen[i / BINS].errors[i % BINS];
        *misfit += fminf(residual * residual, 16);
        count += residual != 0;
    }
    *misfit /= count;
    return level;
}

/* Adds weight · (Σ factors · values)², over three neighbouring bins, to what is minimised. */
static void add_penalty(double matrix[BINS][BINS], int first, const float factors[3], float weight) {
    for (int i = first; i < mrf_min(first + 3, BINS); i++)
        for (int j = first; j < mrf_min(first + 3, BINS); j++)
            matrix[i][j] += weight * factors[i - first] * factors[j - first];
}

/* Gaussian elimination, for a positive definite matrix with two diagonals on each side. */
static void solve_banded(double matrix[BINS][BINS], double values[BINS]) {
    for (int pivot = 0; pivot < BINS; pivot++)
        for (int row = pivot + 1; row < mrf_min(pivot + 3, BINS); row++) {
            const double factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (int column = pivot; column < mrf_min(pivot + 3, BINS); column++)
                matrix[row][column] -= factor * matrix[pivot][column];
            values[row] -= factor * values[pivot];
        }
    for (int row = BINS - 1; row >= 0; row--) {
        for (int column = row + 1; column < mrf_min(row + 3, BINS); column++)
            values[row] -= matrix[row][column] * values[column];
        values[row] /= matrix[row][row];
    }
}

/* A smoothing spline in the logarithms, where shot noise is a straight line. */
static log_curve fit_spline(const log_curve *seen, float level) {
    log_curve fitted = *seen;
    for (int bin = 0; bin < BINS; bin++)
        fitted.places[bin] += 0.03F * (float)bin;
    for (int round = 0; round < 4; round++) {
        double matrix[BINS][BINS] = {{0}}, values[BINS];
        for (int bin = 0; bin < BINS; bin++) {
            const float weight = weight_of(seen, bin, fitted.values[bin]);
            matrix[bin][bin] += weight + 1e-3;
            values[bin] = weight * seen->values[bin] + 1e-3 * level;
            if (bin + 1 == BINS)
                continue;
            const float step = fitted.places[bin + 1] - fitted.places[bin];
            add_penalty(matrix, bin, (float[]){-1, 1, 0}, T(31, 0.1F) / step);
            if (bin + 2 == BINS)
                continue;
            const float next = fitted.places[bin + 2] - fitted.places[bin + 1];
            add_penalty(matrix, bin, (float[]){1 / step, -1 / step - 1 / next, 1 / next},
                        T(32, 2) / (step + next));
        }
        solve_banded(matrix, values);
        for (int bin = 0; bin < BINS; bin++)
            fitted.values[bin] = (float)values[bin];
    }
    memcpy(fitted.places, seen->places, sizeof fitted.places);
    return fitted;
}

/* Straight between the points, and level beyond them. */
static void tabulate(const log_curve *curve, float deviations[MRF_FIT_LEVELS]) {
    float at_points[BINS];
    for (int bin = 0; bin < BINS; bin++)
        at_points[bin] = expf(curve->values[bin] / 2);
    for (int level = 0, bin = 0; level < MRF_FIT_LEVELS; level++) {
        while (bin + 2 < BINS && curve->levels[bin + 1] < (float)level)
            bin++;
        const float step = curve->levels[bin + 1] - curve->levels[bin];
        const float along = mrf_clamp(((float)level - curve->levels[bin]) / step, 0, 1);
        deviations[level] = at_points[bin] + along * (at_points[bin + 1] - at_points[bin]);
    }
}

/* Photon counts pile up at zero too, but their noise dies away there, and their mean is true. */
static bool dies_toward_black(const mrf_noise_fit *fit) {
    const float limit = fit->result.noise.clip_low;
    float at_limit = 0, above = 0;
    for (int c = 0; c < fit->set.channels; c++) {
        const float deviation = fit->deviations[c][mrf_fit_level(limit)];
        at_limit += deviation;
        above += fit->deviations[c][mrf_fit_level(limit + 3 * deviation + 16)];
    }
    return isfinite(limit) && above > T(33, 1.25F) * at_limit;
}

static void fit_deviations(mrf_noise_fit *fit, point points[3][BINS]) {
    const int channels = fit->set.channels;
    log_curve seen[3];
    for (int c = 0; c < channels; c++) {
        seen[c] = weigh_points(fit, points[c]);
        limit_slopes(&seen[c], channels == 3 && !fit->result.is_white);
    }
    float misfit = 0;
    const float level = fit_constant(seen, channels, &misfit);
    fit->result.is_uniform = misfit < (fit->result.is_white ? T(34, 2.2F) : T(35, 1));
    for (int c = 0; c < channels; c++) {
        log_curve curve = seen[c];
        for (int bin = 0; bin < BINS; bin++)
            curve.values[bin] = level;
        if (!fit->result.is_uniform)
            curve = fit_spline(&seen[c], level);
        tabulate(&curve, fit->deviations[c]);
    }
}

void mrf_fit_curves(mrf_noise_fit *fit, mrf_limits piles) {
    mrf_noise *noise = &fit->result.noise;
    point points[3][BINS];
    for (int c = 0; c < noise->channels; c++)
        gather_points(fit, c, points[c]);
    noise->clip_low = piles.low;
    noise->clip_high = piles.high;
    fit_deviations(fit, points);
    if (dies_toward_black(fit)) {
        noise->clip_low = -INFINITY;
        fit_deviations(fit, points);
    }
}
