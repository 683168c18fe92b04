#include "core/noise/tones.h"

#include "core/base/numbers.h"
#include "core/base/order.h"

#include <math.h>
#include <stdbool.h>

enum { RUNS = 640, RUN = 8, SMALLEST_PILE = 4 };
#define TAIL 0.01
#define NARROWEST_SPAN 1e-3F

/* The lowest value seen and the next, and how often each. */
typedef struct {
    float values[2];
    int counts[2];
} extreme;

static void note(extreme *seen, float value) {
    if (value > seen->values[1])
        return;
    if (value < seen->values[0])
        *seen = (extreme){{value, seen->values[0]}, {0, seen->counts[0]}};
    else if (value > seen->values[0] && value < seen->values[1])
        *seen = (extreme){{seen->values[0], value}, {seen->counts[0], 0}};
    seen->counts[value > seen->values[0]]++;
}

static float pile_of(const extreme *seen, int smallest) {
    const bool is_pile = seen->counts[1] && seen->counts[0] >= smallest && seen->counts[0] > seen->counts[1];
    return is_pile ? seen->values[0] : -INFINITY;
}

mrf_tones mrf_tones_of(const mrf_source *source, const uint8_t *missing) {
    extreme lowest = {.values = {INFINITY, INFINITY}}, highest = lowest;
    const int run = mrf_min(RUN, source->width), channels = source->channels;
    double values[2 * RUNS];
    size_t count = 0;
    for (uint32_t step = 0; step < RUNS; step++) {
        const int x = (int)mrf_spread(step, MRF_SPREAD_ACROSS, source->width - run + 1);
        const int y = (int)mrf_spread(step, MRF_SPREAD_DOWN, source->height);
        float pixels[3 * RUN];
        source->read(source, x, y, run, pixels);
        for (int i = 0; i < run; i++) {
            if (missing && missing[(size_t)y * source->width + x + i])
                continue;
            for (int c = 0; c < channels; c++) {
                note(&lowest, pixels[i * channels + c]);
                note(&highest, -pixels[i * channels + c]);
            }
            if (i == 0 || i == run - 1)
                values[count++] = pixels[i * channels + (int)step % channels];
        }
    }
    /* A small picture's samples are read several times over. */
    const int smallest = (int)(SMALLEST_PILE * (1 + 1.5 * RUNS * run / source->width / source->height));
    mrf_tones tones = {0, 1, .pile_low = pile_of(&lowest, smallest),
                       .pile_high = -pile_of(&highest, smallest)};
    for (int knot = 0; count && knot < MRF_TONE_KNOTS; knot++) {
        const double share = TAIL + (1 - 2 * TAIL) * knot / (MRF_TONE_KNOTS - 1);
        tones.knots[knot] = (float)mrf_order_statistic(values, count, (size_t)(share * (double)count));
    }
    /* A picture that is nearly all one value spans its extremes, and a constant one the models' scale. */
    const float bulk = tones.knots[MRF_TONE_KNOTS - 1] - tones.knots[0],
                whole = -highest.values[0] - lowest.values[0];
    return bulk > NARROWEST_SPAN    ? mrf_tones_within(tones, tones.knots[0], bulk)
           : whole > NARROWEST_SPAN ? mrf_tones_within(tones, lowest.values[0], whole)
                                    : mrf_tones_within(tones, tones.knots[0], 255);
}

mrf_tones mrf_tones_mapped(mrf_tones tones, float gain, float offset) {
    tones.low = gain * tones.low + offset;
    tones.span *= gain;
    tones.pile_low = gain * tones.pile_low + offset;
    tones.pile_high = gain * tones.pile_high + offset;
    return tones;
}

mrf_tones mrf_tones_within(mrf_tones tones, float low, float span) {
    for (int knot = 0; knot < MRF_TONE_KNOTS; knot++)
        tones.knots[knot] = (tones.low + tones.span * tones.knots[knot] - low) / span;
    tones.low = low;
    tones.span = span;
    return tones;
}

float mrf_tone_position(const mrf_tones *tones, float share) {
    float rank = 0;
    for (int knot = 1; knot < MRF_TONE_KNOTS; knot++) {
        const float middle = (tones->knots[knot] + tones->knots[knot - 1]) / 2;
        rank +=
            mrf_clamp(0.5F + (share - middle) / (tones->knots[knot] - tones->knots[knot - 1] + 1e-4F), 0, 1);
    }
    return (rank + mrf_clamp(share, 0, 1) * (MRF_TONE_KNOTS - 1)) / 2;
}
