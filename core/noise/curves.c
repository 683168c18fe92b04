/* The deviation against brightness: a constant, or else a smooth curve, along the lower edge of the points,
 * since texture only adds. */
#include "core/noise/points.h"

#include <math.h>
#include <string.h>

/* Mean squared errors within which the points count as level. */
#define WHITE_MISFIT 2.2F
#define GREY_MISFIT 1.5F
#define DEVELOPED_MISFIT 0.7F
#define MISFIT_SLACK 0.03F

/* The spline's penalties on slope and bend, and what keeps its system regular. */
#define SLOPE_PENALTY 0.1F
#define BEND_PENALTY 2
#define ANCHOR 1e-3
#define LEAST_STEP 0.03F

#define PHOTON_GROWTH 1.25F
#define NEAREST_CLIPPED 0.2F
#define DEEP_SHADOWS 16
#define MOST_GROWTH 1.2F
#define MOST_IMBALANCE 1.5F

/* A point far above the curve is probably texture. One far below is less often wrong. */
static float weight_of(const mrf_log_curve *seen, int bin, float fitted) {
    const float error = seen->errors[bin], residual = (seen->values[bin] - fitted) / error;
    return 1 / (error * error * (1 + residual * residual * (residual > 0 ? 0.3F : 0.03F)));
}

static float fit_constant(const mrf_log_curve *seen, int channels, float *misfit) {
    float level = 0;
    for (int round = 0; round < 6; round++) {
        float sum = 0, total = 1e-20F;
        for (int i = 0; i < channels * MRF_BINS; i++) {
            const mrf_log_curve *curve = &seen[i / MRF_BINS];
            const float weight = weight_of(curve, i % MRF_BINS, round ? level : curve->values[i % MRF_BINS]);
            sum += weight * curve->values[i % MRF_BINS];
            total += weight;
        }
        level = sum / total;
    }
    float count = 1;
    *misfit = 0;
    for (int i = 0; i < channels * MRF_BINS; i++) {
        const float residual = (seen[i / MRF_BINS].values[i % MRF_BINS] - level) /
                               (seen[i / MRF_BINS].errors[i % MRF_BINS] + MISFIT_SLACK);
        *misfit += fminf(residual * residual, 16);
        count += residual != 0;
    }
    *misfit /= count;
    return level;
}

/* Adds weight · (Σ factors · values)², over three neighbouring bins, to what is minimised. */
static void add_penalty(double matrix[MRF_BINS][MRF_BINS], int first, const float factors[3], float weight) {
    for (int i = first; i < mrf_min(first + 3, MRF_BINS); i++)
        for (int j = first; j < mrf_min(first + 3, MRF_BINS); j++)
            matrix[i][j] += weight * factors[i - first] * factors[j - first];
}

/* Gaussian elimination, for a positive definite matrix with two diagonals on each side. */
static void solve_banded(double matrix[MRF_BINS][MRF_BINS], double values[MRF_BINS]) {
    for (int pivot = 0; pivot < MRF_BINS; pivot++)
        for (int row = pivot + 1; row < mrf_min(pivot + 3, MRF_BINS); row++) {
            const double factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (int column = pivot; column < mrf_min(pivot + 3, MRF_BINS); column++)
                matrix[row][column] -= factor * matrix[pivot][column];
            values[row] -= factor * values[pivot];
        }
    for (int row = MRF_BINS - 1; row >= 0; row--) {
        for (int column = row + 1; column < mrf_min(row + 3, MRF_BINS); column++)
            values[row] -= matrix[row][column] * values[column];
        values[row] /= matrix[row][row];
    }
}

/* A smoothing spline in the logarithms, where shot noise is a straight line. */
static mrf_log_curve fit_spline(const mrf_log_curve *seen, float level) {
    mrf_log_curve fitted = *seen;
    for (int bin = 0; bin < MRF_BINS; bin++)
        fitted.places[bin] += LEAST_STEP * (float)bin;
    for (int round = 0; round < 4; round++) {
        double matrix[MRF_BINS][MRF_BINS] = {{0}}, values[MRF_BINS];
        for (int bin = 0; bin < MRF_BINS; bin++) {
            const float weight = weight_of(seen, bin, fitted.values[bin]);
            matrix[bin][bin] += weight + ANCHOR;
            values[bin] = weight * seen->values[bin] + ANCHOR * level;
            if (bin + 1 == MRF_BINS)
                continue;
            const float step = fitted.places[bin + 1] - fitted.places[bin];
            add_penalty(matrix, bin, (float[]){-1, 1, 0}, SLOPE_PENALTY / step);
            if (bin + 2 == MRF_BINS)
                continue;
            const float next = fitted.places[bin + 2] - fitted.places[bin + 1];
            add_penalty(matrix, bin, (float[]){1 / step, -1 / step - 1 / next, 1 / next},
                        BEND_PENALTY / (step + next));
        }
        solve_banded(matrix, values);
        for (int bin = 0; bin < MRF_BINS; bin++)
            fitted.values[bin] = (float)values[bin];
    }
    memcpy(fitted.places, seen->places, sizeof fitted.places);
    return fitted;
}

/* Straight between the points, and level beyond them. */
static void tabulate(const mrf_log_curve *curve, float deviations[MRF_FIT_LEVELS]) {
    float at_points[MRF_BINS];
    for (int bin = 0; bin < MRF_BINS; bin++)
        at_points[bin] = expf(curve->values[bin] / 2);
    for (int level = 0, bin = 0; level < MRF_FIT_LEVELS; level++) {
        while (bin + 2 < MRF_BINS && curve->levels[bin + 1] < (float)level)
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
    return above > PHOTON_GROWTH * at_limit;
}

/* Clipped noise keeps a block's mean 0.4 deviations above the limit, even on black. Photons do not. */
static bool reaches_black(const mrf_noise_fit *fit) {
    const float limit = fit->result.noise.clip_low;
    const float nearest = limit + NEAREST_CLIPPED * fit->deviations[0][mrf_fit_level(limit)];
    size_t count = 0;
    for (size_t i = 0; i < fit->set.count; i++)
        count += fit->set.blocks[i].mean[0] < nearest;
    return count > fit->set.count / 25;
}

/* Demosaicing and colour correction mix the channels' noise, so none stands far from the others. */
static void limit_imbalance(float deviations[3][MRF_FIT_LEVELS]) {
    for (int level = 0; level < MRF_FIT_LEVELS; level++) {
        const float red = deviations[0][level], green = deviations[1][level];
        const float median =
            mrf_clamp(deviations[2][level], red < green ? red : green, red < green ? green : red);
        for (int c = 0; c < 3; c++)
            deviations[c][level] =
                mrf_clamp(deviations[c][level], median / MOST_IMBALANCE, median * MOST_IMBALANCE);
    }
}

/* However doubtful the darker points were, the curve does not climb from them much faster than shot noise. */
static void limit_growth(float deviations[MRF_FIT_LEVELS]) {
    float most_per_root = INFINITY;
    for (int level = DEEP_SHADOWS; level < MRF_FIT_LEVELS; level++) {
        const float root = sqrtf((float)level), per_root = deviations[level] / root;
        deviations[level] = per_root < most_per_root ? deviations[level] : most_per_root * root;
        most_per_root = mrf_clamp(MOST_GROWTH * per_root, 0, most_per_root);
    }
}

static void fit_deviations(mrf_noise_fit *fit, mrf_bin bins[3][MRF_BINS]) {
    const int channels = fit->set.channels;
    const bool is_developed = channels == 3 && !fit->result.is_white;
    mrf_log_curve seen[3] = {0};
    for (int c = 0; c < channels; c++)
        seen[c] = mrf_points_of(fit, bins[c]);
    float misfit = 0;
    const float level = fit_constant(seen, channels, &misfit);
    fit->result.is_uniform = !fit->counts_photons && misfit < (is_developed           ? DEVELOPED_MISFIT
                                                               : fit->result.is_white ? WHITE_MISFIT
                                                                                      : GREY_MISFIT);
    for (int c = 0; c < channels; c++) {
        mrf_log_curve curve = seen[c];
        for (int bin = 0; bin < MRF_BINS; bin++)
            curve.values[bin] = level;
        if (!fit->result.is_uniform)
            curve = fit_spline(&seen[c], level);
        tabulate(&curve, fit->deviations[c]);
        if (is_developed)
            limit_growth(fit->deviations[c]);
    }
    if (is_developed)
        limit_imbalance(fit->deviations);
}

void mrf_fit_curves(mrf_noise_fit *fit, mrf_limits piles) {
    mrf_noise *noise = &fit->result.noise;
    mrf_bin bins[3][MRF_BINS];
    for (int c = 0; c < noise->channels; c++)
        mrf_gather_bins(fit, c, bins[c]);
    noise->clip_low = piles.low;
    noise->clip_high = piles.high;
    fit_deviations(fit, bins);
    if (isfinite(piles.low) && (fit->counts_photons || dies_toward_black(fit) || reaches_black(fit))) {
        fit->counts_photons = fit->set.channels == 1;
        noise->clip_low = -INFINITY;
        fit_deviations(fit, bins);
    }
}
