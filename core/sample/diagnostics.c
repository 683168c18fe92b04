#include "core/sample/diagnostics.h"

#include <math.h>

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

double mrf_disagreement(const mrf_field *field, const mrf_chain *chains, int chain_count) {
    const size_t pixels = (size_t)field->width * (size_t)field->height;
    size_t free_pixels = 0;
    for (size_t pixel = 0; pixel < pixels; pixel++)
        free_pixels += field->precision[pixel] < INFINITY;
    /* Some thousands of pixels tell as much as all do. */
    const size_t stride = free_pixels / 16384 * 2 + 1;
    double error = 0, variance = 0;
    for (size_t pixel = 0, passed = 0; pixel < pixels; pixel++) {
        if (isinf(field->precision[pixel]) || ++passed < stride)
            continue;
        passed = 0;
        const mrf_pixel_estimate estimate = mrf_estimate_pixel(field, chains, chain_count, pixel);
        error += field->precision[pixel] > 0 ? estimate.error : estimate.error / 3;
        variance += estimate.variance;
    }
    return variance > 0 ? error / variance : 0;
}
