/* The equations of core/cascade/cascade.h in double precision, on whole pictures, one value at a time. */
#ifndef TESTS_UNIT_PLAIN_CASCADE_H
#define TESTS_UNIT_PLAIN_CASCADE_H

#include "core/cascade/cascade.h"

/* Interleaved, and with the bias of clipping undone but the values not limited. Released by free(). */
double *plain_cascade_solve(const mrf_cascade *cascade, const float *noisy, int width, int height,
                            const mrf_noise *noise, mrf_found_noise found, bool is_bounded);

#endif
