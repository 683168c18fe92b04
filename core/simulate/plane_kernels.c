#include "core/base/numbers.h"
#include "core/simd/dct.h"
#include "core/simd/exponential.h"
#include "core/simulate/plane.h"

#include <math.h>
#include <string.h>

enum { LONGEST_REACH = 15, MOST_TAPS = 2 * LONGEST_REACH + 1 };

/* Wellons's lowbias32. */
MRF_INLINE mrf_bit_vector scramble(mrf_bit_vector bits) {
    bits = (bits ^ bits >> 16) * 0x7feb352dU;
    bits = (bits ^ bits >> 15) * 0x846ca68bU;
    return bits ^ bits >> 16;
}

/* Box and Muller's method. The sine and cosine of a quarter of the angle are doubled twice. */
static void normals(mrf_random *random, int count, float *values) {
    const uint64_t key = mrf_random_bits(random);
    mrf_bit_vector index = {0};
    for (int lane = 0; lane < MRF_LANES; lane++)
        index[lane] = (uint32_t)key + (uint32_t)lane;
    for (int i = 0; i < count / 2; i += MRF_LANES, index += MRF_LANES) {
        const mrf_bit_vector first = scramble(scramble(index) + (uint32_t)(key >> 32)),
                             second = scramble(first + index);
        const mrf_vector uniform =
            (__builtin_convertvector((mrf_int_vector)(first >> 8), mrf_vector) + 0.5F) * 0x1p-24F;
        const mrf_vector radius = mrf_vector_sqrt(mrf_vector_max(-2 * mrf_vector_log(uniform), mrf_splat(0)));
        const mrf_vector angle =
            __builtin_convertvector((mrf_int_vector)second, mrf_vector) * (float)(M_PI_4 * 0x1p-31);
        const mrf_vector square = angle * angle;
        mrf_vector sine = angle * (1 + square * (-1.0F / 6 + square * (1.0F / 120))),
                   cosine = 1 + square * (-0.5F + square * (1.0F / 24 - square * (1.0F / 720)));
        for (int doubling = 0; doubling < 2; doubling++) {
            const mrf_vector doubled = 2 * sine * cosine;
            cosine = cosine * cosine - sine * sine;
            sine = doubled;
        }
        mrf_store(values + i, radius * sine);
        mrf_store(values + count / 2 + i, radius * cosine);
    }
}

static void power(const float *from, int count, float offset, float exponent, float *to) {
    for (int i = 0; i < count; i += MRF_LANES)
        mrf_store(to + i, mrf_vector_exp(exponent * mrf_vector_log(mrf_vector_max(mrf_load(from + i) + offset,
                                                                                  mrf_splat(1e-6F)))));
}

/* A weighted sum of rows. */
typedef struct {
    int count;
    const float *rows[MOST_TAPS];
    float weights[MOST_TAPS];
} blend;

static void blend_rows(const blend *taps, int width, float *to) {
    for (int x = 0; x < width; x += 2 * MRF_LANES) {
        mrf_vector first = {0}, second = {0};
        for (int i = 0; i < taps->count; i++) {
            first += taps->weights[i] * mrf_load(taps->rows[i] + x);
            second += taps->weights[i] * mrf_load(taps->rows[i] + x + MRF_LANES);
        }
        mrf_store(to + x, first);
        mrf_store(to + x + MRF_LANES, second);
    }
}

static void normalise(blend *taps) {
    float sum = 0;
    for (int i = 0; i < taps->count; i++)
        sum += taps->weights[i];
    for (int i = 0; i < taps->count; i++)
        taps->weights[i] /= sum;
}

static blend gaussian(float width) {
    const int reach = width < 0.2F ? 0 : mrf_min((int)(2.5F * width + 0.8F), LONGEST_REACH);
    blend taps = {.count = 2 * reach + 1};
    for (int i = -reach; i <= reach; i++)
        taps.weights[i + reach] = i ? expf(-0.5F * (float)(i * i) / (width * width)) : 1;
    normalise(&taps);
    return taps;
}

static void blur(const float *from, int side, float across, float down, float *spare, float *to) {
    float line[MRF_LARGEST_PLANE + MOST_TAPS];
    blend taps = gaussian(across);
    for (int i = 0; i < taps.count; i++)
        taps.rows[i] = line + i;
    for (size_t y = 0; y < (size_t)side; y++) {
        const int reach = taps.count / 2;
        memcpy(line + reach, from + y * side, side * sizeof(float));
        for (int i = 0; i < reach; i++) {
            line[reach - 1 - i] = line[reach + i];
            line[reach + side + i] = line[reach + side - 1 - i];
        }
        blend_rows(&taps, side, spare + y * side);
    }
    taps = gaussian(down);
    for (int y = 0; y < side; y++) {
        for (int i = 0; i < taps.count; i++)
            taps.rows[i] = spare + (size_t)mrf_mirror(y + i - taps.count / 2, side) * side;
        blend_rows(&taps, side, to + (size_t)y * side);
    }
}

static void transpose(const float *restrict from, size_t width, size_t height, float *restrict to) {
    for (size_t top = 0; top < height; top += 8)
        for (size_t x = 0; x < width; x++)
            for (size_t y = top; y < top + 8; y++)
                to[x * height + y] = from[y * width + x];
}

/* Keys's kernel, from the linear one on. */
static float cubic(float distance, float sharpness) {
    const float d = fabsf(distance);
    return sharpness == 0 ? fmaxf(1 - d, 0)
           : d < 1        ? ((2 - sharpness) * d + sharpness - 3) * d * d + 1
           : d < 2        ? -sharpness * (d - 1) * (d - 2) * (d - 2)
                          : 0;
}

static void resize_down(const float *from, int width, int height, float extent, float sharpness,
                        int to_height, float *to) {
    const float step = extent / (float)to_height, scale = fmaxf(step, 1);
    for (int y = 0; y < to_height; y++) {
        const float middle = ((float)y + 0.5F) * step - 0.5F;
        blend taps = {0};
        for (int row = (int)ceilf(middle - 2 * scale); (float)row < middle + 2 * scale; row++) {
            taps.rows[taps.count] = from + (size_t)mrf_mirror(row, height) * width;
            taps.weights[taps.count++] = cubic(((float)row - middle) / scale, sharpness);
        }
        normalise(&taps);
        blend_rows(&taps, width, to + (size_t)y * width);
    }
}

static void resize(const float *from, int side, float extent, float sharpness, float *spare, int to_side,
                   float *to) {
    float *turned = spare + (size_t)mrf_max(side, to_side) * mrf_max(side, to_side);
    resize_down(from, side, side, extent, sharpness, to_side, spare);
    transpose(spare, (size_t)side, (size_t)to_side, turned);
    resize_down(turned, to_side, side, extent, sharpness, to_side, spare);
    transpose(spare, (size_t)to_side, (size_t)to_side, to);
}

/* Transforms each column in runs of eight from `offset` on, around the plane's end. With `steps`, it rounds
 * the coefficients and transforms back. */
static void transform_down(float *plane, int side, int offset, bool is_inverse, const float steps[8][8]) {
    for (int top = offset; top < side; top += 8) {
        for (int x = 0; x < side; x += MRF_LANES) {
            mrf_vector before[8], after[8];
            for (int y = 0; y < 8; y++)
                before[y] = mrf_load(plane + (size_t)((top + y) % side) * side + x);
            if (is_inverse)
                mrf_dct_eight(before, 1, after, true);
            else
                mrf_dct_eight(before, 1, after, false);
            for (int v = 0; steps && v < 8; v++) {
                mrf_vector step = {0};
                for (int lane = 0; lane < MRF_LANES; lane++)
                    step[lane] = steps[v][(x + lane + 8 - offset) % 8];
                before[v] = step * ((after[v] / step + 0x1.8p23F) - 0x1.8p23F);
            }
            if (steps)
                mrf_dct_eight(before, 1, after, true);
            for (int y = 0; y < 8; y++)
                mrf_store(plane + (size_t)((top + y) % side) * side + x, after[y]);
        }
    }
}

static void quantise(float *plane, int side, int offset, const float steps[8][8], float *spare) {
    transform_down(plane, side, offset, false, NULL);
    transpose(plane, (size_t)side, (size_t)side, spare);
    transform_down(spare, side, offset, false, steps);
    transpose(spare, (size_t)side, (size_t)side, plane);
    transform_down(plane, side, offset, true, NULL);
}

const mrf_plane_kernels MRF_KERNELS(mrf_plane_kernels) = {normals, power, blur, resize, quantise};
