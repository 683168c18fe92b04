/* The orthonormal opponent transform: brightness, red against blue, green against magenta.
 * It leaves white noise white and at the same level. */
#ifndef MRF_BASE_OPPONENT_H
#define MRF_BASE_OPPONENT_H

static const float mrf_opponent_axes[3][3] = {
    {0.57735027F, 0.57735027F, 0.57735027F},
    {0.70710678F, 0, -0.70710678F},
    {0.40824829F, -0.81649658F, 0.40824829F},
};

static inline float mrf_to_opponent(const float rgb[3], int axis) {
    const float *weights = mrf_opponent_axes[axis];
    return weights[0] * rgb[0] + weights[1] * rgb[1] + weights[2] * rgb[2];
}

static inline float mrf_from_opponent(const float opponent[3], int channel) {
    return mrf_opponent_axes[0][channel] * opponent[0] + mrf_opponent_axes[1][channel] * opponent[1] +
           mrf_opponent_axes[2][channel] * opponent[2];
}

#endif
