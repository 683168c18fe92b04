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

typedef struct {
    int channels; /* 1, or 3 for red, green and blue */
    /* The standard deviation before clipping: linear between the knots, and level beyond them. */
    float deviation[3][MRF_NOISE_KNOTS];
    /* For each opponent axis of n (the first alone in grey), the mean square of its orthonormal 8×8 DCT
     * coefficients in each band, over blocks at any position. All are 1 for white noise. */
    float spectrum[3][MRF_NOISE_BANDS];
    /* Where noisy values were cut off: −INFINITY and INFINITY if they were not. */
    float clip_low, clip_high;
} mrf_noise;

/* Unclipped white noise. */
mrf_noise mrf_noise_white(int channels, float sigma);

/* The band of the DCT coefficient (u, v), from 0 for the coarsest; −1 for the block's mean. */
int mrf_noise_band(int u, int v);

float mrf_noise_deviation(const mrf_noise *noise, int channel, float value);

/* The root mean square deviation in a square patch of interleaved samples, judged along its diagonal. */
float mrf_noise_deviation_in(const mrf_noise *noise, const float *patch, int side);

void mrf_noise_scale(mrf_noise *noise, float factor);

#endif
