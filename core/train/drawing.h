/* Lettering, lines and flat colour, which photographs lack and documents, plots and screenshots are made
 * of. */
#ifndef MRF_TRAIN_DRAWING_H
#define MRF_TRAIN_DRAWING_H

#include "core/base/random.h"

/* Draws over a square patch of interleaved samples. */
void mrf_drawing_add(float *patch, int side, int channels, mrf_random *random);

#endif
