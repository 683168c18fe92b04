/* Seeded random numbers. Parallel work gives each task a stream of its own, so that no result depends on
 * which thread ran it. */
#ifndef MRF_BASE_RANDOM_H
#define MRF_BASE_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} mrf_random;

/* SplitMix64 (Steele, Lea and Flood). */
static inline uint64_t mrf_random_bits(mrf_random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* The generator numbered `stream` among those of `seed`. */
mrf_random mrf_random_stream(uint64_t seed, uint64_t stream);

/* Uniform on the integers 0 to bound − 1. */
int mrf_random_below(mrf_random *random, int bound);

/* Uniform between low and high. */
float mrf_random_uniform(mrf_random *random, float low, float high);

bool mrf_random_chance(mrf_random *random, float probability);

/* Uniform in the logarithm, between positive low and high. */
float mrf_random_log_uniform(mrf_random *random, float low, float high);

/* Unit Gaussian values. */
float mrf_random_normal(mrf_random *random);
void mrf_random_normals(mrf_random *random, size_t count, float *values);

#endif
