/* The state that the two halves of the measurement share. Each refines its half of the description while
 * the other is held.
 *
 * Both look for the flattest blocks, judged by coefficients other than those being measured. Choosing
 * blocks by the measured ones would pick those where the noise happens to be weak.
 *
 * The constants in these files were chosen for the cascade's PSNR on training pictures: clean, and with
 * white, simulated camera and simulated microscope noise. */
#ifndef MRF_NOISE_FIT_H
#define MRF_NOISE_FIT_H

#include "core/base/numbers.h"
#include "core/noise/blocks.h"

#define MRF_FIT_LEVELS 256
#define MRF_FINEST_BAND (MRF_NOISE_BANDS - 1)

static inline int mrf_fit_level(float brightness) {
    return (int)(mrf_clamp(brightness, 0, MRF_FIT_LEVELS - 1) + 0.5F);
}

/* A block, seen through the current description. */
typedef struct {
    float energies[3][MRF_BAND_ROOM]; /* on each opponent axis, of the block divided by its deviations */
    float textures[MRF_BAND_ROOM];    /* each band's part in its texture */
    float texture;                    /* all of those, and some of its neighbours' */
    bool is_saturated;                /* too near black or white to show the noise as it is elsewhere */
} mrf_block_view;

typedef struct {
    mrf_block_set set;
    mrf_block_view *views;
    double *work;           /* a number for each block */
    mrf_measurement result; /* but for the deviations, which are kept more finely: */
    float deviations[3][MRF_FIT_LEVELS];
    bool has_spectrum;
    bool counts_photons; /* so the noise cannot be uniform, however doubtful its curve is */
    /* How much more a band holds in fairly flat blocks than in the flattest: 1 for noise alone. */
    float rise[3][MRF_NOISE_BANDS];
    /* The geometric mean of `quietest` in fairly flat blocks, for rows or columns, whichever is less. */
    float evenness;
} mrf_noise_fit;

/* The share of a Gaussian's variance that is left after clipping, if its clipped mean is `mean`. */
float mrf_variance_kept(const mrf_noise *noise, float mean, float deviation);

/* Brings the views up to date with the description. */
void mrf_fit_view_blocks(mrf_noise_fit *fit);

/* Measures the spectrum, leaving the deviations as they are, so it need not have unit variance. */
void mrf_fit_spectrum(mrf_noise_fit *fit);

/* Makes the measured spectrum exactly level if texture can explain the rest, and says whether it did. */
bool mrf_fit_try_white(mrf_noise_fit *fit);

/* Takes what texture is left out of a measured spectrum that is not white. */
void mrf_fit_discount_texture(mrf_noise_fit *fit);

/* A factor for the deviations: under 1 in a grey picture with too many patches that are quieter than they
 * allow. */
float mrf_fit_ceiling(mrf_noise_fit *fit);

/* The mean logarithm of the rise of brightness in the middle bands: 0 for noise alone. */
float mrf_fit_middle_rise(const mrf_noise_fit *fit);

/* Measures the deviations against brightness, and decides `is_uniform` and the clipping. */
void mrf_fit_curves(mrf_noise_fit *fit, mrf_limits piles);

#endif
