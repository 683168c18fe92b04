/* Single samples of any type, for the paths that need not be fast. */
#ifndef MRF_RESTORE_SAMPLES_H
#define MRF_RESTORE_SAMPLES_H

#include "core/base/image.h"

#include <math.h>
#include <stdint.h>

static inline bool mrf_is_float(mrf_sample_type type) {
    return type == MRF_F32 || type == MRF_F64;
}

/* The number of channels that are not alpha. */
static inline int mrf_colours(const mrf_image *image) {
    return image->channels - image->has_alpha;
}

static inline size_t mrf_pixel_count(const mrf_image *image) {
    return (size_t)image->width * (size_t)image->height;
}

typedef struct {
    double low, high;
} mrf_range;

/* All that an integer type holds; 0 to 1 for floats. */
static inline mrf_range mrf_nominal_range(mrf_sample_type type) {
    static const mrf_range ranges[] = {[MRF_U8] = {0, UINT8_MAX},   [MRF_I8] = {INT8_MIN, INT8_MAX},
                                       [MRF_U16] = {0, UINT16_MAX}, [MRF_I16] = {INT16_MIN, INT16_MAX},
                                       [MRF_U32] = {0, UINT32_MAX}, [MRF_I32] = {INT32_MIN, INT32_MAX},
                                       [MRF_F32] = {0, 1},          [MRF_F64] = {0, 1}};
    return ranges[type];
}

static inline double mrf_sample_get(const mrf_image *image, size_t index) {
    switch (image->type) {
    case MRF_U8:
        return ((const uint8_t *)image->samples)[index];
    case MRF_I8:
        return ((const int8_t *)image->samples)[index];
    case MRF_U16:
        return ((const uint16_t *)image->samples)[index];
    case MRF_I16:
        return ((const int16_t *)image->samples)[index];
    case MRF_U32:
        return ((const uint32_t *)image->samples)[index];
    case MRF_I32:
        return ((const int32_t *)image->samples)[index];
    case MRF_F32:
        return ((const float *)image->samples)[index];
    default:
        return ((const double *)image->samples)[index];
    }
}

/* Integers are rounded and clipped, and NaN becomes their lowest value. */
static inline void mrf_sample_set(const mrf_image *image, size_t index, double value) {
    if (image->type == MRF_F32) {
        ((float *)image->samples)[index] = (float)value;
        return;
    }
    if (image->type == MRF_F64) {
        ((double *)image->samples)[index] = value;
        return;
    }
    const mrf_range range = mrf_nominal_range(image->type);
    const double clipped = value > range.low ? (value < range.high ? value : range.high) : range.low;
    const int64_t whole = (int64_t)(clipped - range.low + 0.5) + (int64_t)range.low;
    if (image->type == MRF_U8 || image->type == MRF_I8)
        ((uint8_t *)image->samples)[index] = (uint8_t)whole;
    else if (image->type == MRF_U16 || image->type == MRF_I16)
        ((uint16_t *)image->samples)[index] = (uint16_t)whole;
    else
        ((uint32_t *)image->samples)[index] = (uint32_t)whole;
}

static inline bool mrf_is_data(const mrf_image *image, double sample) {
    return isfinite(sample) && !(image->has_nodata && sample == image->nodata);
}

/* Whether a pixel's colour is hidden: it is wholly transparent, or `mask`, which may be NULL, marks it. */
static inline bool mrf_is_hidden(const mrf_image *image, const uint8_t *mask, size_t pixel) {
    return (mask && mask[pixel]) ||
           (image->has_alpha && mrf_sample_get(image, (pixel + 1) * image->channels - 1) == 0);
}

#endif
