/* Sand or gravel in a grey picture is as fine as noise, and passes for it in blocks that look flat. But
 * texture only adds, and noise is everywhere: no more than a few patches can be much quieter than it. */
#include "core/base/order.h"
#include "core/noise/fit.h"

#include <math.h>

enum { FIRST_FINE_BAND = 3, FEWEST_PATCHES = 60 };

/* Of the patches of pure noise, a twentieth hold less than 0.84 of its energy, and 30% less than 1.13 times
 * that, or 1.2 with a trace of texture. */
#define QUIETEST_SHARE 0.05
#define QUIET_SHARE 0.3
#define LEAST_OF_NOISE 0.84F
#define CHANCE 0.3F /* over the root of the number of patches */
#define CLEAR_SHORTFALL 0.06F
#define TEXTURE_POWER 1.3F
#define SPREAD_OF_NOISE 1.2F
#define STEEPEST 3       /* smoothed or compressed noise is itself uneven */
#define FAR_FROM_BLACK 3 /* deviations; so is that of few photons */
#define FAR_FROM_WHITE 2
#define LEAST_TELLING_SHARE 0.75
#define LEAST_FACTOR 0.6F

/* The patch's fine energy, as a share of what the noise is said to have. NaN if it cannot tell. */
static float fine_energy(const mrf_noise_fit *fit, const mrf_block *patch) {
    const mrf_noise *noise = &fit->result.noise;
    float sum = 0, count = 0;
    for (const mrf_block *block = patch; block < patch + MRF_PATCH_BLOCKS; block++) {
        const float mean = block->mean[0], deviation = fit->deviations[0][mrf_fit_level(mean)];
        if (mean < FAR_FROM_BLACK * deviation || mean > noise->clip_high - FAR_FROM_WHITE * deviation)
            return NAN;
        for (int band = FIRST_FINE_BAND; band < MRF_NOISE_BANDS; band++) {
            sum += mrf_band_sizes[band] * block->products[0][band] /
                   (noise->spectrum[0][band] * deviation * deviation);
            count += mrf_band_sizes[band];
        }
    }
    return sum / count;
}

float mrf_fit_ceiling(mrf_noise_fit *fit) {
    const float *bands = fit->result.noise.spectrum[0];
    if (fit->set.channels > 1 || fit->set.is_folded || bands[2] > STEEPEST * bands[MRF_FINEST_BAND])
        return 1;
    size_t count = 0;
    for (size_t first = 0; first < fit->set.count; first += MRF_PATCH_BLOCKS) {
        fit->work[count] = fine_energy(fit, &fit->set.blocks[first]);
        count += !isnan(fit->work[count]);
    }
    /* The factor is for the whole curve, so the bright parts of a dark picture cannot decide it. */
    if (count < FEWEST_PATCHES ||
        (double)(count * MRF_PATCH_BLOCKS) < LEAST_TELLING_SHARE * (double)fit->set.count)
        return 1;
    const float quietest =
        (float)mrf_order_statistic(fit->work, count, (size_t)(QUIETEST_SHARE * (double)count));
    const float least = LEAST_OF_NOISE - CHANCE / sqrtf((float)count);
    if (quietest >= least)
        return 1;
    /* Where patches differ more than those of noise, even the quietest hold texture. */
    const float quiet = (float)mrf_order_statistic(fit->work, count, (size_t)(QUIET_SHARE * (double)count));
    const float certainty = fminf((least - quietest) / CLEAR_SHORTFALL, 1);
    const float texture = powf(fmaxf(quiet / (SPREAD_OF_NOISE * quietest), 1), TEXTURE_POWER * certainty);
    return fmaxf(sqrtf(quietest / (least * texture)), LEAST_FACTOR);
}
