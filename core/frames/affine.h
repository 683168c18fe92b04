/* The motion of a whole frame, as a camera or a stage makes it. */
#ifndef MRF_FRAMES_AFFINE_H
#define MRF_FRAMES_AFFINE_H

#include "core/frames/patch.h"

/* What one patch says of its motion: a shift, and that shift's precision matrix. */
typedef struct {
    mrf_shift shift;
    float xx, xy, yy;
} mrf_evidence;

/* The shift at the centre, and its change from there to the right and to the lower edge. */
typedef struct {
    mrf_shift terms[3];
} mrf_affine;

/* From −1 to 1. */
static inline float mrf_affine_place(int index, int count) {
    return (float)(2 * index + 1 - count) / (float)count;
}

static inline mrf_shift mrf_affine_at(const mrf_affine *motion, float across, float down) {
    const mrf_shift *terms = motion->terms;
    return (mrf_shift){terms[0].x + across * terms[1].x + down * terms[2].x,
                       terms[0].y + across * terms[1].y + down * terms[2].y};
}

/* Improves `motion` so that it suits most of a grid of patches. Returns how surely it differs from
 * standing still, as a χ². */
double mrf_affine_fit(const mrf_evidence *patches, int across, int down, mrf_affine *motion);

#endif
