/* Simulates what people upload: a scene, the noise of some sensor, and all that is done to a picture later.
 */
#ifndef MRF_SIMULATE_UPLOAD_H
#define MRF_SIMULATE_UPLOAD_H

#include "core/base/numbers.h"
#include "core/noise/tones.h"
#include "core/simulate/plane.h"

/* A square picture, as interleaved floats. */
typedef struct {
    int side, channels;
    const float *observed;
    const float *sound; /* the same without hot pixels, salt and pepper */
    const float *clean;
    const float *noise;   /* sound less clean, and what clipping cut off; NULL if the noise is real */
    const float *weights; /* NULL, or for each pixel how much an error counts there */
    mrf_tones tones;
    float least_level; /* under which noise is lost in the rounding of the samples */
    bool is_clipped_low, is_mosaic;
    int left, top; /* of the patch that the stages learn from, in whole blocks of 16 pixels */
} mrf_upload;

typedef enum {
    MRF_UPLOAD_WHITE,      /* the photograph as it is, with white noise */
    MRF_UPLOAD_SENSOR,     /* a camera or a photon detector */
    MRF_UPLOAD_OVERSTATED, /* a soft scene, and noise that is weaker than `sigma` */
    MRF_UPLOAD_ANY,
} mrf_upload_kind;

typedef struct {
    mrf_upload_kind kind;
    int side; /* a multiple of MRF_PLANE_STEP, up to 256 */
    bool is_drawn_over;
    float sigma; /* these two are for white noise */
    bool is_clipped;
} mrf_upload_order;

/* The side of the picture that a survey sees around a patch. */
static inline int mrf_upload_side(int patch) {
    return mrf_max(mrf_round_up(patch, MRF_PLANE_STEP), 192);
}

size_t mrf_upload_bytes(int side, int channels);

/* The upload points into `memory`, which holds mrf_upload_bytes. Its patch is not yet placed. */
mrf_upload mrf_upload_simulate(mrf_upload_order order, const mrf_source *photograph, mrf_isa isa,
                               mrf_random *random, void *memory);

#endif
