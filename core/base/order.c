#include "core/base/order.h"

#include "core/base/random.h"

#include <stdbool.h>

/* Moves the values below `limit`, or up to it, to the front, without a branch to mispredict, and counts them.
 */
static size_t partition(double *values, size_t count, double limit, bool takes_equal) {
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = values[i];
        values[i] = values[below];
        values[below] = value;
        below += (value < limit) | (takes_equal & (value == limit));
    }
    return below;
}

double mrf_order_statistic(double *values, size_t count, size_t rank) {
    for (mrf_random random = {count};;) {
        const double pivot = values[mrf_random_bits(&random) % count];
        size_t passed = partition(values, count, pivot, false);
        if (rank < passed) {
            count = passed;
            continue;
        }
        if (passed == 0)
            passed = partition(values, count, pivot, true);
        if (rank < passed || passed == 0)
            return pivot;
        values += passed;
        count -= passed;
        rank -= passed;
    }
}
