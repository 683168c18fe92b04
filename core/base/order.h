/* Order statistics in linear time. */
#ifndef MRF_BASE_ORDER_H
#define MRF_BASE_ORDER_H

#include <stddef.h>

/* The value that would stand at `rank` if the values were sorted. It reorders them. None may be NaN. */
double mrf_order_statistic(double *values, size_t count, size_t rank);

#endif
