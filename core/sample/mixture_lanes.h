/* Mixtures and random numbers, a lane at a time. Only *_kernels.c files include this. */
#ifndef MRF_SAMPLE_MIXTURE_LANES_H
#define MRF_SAMPLE_MIXTURE_LANES_H

#include "core/sample/mixture.h"
#include "core/simd/exponential.h"

#include <math.h>

/* Weights are drawn for this many cliques side by side, which hides the latency of each. */
enum { GROUP = MRF_CLIQUE_GROUP };

/* SplitMix on 32 bits, with Wellons's lowbias32 as the mix. Each lane has its own odd increment. */
typedef struct {
    mrf_bit_vector state, increment;
} lane_random;

MRF_INLINE void seed_lane(lane_random *random, int lane, uint64_t seed) {
    random->state[lane] = (uint32_t)seed;
    random->increment[lane] = (uint32_t)(seed >> 32) | 1;
}

/* Uniform, strictly between 0 and 1. */
MRF_INLINE mrf_vector lane_uniform(lane_random *random) {
    mrf_bit_vector bits = random->state += random->increment;
    bits = (bits ^ (bits >> 16)) * 0x7feb352dU;
    bits = (bits ^ (bits >> 15)) * 0x846ca68bU;
    return __builtin_convertvector((mrf_int_vector)(bits >> 9), mrf_vector) * 0x1p-23F + 0x1p-24F;
}

/* Box and Muller's √(−2 log u) · sin θ, with θ within a quarter turn of 0. */
MRF_INLINE mrf_vector lane_normal(lane_random *random) {
    const mrf_vector radius = mrf_vector_sqrt(-2 * mrf_vector_log(lane_uniform(random)));
    const mrf_vector angle = (float)M_PI * (lane_uniform(random) - 0.5F), square = angle * angle;
    return radius * angle * (1 + square * (-0.16665681F + square * (0.00831238F + square * -0.00018492F)));
}

/* Passes over the numbers that lane_normal would take, and is 0. */
MRF_INLINE mrf_vector skip_normal(lane_random *random) {
    random->state += 2 * random->increment;
    return mrf_splat(0);
}

/* Term j, within 0.2%. This is the sampler's inner loop, so in place of mrf_vector_exp the mixture holds its
 * exponents as the bits of a float, and a parabola bends the fraction. What would underflow is 0. */
MRF_INLINE mrf_vector mixture_term(const mrf_mixture *mixture, int j, mrf_vector square) {
    const mrf_vector exponent =
        mrf_vector_max(mixture->log_heights[j] - mixture->decays[j] * square, mrf_splat(0));
    const mrf_int_vector bits = __builtin_convertvector(exponent, mrf_int_vector);
    const mrf_vector fraction = (mrf_vector)((bits & 0x007fffff) | 0x3f800000);
    return (mrf_vector)(bits & 0x7f800000) *
           (0.68126465F + fraction * (-0.01671918F + fraction * 0.33717982F));
}

/* Passes over the numbers that draw_group would take, so that a lane's draws do not depend on its neighbours.
 */
MRF_INLINE void skip_group(lane_random *random) {
    random->state += GROUP * random->increment;
}

/* Draws a weight given each response. The energies are ρ(r) plus a constant, within 0.03. */
MRF_INLINE void draw_group(const mrf_mixture *mixture, const mrf_vector responses[GROUP], lane_random *random,
                           mrf_vector weights[GROUP], mrf_vector energies[GROUP]) {
    mrf_vector squares[GROUP], totals[GROUP], below[MRF_MAX_SCALES][GROUP], marks[GROUP];
    MRF_UNROLL
    for (int i = 0; i < GROUP; i++) {
        squares[i] = responses[i] * responses[i];
        totals[i] = mrf_splat(1);
    }
    for (int j = 1; j < mixture->count; j++) {
        MRF_UNROLL
        for (int i = 0; i < GROUP; i++) {
            below[j][i] = totals[i];
            totals[i] += mixture_term(mixture, j, squares[i]);
        }
    }
    MRF_UNROLL
    for (int i = 0; i < GROUP; i++) {
        const mrf_vector octaves =
            __builtin_convertvector((mrf_int_vector)totals[i] - 0x3f800000, mrf_vector) * 0x1p-23F;
        energies[i] = 0.5F * mixture->precisions[0] * squares[i] - MRF_LN2 * octaves;
        marks[i] = totals[i] * lane_uniform(random);
        weights[i] = mrf_splat(mixture->precisions[0]);
    }
    /* Precisions rise, so the largest among the terms that begin below the mark is that of the last. */
    for (int j = 1; j < mixture->count; j++) {
        const mrf_int_vector precision = (mrf_int_vector)mrf_splat(mixture->precisions[j]);
        MRF_UNROLL
        for (int i = 0; i < GROUP; i++) {
            const mrf_int_vector sign = (mrf_int_vector)(marks[i] - below[j][i]) & INT32_MIN;
            weights[i] = mrf_vector_max(weights[i], (mrf_vector)(precision | sign));
        }
    }
}

#endif
