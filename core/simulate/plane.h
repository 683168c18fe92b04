/* The heavy steps of the simulator, on square planes whose side is a multiple of MRF_PLANE_STEP. */
#ifndef MRF_SIMULATE_PLANE_H
#define MRF_SIMULATE_PLANE_H

#include "core/base/random.h"
#include "core/simd/isa.h"

#define MRF_PLANE_STEP 32
#define MRF_LARGEST_PLANE 384

typedef struct {
    /* Unit Gaussian values. The count is a multiple of 32. */
    void (*normals)(mrf_random *random, int count, float *values);
    /* to = (from + offset)^exponent, where the sum is taken to be at least a millionth. */
    void (*power)(const float *from, int count, float offset, float exponent, float *to);
    /* A Gaussian blur of two widths, of up to 6 pixels. `to` may be `from`. */
    void (*blur)(const float *from, int side, float across, float down, float *spare, float *to);
    /* Cubic interpolation to `to_side`, of the top left `extent` pixels. A sharpness of 0.5 is Catmull and
     * Rom's, and of 0 is soft. It filters what it reduces. `spare` holds two planes of the larger side. */
    void (*resize)(const float *from, int side, float extent, float sharpness, float *spare, int to_side,
                   float *to);
    /* Rounds the 8×8 DCT coefficients to multiples of their steps, on a grid that starts at `offset`. The
     * side need only be a multiple of 16. */
    void (*quantise)(float *plane, int side, int offset, const float steps[8][8], float *spare);
} mrf_plane_kernels;

MRF_DECLARE_KERNELS(mrf_plane_kernels)

#endif
