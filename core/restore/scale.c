#include "core/restore/scale.h"

#include "core/base/numbers.h"
#include "core/base/order.h"

#include <float.h>

#define MOST_SAMPLES 6144
#define FILLING_SHARE 0.26 /* of a nominal range: just more than 14 of 16 bits can span */
#define OVERSHOOT 0.6      /* of a nominal range: how far noise may carry a twentieth of the samples */

typedef struct {
    double values[MOST_SAMPLES];
    size_t count;
} sample_set;

mrf_scale mrf_scale_over(mrf_range range) {
    return (mrf_scale){range.low, 127.5 / (range.high / 2 - range.low / 2)};
}

mrf_scale mrf_nominal_scale(mrf_sample_type type) {
    return mrf_scale_over(mrf_nominal_range(type));
}

static void collect(const mrf_image *pages, int page_count, int first_channel, int channels,
                    const uint8_t *mask, sample_set *set) {
    const size_t room = (size_t)mrf_max(MOST_SAMPLES / channels, 1);
    const bool takes_all = page_count == 1 && mrf_pixel_count(pages) <= room;
    const size_t steps = takes_all ? mrf_pixel_count(pages) : room;
    set->count = 0;
    for (uint32_t step = 0; step < steps; step++) {
        const mrf_image *page = &pages[mrf_spread(step, 0x6A09E667, page_count)];
        const size_t pixel = takes_all ? step
                                       : mrf_spread(step, MRF_SPREAD_DOWN, page->height) * page->width +
                                             mrf_spread(step, MRF_SPREAD_ACROSS, page->width);
        if (mrf_is_hidden(page, mask, pixel))
            continue;
        for (int c = 0; c < channels && set->count < MOST_SAMPLES; c++) {
            const double value = mrf_sample_get(page, pixel * page->channels + first_channel + c);
            if (mrf_is_data(page, value))
                set->values[set->count++] = value;
        }
    }
}

static mrf_range extremes(const sample_set *set) {
    mrf_range range = {INFINITY, -INFINITY};
    for (size_t i = 0; i < set->count; i++) {
        range.low = set->values[i] < range.low ? set->values[i] : range.low;
        range.high = set->values[i] > range.high ? set->values[i] : range.high;
    }
    return range;
}

/* Takes out every copy of the lowest and the highest value, and returns those. */
static mrf_range peel(sample_set *set) {
    const mrf_range ends = extremes(set);
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        const double value = set->values[i];
        set->values[kept] = value;
        kept += value != ends.low && value != ends.high;
    }
    set->count = kept;
    return ends;
}

static mrf_range quantiles(sample_set *set, double tail) {
    const size_t rank = (size_t)(tail * (double)set->count);
    return (mrf_range){mrf_order_statistic(set->values, set->count, rank),
                       mrf_order_statistic(set->values, set->count, set->count - 1 - rank)};
}

static bool fills(mrf_range nominal, mrf_range bulk, mrf_range span) {
    const double size = nominal.high - nominal.low;
    return span.high - span.low >= FILLING_SHARE * size && bulk.low >= nominal.low - OVERSHOOT * size &&
           bulk.high <= nominal.high + OVERSHOOT * size;
}

/* A wide type may hold the numbers of a narrower one. */
static bool find_nominal_range(mrf_sample_type type, mrf_range bulk, mrf_range span, mrf_range *nominal) {
    const mrf_range candidates[] = {mrf_nominal_range(type), {0, UINT8_MAX}, {0, UINT16_MAX}};
    for (size_t i = 0; i < (mrf_is_float(type) ? MRF_COUNT(candidates) : 1); i++) {
        *nominal = candidates[i];
        if (fills(*nominal, bulk, span))
            return true;
    }
    return false;
}

/* Borders, saturation and codes for "no data" are the extreme values, so they do not count if the rest
 * has a range of its own. */
static void choose_scale(mrf_sample_type type, sample_set *inner, mrf_range whole, mrf_scale_choice *choice) {
    mrf_range span = inner->count ? quantiles(inner, 0.001) : whole, nominal;
    const mrf_range bulk = inner->count && span.low < span.high ? quantiles(inner, 0.05) : whole;
    span = span.low < span.high ? span : whole;
    choice->is_nominal = find_nominal_range(type, bulk, span, &nominal);
    if (choice->is_nominal)
        choice->scale = mrf_scale_over(nominal);
    else if (span.high - span.low > 256 / DBL_MAX)
        choice->scale = mrf_scale_over(span);
    else if (mrf_is_float(type) && fabs(span.low) > 1 && isfinite(span.low))
        choice->scale = (mrf_scale){span.low, 1};
    else
        choice->is_nominal = true;
}

mrf_scale_choice mrf_choose_scale(const mrf_image *pages, int page_count, int first_channel, int channels,
                                  const uint8_t *mask) {
    mrf_scale_choice choice = {mrf_nominal_scale(pages->type), true};
    if (mrf_sample_bytes(pages->type) == 1)
        return choice;
    sample_set set;
    collect(pages, page_count, first_channel, channels, mask, &set);
    const mrf_range whole = peel(&set);
    peel(&set);
    choose_scale(pages->type, &set, whole, &choice);
    return choice;
}

mrf_scale mrf_scale_of(const mrf_image *pages, int page_count, int first_channel, int channels) {
    return mrf_choose_scale(pages, page_count, first_channel, channels, NULL).scale;
}
