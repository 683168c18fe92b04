/* A description of zero-mean noise, on the models' scale of 0 to 255.
 *
 * The noise in channel c of a pixel whose true value is v is deviation_c(v) · n_c, where the field n has
 * unit variance in each channel and the same spectrum everywhere. The sum may then have been clipped. */
#ifndef MRF_NOISE_NOISE_H
#define MRF_NOISE_NOISE_H

#include <stdbool.h>

#define MRF_NOISE_KNOTS 17 /* evenly spaced from 0 to 255 */
#define MRF_NOISE_BANDS 6
#define MRF_NOISE_BLOCK 8

/* The coefficients in each band. */
static const float mrf_band_sizes[MRF_NOISE_BANDS] = {3, 5, 10, 14, 19, 12};

typedef struct {
    int channels; /* 1, or 3 for red, green and blue */
    /* The standard deviation before clipping: linear between the knots, and level beyond them. */
    float deviation[3][MRF_NOISE_KNOTS];
    /* For each opponent axis of n (the first alone in grey), the mean square of its orthonormal 8×8 DCT
     * coefficients in each band, over blocks at any position. All are 1 for white noise. */
    float spectrum[3][MRF_NOISE_BANDS];
    /* Where noisy values were cut off: −INFINITY and INFINITY if they were not. */
    float clip_low, clip_high;
    /* The share of `deviation` that is really there. More may be asked to go, but only this was clipped. */
    float real_share;
} mrf_noise;

/* Unclipped white noise. */
mrf_noise mrf_noise_white(int channels, float sigma);

/* The band of the DCT coefficient (u, v), from 0 for the coarsest; −1 for the block's mean. */
static inline int mrf_noise_band(int u, int v) {
    const int square = u * u + v * v;
    return (square >= 1) + (square >= 4) + (square >= 9) + (square >= 18) + (square >= 36) + (square >= 58) -
           1;
}

float mrf_noise_deviation(const mrf_noise *noise, int channel, float value);

/* The mean of a spectrum over all axes and all coefficients but the block's mean. */
float mrf_spectrum_power(const float spectrum[3][MRF_NOISE_BANDS], int channels);

void mrf_noise_scale(mrf_noise *noise, float factor);

#endif
