#include "core/sample/diagnostics.h"

#include "core/base/numbers.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { SQUARE = 16 };

/* The allowed shares. The first costs 0.02 dB. Missing pixels mix more slowly, and are allowed more. In one
 * square they need only be worth ten independent samples. */
#define NOISY_SHARE 0.005
#define GAP_SHARE 0.015
#define SQUARE_SHARE 0.1
/* A square rests while its error is under this much of the mean that is allowed. */
#define RESTING_SHARE 0.75

double mrf_r_hat(const double *values, int chain_count, int length) {
    if (chain_count < 2 || length < 2)
        return MRF_LARGEST_R_HAT;
    double within = 0, sum_of_means = 0, squares_of_means = 0;
    for (int chain = 0; chain < chain_count; chain++) {
        double sum = 0, squares = 0;
        for (int i = 0; i < length; i++) {
            const double value = values[(size_t)i * (size_t)chain_count + (size_t)chain] - values[0];
            sum += value;
            squares += value * value;
        }
        const double mean = sum / length;
        within += (squares - sum * mean) / (length - 1) / chain_count;
        sum_of_means += mean;
        squares_of_means += mean * mean;
    }
    const double between = (squares_of_means - sum_of_means * sum_of_means / chain_count) / (chain_count - 1);
    if (between <= 0)
        return 1;
    return fmin(sqrt((length - 1.0) / length + between / within), MRF_LARGEST_R_HAT);
}

mrf_pixel_estimate mrf_estimate_pixel(const mrf_field *field, const mrf_chain *chains, int chain_count,
                                      size_t pixel) {
    if (isinf(field->precision[pixel]))
        return (mrf_pixel_estimate){0};
    const float count = chains[0].tallies[pixel].count, share = 1 / (float)chain_count;
    double mean = 0, square_of_chains = 0, square = 0;
    for (const mrf_chain *chain = chains; chain < chains + chain_count; chain++) {
        const mrf_tally *tally = &chain->tallies[pixel];
        const double own = count > 0 ? tally->sum / count : chain->state[pixel] - field->observed[pixel];
        mean += own;
        square_of_chains += own * own;
        square += count > 0 ? tally->squares / count : own * own;
    }
    mean /= chain_count;
    const double between = square_of_chains / chain_count - mean * mean,
                 variance = square / chain_count - mean * mean;
    return (mrf_pixel_estimate){(float)mean, variance > 0 ? (float)variance : 0,
                                chain_count > 1 ? (float)between * share / (1 - share) : 0};
}

static bool is_noisy(float precision) {
    return precision > 0 && precision < INFINITY;
}

double mrf_noisy_disagreement(const mrf_field *field, const mrf_chain *chains, int chain_count) {
    const size_t pixels = (size_t)field->width * (size_t)field->height;
    size_t noisy_pixels = 0;
    for (size_t pixel = 0; pixel < pixels; pixel++)
        noisy_pixels += is_noisy(field->precision[pixel]);
    /* Some thousands of pixels tell as much as all do. */
    const size_t stride = noisy_pixels / 16384 * 2 + 1;
    double error = 0, variance = 0;
    for (size_t pixel = 0, passed = 0; noisy_pixels > 0 && pixel < pixels; pixel++) {
        if (!is_noisy(field->precision[pixel]) || ++passed < stride)
            continue;
        passed = 0;
        const mrf_pixel_estimate estimate = mrf_estimate_pixel(field, chains, chain_count, pixel);
        error += estimate.error;
        variance += estimate.variance;
    }
    return variance > 0 ? error / variance / NOISY_SHARE : 0;
}

size_t mrf_gap_square_count(const mrf_field *field) {
    return (size_t)mrf_ceil_div(field->width, SQUARE) * (size_t)mrf_ceil_div(field->height, SQUARE);
}

static mrf_gap_square *square_of(const mrf_field *field, mrf_gap_square *squares, size_t pixel) {
    const size_t x = pixel % (size_t)field->width, y = pixel / (size_t)field->width;
    return &squares[y / SQUARE * (size_t)mrf_ceil_div(field->width, SQUARE) + x / SQUARE];
}

/* Most of the error lies in the few gaps that cross an edge, so the others can rest. */
double mrf_gap_disagreement(const mrf_field *field, const mrf_chain *chains, int chain_count,
                            mrf_gap_square *squares, float *wanted) {
    const size_t pixels = (size_t)field->width * (size_t)field->height;
    memset(squares, 0, mrf_gap_square_count(field) * sizeof *squares);
    double error = 0, variance = 0, count = 0;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        if (field->precision[pixel] > 0)
            continue;
        const mrf_pixel_estimate estimate = mrf_estimate_pixel(field, chains, chain_count, pixel);
        mrf_gap_square *square = square_of(field, squares, pixel);
        *square = (mrf_gap_square){square->error + estimate.error, square->variance + estimate.variance,
                                   square->count + 1};
        error += estimate.error;
        variance += estimate.variance;
        count++;
    }
    double worst = variance > 0 ? error / variance / GAP_SHARE : 0;
    const double resting_error = RESTING_SHARE * GAP_SHARE * variance / fmax(count, 1);
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        wanted[pixel] = field->precision[pixel];
        if (wanted[pixel] > 0)
            continue;
        const mrf_gap_square *square = square_of(field, squares, pixel);
        const double own = square->variance > 0 ? square->error / square->variance / SQUARE_SHARE : 0;
        worst = fmax(worst, own);
        if (own <= 1 && square->error <= resting_error * square->count)
            wanted[pixel] = INFINITY;
    }
    return worst;
}
