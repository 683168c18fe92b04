/* The orthonormal DCT of eight vectors, lane by lane. */
#ifndef MRF_SIMD_DCT_H
#define MRF_SIMD_DCT_H

#include "core/simd/vector.h"

/* The weight of sample x in coefficient u. */
MRF_INLINE float mrf_dct_weight(int u, int x) {
    static const float cosines[9] = {
        0.5F, 0.49039264F, 0.46193977F, 0.41573481F, 0.35355339F, 0.27778512F, 0.19134172F, 0.09754516F, 0};
    const int turn = u * (2 * x + 1) % 32, angle = turn > 16 ? 32 - turn : turn;
    return u == 0 ? cosines[4] : angle > 8 ? -cosines[16 - angle] : cosines[angle];
}

/* Reads vectors that lie `step` apart. Even coefficients see the sums of mirrored samples, and odd ones
 * their differences. */
MRF_INLINE void mrf_dct_eight(const mrf_vector *from, size_t step, mrf_vector to[8], const bool is_inverse) {
    mrf_vector halves[2][4] = {{{0}}};
    MRF_UNROLL
    for (int x = 0; x < 4; x++) {
        if (is_inverse) {
            MRF_UNROLL
            for (int u = 0; u < 8; u++)
                halves[u % 2][x] += mrf_dct_weight(u, x) * from[u * step];
            to[x] = halves[0][x] + halves[1][x];
            to[7 - x] = halves[0][x] - halves[1][x];
        } else {
            halves[0][x] = from[x * step] + from[(7 - x) * step];
            halves[1][x] = from[x * step] - from[(7 - x) * step];
        }
    }
    if (is_inverse)
        return;
    MRF_UNROLL
    for (int u = 0; u < 8; u++) {
        const mrf_vector *half = halves[u % 2];
        to[u] = mrf_dct_weight(u, 0) * half[0] + mrf_dct_weight(u, 1) * half[1] +
                mrf_dct_weight(u, 2) * half[2] + mrf_dct_weight(u, 3) * half[3];
    }
}

#endif
