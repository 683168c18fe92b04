/* Turns a picture with any described noise into planes that each have white noise of one level, and back.
 *
 * Each channel passes through a curve whose slope is inverse to the noise's deviation, which makes that the
 * same in all channels and at every brightness. The way back inverts the curve's expectation under the
 * clipped noise, and so leaves no bias. Colour then goes onto the opponent axes. */
#ifndef MRF_MAP_AXES_H
#define MRF_MAP_AXES_H

#include "core/noise/noise.h"

#define MRF_CURVE_PIECES 255

/* Linear between evenly spaced knots, and beyond the ends. */
typedef struct {
    float start, knots_per_unit;
    float values[MRF_CURVE_PIECES + 1];
} mrf_curve;

typedef struct {
    int count;
    float sigmas[3]; /* all 0, or all positive */
    bool has_curves;
    mrf_curve forward[3], backward[3];
    float low, high;
} mrf_axes;

void mrf_axes_for_noise(const mrf_noise *noise, int channels, mrf_axes *axes);

/* Between a run of interleaved pixels and a row of each plane. The first overwrites `pixels`. */
void mrf_axes_split(const mrf_axes *axes, float *pixels, int count, float *const rows[3]);
void mrf_axes_join(const mrf_axes *axes, float *const rows[3], int count, float *pixels);

#endif
