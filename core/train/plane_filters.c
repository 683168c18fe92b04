#include "core/train/plane_filters.h"

#include "core/base/numbers.h"

#include <math.h>
#include <string.h>

enum { BLOCK = MRF_NOISE_BLOCK, LONGEST_REACH = 7 };

mrf_plane_filters mrf_plane_filters_for(int side, float *spare) {
    mrf_plane_filters filters = {side, side * side, .spare = spare};
    for (int u = 0; u < BLOCK; u++)
        for (int x = 0; x < BLOCK; x++)
            filters.dct[u][x] =
                sqrtf((u ? 2.0F : 1.0F) / BLOCK) * cosf((float)(M_PI * u * (x + 0.5) / BLOCK));
    return filters;
}

void mrf_plane_add_shifted(float *restrict to, const float *restrict from, int count, int shift,
                           float weight) {
    shift = (shift % count + count) % count;
    for (int i = 0; i < count - shift; i++)
        to[i] += weight * from[i + shift];
    for (int i = count - shift; i < count; i++)
        to[i] += weight * from[i + shift - count];
}

void mrf_plane_blur(const mrf_plane_filters *filters, float *plane, float across, float down, float keep) {
    const int count = filters->count;
    memset(filters->spare, 0, sizeof(float) * count);
    for (int pass = 0; pass < 2; pass++) {
        const float width = fmaxf(pass ? down : across, 0.1F);
        const int reach = mrf_min((int)(2.5F * width + 1), LONGEST_REACH);
        float taps[LONGEST_REACH + 1], sum = -1;
        for (int i = 0; i <= reach; i++)
            sum += 2 * (taps[i] = expf(-0.5F * (float)(i * i) / (width * width)));
        for (int i = 0; pass && i < count; i++)
            plane[i] *= keep;
        for (int i = -reach; i <= reach; i++) {
            const float tap = taps[mrf_max(i, -i)] / sum;
            if (pass)
                mrf_plane_add_shifted(plane, filters->spare, count, i * filters->side, (1 - keep) * tap);
            else
                mrf_plane_add_shifted(filters->spare, plane, count, i, tap);
        }
    }
}

void mrf_plane_scale(const mrf_plane_filters *filters, float *plane, float factor) {
    for (int i = 0; i < filters->count; i++)
        plane[i] *= factor;
}

float mrf_plane_root_mean_square(const mrf_plane_filters *filters, const float *plane) {
    float sum = 1e-12F;
    for (int i = 0; i < filters->count; i++)
        sum += plane[i] * plane[i];
    return sqrtf(sum) / (float)filters->side;
}

static void transform_block(const mrf_plane_filters *filters, const float *from, int from_pitch, float *to,
                            int to_pitch, bool inverse) {
    float half[BLOCK][BLOCK] = {{0}}, whole[BLOCK][BLOCK] = {{0}};
    for (int u = 0; u < BLOCK; u++)
        for (int y = 0; y < BLOCK; y++)
            for (int x = 0; x < BLOCK; x++)
                half[u][x] += (inverse ? filters->dct[y][u] : filters->dct[u][y]) * from[y * from_pitch + x];
    for (int v = 0; v < BLOCK; v++)
        for (int x = 0; x < BLOCK; x++)
            for (int u = 0; u < BLOCK; u++)
                whole[u][v] += (inverse ? filters->dct[x][v] : filters->dct[v][x]) * half[u][x];
    for (int u = 0; u < BLOCK; u++)
        memcpy(to + (size_t)u * to_pitch, whole[u], sizeof whole[u]);
}

void mrf_plane_quantise(const mrf_plane_filters *filters, float *plane, int offset, float step) {
    for (int y = offset; y + BLOCK <= filters->side; y += BLOCK) {
        for (int x = offset; x + BLOCK <= filters->side; x += BLOCK) {
            float block[BLOCK * BLOCK], *corner = &plane[y * filters->side + x];
            transform_block(filters, corner, filters->side, block, BLOCK, false);
            for (int v = 0; v < BLOCK; v++) {
                for (int u = 0; u < BLOCK; u++) {
                    const float unit = step * (1 + 0.5F * (float)(u + v));
                    block[v * BLOCK + u] = unit * rintf(block[v * BLOCK + u] / unit);
                }
            }
            transform_block(filters, block, BLOCK, corner, filters->side, true);
        }
    }
}

void mrf_plane_spectrum(const mrf_plane_filters *filters, const float *plane,
                        float spectrum[MRF_NOISE_BANDS]) {
    float squares[BLOCK * BLOCK] = {0}, sums[MRF_NOISE_BANDS] = {0}, counts[MRF_NOISE_BANDS] = {0},
                          blocks = 0;
    for (int y = 0; y + BLOCK <= filters->side; y += BLOCK - 1) { /* off the grid of JPEG */
        for (int x = 0; x + BLOCK <= filters->side; x += BLOCK - 1) {
            float block[BLOCK * BLOCK];
            transform_block(filters, &plane[y * filters->side + x], filters->side, block, BLOCK, false);
            for (int i = 0; i < BLOCK * BLOCK; i++)
                squares[i] += block[i] * block[i];
            blocks++;
        }
    }
    for (int i = 1; i < BLOCK * BLOCK; i++) {
        sums[mrf_noise_band(i % BLOCK, i / BLOCK)] += squares[i];
        counts[mrf_noise_band(i % BLOCK, i / BLOCK)] += blocks;
    }
    for (int band = 0; band < MRF_NOISE_BANDS; band++)
        spectrum[band] = sums[band] / counts[band];
}
