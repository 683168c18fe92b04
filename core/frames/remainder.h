/* The noise that a merge has left. The merge's weights give it exactly if the frames' noise is independent. A
 * survey of the merged picture also sees what they cannot: noise that several frames have in common. But it
 * may take fine texture for that, so it is believed only as far as the merge changed the frame by more or
 * less than independent noise would. */
#ifndef MRF_FRAMES_REMAINDER_H
#define MRF_FRAMES_REMAINDER_H

#include "core/frames/merge.h"

typedef struct {
    mrf_noise_map map; /* has the levels of the single frame, to which the shares refer */
    float mean_share;
    float high_share; /* few cells have more */
} mrf_remainder;

/* Raises the merge's shares wherever more noise is found. Release the remainder's map afterwards, also on
 * failure. */
bool mrf_remainder_find(const float *survey, const mrf_frames *frames, const mrf_merged *merged,
                        const mrf_context *context, mrf_remainder *remainder, mrf_error *error);

#endif
