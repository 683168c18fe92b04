/* Where each part of one frame is found in another, and how the exposure differs. */
#ifndef MRF_FRAMES_MOTION_H
#define MRF_FRAMES_MOTION_H

#include "core/frames/patch.h"

#define MRF_PYRAMID_LEVELS 10

/* A frame's brightness at half its size, a quarter, and so on while a patch can move in it. */
typedef struct {
    int count;
    mrf_grid levels[MRF_PYRAMID_LEVELS];
} mrf_frame_pyramid;

typedef struct {
    int across, down;
    mrf_shift *shifts;  /* for each patch of the frame, in pixels */
    float gain, offset; /* take the other frame's values to this one's */
} mrf_motion;

mrf_frame_pyramid mrf_frame_pyramid_take(mrf_arena *arena, int width, int height);

/* `room` holds mrf_grid_room floats. */
void mrf_frame_pyramid_fill(const mrf_source *frame, mrf_isa isa, const mrf_frame_pyramid *pyramid,
                            float *room);

mrf_motion mrf_motion_take(mrf_arena *arena, int width, int height);

/* Runs on the calling thread. Between frames that stand still, every shift is exactly zero. */
void mrf_motion_find(const mrf_frame_pyramid *reference, const mrf_source *other, mrf_isa isa, void *scratch,
                     mrf_motion *motion) __attribute__((nonnull));
size_t mrf_motion_scratch_bytes(int width, int height);

#endif
