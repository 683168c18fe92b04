/* The merge of one rectangle of a frame. */
#ifndef MRF_FRAMES_TILE_H
#define MRF_FRAMES_TILE_H

#include "core/frames/merge.h"
#include "core/frames/motion.h"

#define MRF_TILE_STEP 32 /* tiles start at multiples of this, and look as far beyond their edges */

typedef struct {
    void (*merge)(const mrf_frames *frames, const mrf_motion *motions, mrf_rectangle tile, mrf_isa isa,
                  void *scratch, const mrf_merged *merged);
    size_t (*scratch_bytes)(int width, int height, int channels);
} mrf_tile_kernels;

MRF_DECLARE_KERNELS(mrf_tile_kernels)

#endif
