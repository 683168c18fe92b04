/* A neighbour, moved onto the frame that it serves. */
#ifndef MRF_FRAMES_WARP_H
#define MRF_FRAMES_WARP_H

#include "core/frames/merge.h"
#include "core/frames/motion.h"

/* Writes `count` patches of a row of them, from `first` on, as interleaved pixels whose rows are just as
 * long. `is_seen` says of each whether the neighbour shows it; the pixels of the others mean nothing. */
void mrf_warp_patches(const mrf_neighbour *neighbour, const mrf_motion *motion, int row, int first, int count,
                      mrf_isa isa, float *pixels, bool *is_seen);

#endif
