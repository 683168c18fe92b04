#include "core/base/random.h"

#include <math.h>

mrf_random mrf_random_stream(uint64_t seed, uint64_t stream) {
    mrf_random random = {seed};
    random.state = mrf_random_bits(&random) ^ stream;
    random.state = mrf_random_bits(&random);
    return random;
}

int mrf_random_below(mrf_random *random, int bound) {
    return (int)(((mrf_random_bits(random) >> 32) * (uint64_t)bound) >> 32);
}

float mrf_random_uniform(mrf_random *random, float low, float high) {
    return low + (high - low) * (float)(mrf_random_bits(random) >> 40) * 0x1p-24F;
}

bool mrf_random_chance(mrf_random *random, float probability) {
    return mrf_random_uniform(random, 0, 1) < probability;
}

float mrf_random_log_uniform(mrf_random *random, float low, float high) {
    return low * powf(high / low, mrf_random_uniform(random, 0, 1));
}

float mrf_random_normal(mrf_random *random) {
    float value = 0;
    mrf_random_normals(random, 1, &value);
    return value;
}

/* Marsaglia's polar method: a point in the unit disc gives two values. */
void mrf_random_normals(mrf_random *random, size_t count, float *values) {
    for (size_t i = 0; i < count;) {
        const uint64_t bits = mrf_random_bits(random);
        const float x = (float)(int32_t)bits * 0x1p-31F, y = (float)(int32_t)(bits >> 32) * 0x1p-31F;
        const float square = x * x + y * y;
        if (square >= 1 || square == 0)
            continue;
        const float scale = sqrtf(-2 * logf(square) / square);
        values[i++] = x * scale;
        if (i < count)
            values[i++] = y * scale;
    }
}
