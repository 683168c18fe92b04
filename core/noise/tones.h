/* Where a picture's values lie. The survey sees everything relative to this, so that its findings depend on
 * no sample type, offset or scale. */
#ifndef MRF_NOISE_TONES_H
#define MRF_NOISE_TONES_H

#include "core/base/raster.h"

#include <stdint.h>

#define MRF_TONE_KNOTS 8

typedef struct {
    float low, span;             /* from the 1st to the 99th percentile; the span is positive */
    float knots[MRF_TONE_KNOTS]; /* evenly spaced percentiles, as shares of the span above `low` */
    float pile_low, pile_high; /* the extreme values if samples pile up there, as clipped ones do; else ±∞ */
} mrf_tones;

/* Reads a few thousand samples. `missing` is NULL, or has a byte a pixel: non-zero where none may be used. */
mrf_tones mrf_tones_of(const mrf_source *source, const uint8_t *missing);

/* The tones of gain · value + offset, for a positive gain. */
mrf_tones mrf_tones_mapped(mrf_tones tones, float gain, float offset);

/* The same knots within another range. */
mrf_tones mrf_tones_within(mrf_tones tones, float low, float span);

/* From 0 to MRF_TONE_KNOTS − 1, for a share of the span: half by its rank, which tells dark tones apart in
 * a picture of high range, and half by its value. */
float mrf_tone_position(const mrf_tones *tones, float share);

#endif
