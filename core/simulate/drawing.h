/* Lettering, lines and flat colour, which photographs lack and documents, plots and screenshots are made
 * of. */
#ifndef MRF_SIMULATE_DRAWING_H
#define MRF_SIMULATE_DRAWING_H

#include "core/base/random.h"

/* Draws over square planes. With `covers`, nothing shows of what was there. */
void mrf_drawing_add(float *const planes[3], int side, int channels, bool covers, mrf_random *random);

#endif
