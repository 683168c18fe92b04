#include "core/frames/exposure.h"

#include "core/base/numbers.h"
#include "core/base/order.h"

#include <math.h>

enum { MOST_PAIRS = 1024, ROUNDS = 4 };

#define LARGEST_GAIN 2.5F
#define TOLERANCE 6 /* in median residuals */

typedef struct {
    double gain, offset;
} line;

/* The gain is the ratio of the spreads, since both sides are as noisy. It stays near 1 where they spread
 * little more than the residuals. */
static line improve(const float (*pairs)[2], size_t count, line fit) {
    double sizes[MOST_PAIRS], total = 0, sums[2] = {0}, squares[2] = {0};
    for (size_t i = 0; i < count; i++)
        sizes[i] = fabs(pairs[i][0] - fit.gain * pairs[i][1] - fit.offset);
    const double reach = TOLERANCE * mrf_order_statistic(sizes, count, count / 2) + 1e-6;
    for (size_t i = 0; i < count; i++) {
        const double misfit = (pairs[i][0] - fit.gain * pairs[i][1] - fit.offset) / reach;
        const double weight = misfit * misfit < 1 ? (1 - misfit * misfit) * (1 - misfit * misfit) : 0;
        total += weight;
        for (int side = 0; side < 2; side++) {
            sums[side] += weight * pairs[i][side];
            squares[side] += weight * pairs[i][side] * pairs[i][side];
        }
    }
    for (int side = 0; side < 2; side++)
        squares[side] += reach * reach * (8 + total / 16) - sums[side] * sums[side] / total;
    fit.gain = mrf_clamp((float)sqrt(squares[0] / squares[1]), 1 / LARGEST_GAIN, LARGEST_GAIN);
    return (line){fit.gain, (sums[0] - fit.gain * sums[1]) / total};
}

void mrf_exposure_fit(const float (*pairs)[2], size_t count, float *gain, float *offset) {
    float picked[MOST_PAIRS][2];
    size_t used = 0;
    for (size_t i = 0; i < count; i += (count / MOST_PAIRS + 1) | 1) {
        picked[used][0] = pairs[i][0];
        picked[used][1] = pairs[i][1];
        used += !isnan(pairs[i][0]);
    }
    line fit = {1, 0};
    for (int round = 0; used && round < ROUNDS; round++)
        fit = improve(picked, used, fit);
    *gain = (float)fit.gain;
    *offset = (float)fit.offset;
}
