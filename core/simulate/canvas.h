/* A picture while it is simulated: a scene and the noise on it, as square planes on the scale of 0 to 255. */
#ifndef MRF_SIMULATE_CANVAS_H
#define MRF_SIMULATE_CANVAS_H

#include "core/base/numbers.h"
#include "core/simulate/plane.h"

#include <math.h>

typedef struct {
    int side, count, channels;
    const mrf_plane_kernels *kernels;
    mrf_random *random;
    float *scene[3], *noise[3], *work[3];
    float *spare; /* two planes, which any step here may overwrite */
} mrf_canvas;

static inline void mrf_canvas_set_side(mrf_canvas *canvas, int side) {
    canvas->side = side;
    canvas->count = side * side;
}

static inline bool mrf_chance(const mrf_canvas *canvas, float probability) {
    return mrf_random_chance(canvas->random, probability);
}

static inline float mrf_uniform(const mrf_canvas *canvas, float low, float high) {
    return mrf_random_uniform(canvas->random, low, high);
}

/* Uniform in the logarithm. */
static inline float mrf_between(const mrf_canvas *canvas, float low, float high) {
    return mrf_random_log_uniform(canvas->random, low, high);
}

static inline void mrf_canvas_blur(const mrf_canvas *canvas, const float *from, float width, float *to) {
    canvas->kernels->blur(from, canvas->side, width, width, canvas->spare, to);
}

/* to = keep · to + weight · from + offset. */
void mrf_canvas_mix(const mrf_canvas *canvas, float *to, float keep, const float *from, float weight,
                    float offset);

static inline void mrf_canvas_scale(const mrf_canvas *canvas, float *plane, float gain, float offset) {
    mrf_canvas_mix(canvas, plane, gain, plane, 0, offset);
}

void mrf_canvas_fill(const mrf_canvas *canvas, float *plane, float value);
void mrf_canvas_multiply(const mrf_canvas *canvas, float *plane, const float *factors);
void mrf_canvas_clamp(const mrf_canvas *canvas, float *plane, float low, float high);
float mrf_canvas_root_mean_square(const mrf_canvas *canvas, const float *plane);

/* Gaussian noise that is blurred by `width`, and has this deviation afterwards. */
void mrf_canvas_noise(const mrf_canvas *canvas, float *plane, float width, float deviation);

/* A smooth random field of about unit deviation, with this many rises and falls across. */
void mrf_canvas_swell(const mrf_canvas *canvas, float *plane, float waves);

/* Between red, green and blue and JPEG's Y, Cb and Cr, the last two around 0. Grey stays as it is. */
void mrf_canvas_to_luma(const mrf_canvas *canvas, float *const planes[3]);
void mrf_canvas_from_luma(const mrf_canvas *canvas, float *const planes[3]);

#endif
