/* Small arithmetic that every part needs. */
#ifndef MRF_BASE_NUMBERS_H
#define MRF_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define MRF_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline int mrf_min(int a, int b) {
    return a < b ? a : b;
}

static inline int mrf_max(int a, int b) {
    return a > b ? a : b;
}

/* NaN gives `low`. */
static inline float mrf_clamp(float value, float low, float high) {
    return value > low ? (value < high ? value : high) : low;
}

static inline int mrf_ceil_div(int value, int divisor) {
    return (value + divisor - 1) / divisor;
}

static inline int mrf_round_up(int value, int multiple) {
    return mrf_ceil_div(value, multiple) * multiple;
}

/* Irrational fractions of 2³², whose multiples cover a plane evenly (Roberts's R₂ sequence). */
#define MRF_SPREAD_ACROSS 0xC13FA9A9U
#define MRF_SPREAD_DOWN 0x91E10DA5U

/* The step'th of an even spread over [0, size). `stride` is an irrational fraction of 2³². */
static inline size_t mrf_spread(uint32_t step, uint32_t stride, int size) {
    return ((uint64_t)(uint32_t)(step * stride) * (uint32_t)size) >> 32;
}

/* Folds any position into [0, size) by reflection about the first and last sample. */
static inline int mrf_mirror(int position, int size) {
    if (position >= 0 && position < size)
        return position;
    if (size == 1)
        return 0;
    const int period = 2 * size - 2;
    const int phase = (position % period + period) % period;
    return phase < size ? phase : period - phase;
}

#endif
