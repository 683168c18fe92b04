/* Noisy pictures without clean ones. A page of a noisy stack can learn from the mean of its aligned
 * neighbours, whose noise is independent of its own. */
#ifndef MRF_FRAMES_TARGET_H
#define MRF_FRAMES_TARGET_H

#include "core/frames/merge.h"

#define MRF_TARGET_NEIGHBOURS 8

/* The means of all pages together take no more than this. */
#define MRF_MOST_TARGET_BYTES ((size_t)256 << 20)

/* Its sources refer to it, so it must not move. */
typedef struct {
    mrf_merged mean;
    int cells_across;
    mrf_source pixels;  /* its `read` is NULL where too little of the page is found in its neighbours */
    mrf_source weights; /* 1 where they match, and 0 where none does */
} mrf_frame_target;

/* `frames` has the page and its neighbours. Release the target's mean afterwards, also on failure. */
bool mrf_frame_target_find(mrf_frames frames, const mrf_context *context, mrf_frame_target *target,
                           mrf_error *error);

#endif
