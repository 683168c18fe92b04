#include "core/train/noise_field.h"

#include "core/base/numbers.h"
#include "core/base/opponent.h"

#include <math.h>
#include <string.h>

enum { BLOCK = MRF_NOISE_BLOCK, LONGEST_REACH = 7 };

typedef struct {
    int side, channels;
    float *planes[3], *spare;
    float dct[BLOCK][BLOCK];
    mrf_random *random;
} noise_field;

static bool happens(const noise_field *field, float probability) {
    return mrf_random_uniform(field->random, 0, 1) < probability;
}

/* to += weight · from, moved by `shift` in a plane that wraps round. */
static void add_shifted(float *restrict to, const float *restrict from, int count, int shift, float weight) {
    shift = (shift % count + count) % count;
    for (int i = 0; i < count - shift; i++)
        to[i] += weight * from[i + shift];
    for (int i = count - shift; i < count; i++)
        to[i] += weight * from[i + shift - count];
}

/* plane = keep · plane + (1 − keep) · its Gaussian blur. A keep above 1 sharpens. */
static void blur(const noise_field *field, float *plane, float across, float down, float keep) {
    const int count = field->side * field->side;
    memset(field->spare, 0, sizeof(float) * count);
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
                add_shifted(plane, field->spare, count, i * field->side, (1 - keep) * tap);
            else
                add_shifted(field->spare, plane, count, i, tap);
        }
    }
}

/* Keeps the samples of a Bayer mosaic, and fills green bilinearly, then red and blue by their difference
 * from green. A Gaussian of width 0.85 is the bilinear kernel [1 2 1] to within 6%. */
static void demosaic(const noise_field *field) {
    const int side = field->side, count = side * side, phase = mrf_random_below(field->random, 4);
    const float follow = mrf_random_uniform(field->random, 0.3F, 1);
    float *green = field->planes[1];
    for (int i = 0; i < count; i++)
        green[i] = field->spare[i] = (i % side + i / side + phase + phase / 2) % 2 ? green[i] : 0;
    const int neighbours[] = {-1, 1, -side, side};
    for (size_t i = 0; i < MRF_COUNT(neighbours); i++)
        add_shifted(green, field->spare, count, neighbours[i], 0.25F);
    for (int c = 0; c < 3; c += 2) {
        float *plane = field->planes[c];
        for (int i = 0; i < count; i++) {
            const bool sampled = (i % side + phase) % 2 == c / 2 && (i / side + phase / 2) % 2 == c / 2;
            plane[i] = sampled ? 4 * (plane[i] - follow * green[i]) : 0;
        }
        blur(field, plane, 0.85F, 0.85F, 0);
        add_shifted(plane, green, count, 0, follow);
    }
}

static void change_axes(const noise_field *field, float (*axis)(const float[3], int)) {
    for (int i = 0; field->channels == 3 && i < field->side * field->side; i++) {
        const float pixel[3] = {field->planes[0][i], field->planes[1][i], field->planes[2][i]};
        for (int c = 0; c < 3; c++)
            field->planes[c][i] = axis(pixel, c);
    }
}

static void scale(const noise_field *field, float *plane, float factor) {
    for (int i = 0; i < field->side * field->side; i++)
        plane[i] *= factor;
}

static float root_mean_square(const noise_field *field, const float *plane) {
    float sum = 1e-12F;
    for (int i = 0; i < field->side * field->side; i++)
        sum += plane[i] * plane[i];
    return sqrtf(sum) / (float)field->side;
}

static void transform_block(const noise_field *field, const float *from, int from_pitch, float *to,
                            int to_pitch, bool inverse) {
    float half[BLOCK][BLOCK] = {{0}}, whole[BLOCK][BLOCK] = {{0}};
    for (int u = 0; u < BLOCK; u++)
        for (int y = 0; y < BLOCK; y++)
            for (int x = 0; x < BLOCK; x++)
                half[u][x] += (inverse ? field->dct[y][u] : field->dct[u][y]) * from[y * from_pitch + x];
    for (int v = 0; v < BLOCK; v++)
        for (int x = 0; x < BLOCK; x++)
            for (int u = 0; u < BLOCK; u++)
                whole[u][v] += (inverse ? field->dct[x][v] : field->dct[v][x]) * half[u][x];
    for (int u = 0; u < BLOCK; u++)
        memcpy(to + (size_t)u * to_pitch, whole[u], sizeof whole[u]);
}

/* JPEG's rounding of DCT coefficients, coarser at high frequencies, as it acts where the scene is flat. */
static void quantise(const noise_field *field, float *plane, int offset, float step) {
    for (int y = offset; y + BLOCK <= field->side; y += BLOCK) {
        for (int x = offset; x + BLOCK <= field->side; x += BLOCK) {
            float block[BLOCK * BLOCK], *corner = &plane[y * field->side + x];
            transform_block(field, corner, field->side, block, BLOCK, false);
            for (int v = 0; v < BLOCK; v++) {
                for (int u = 0; u < BLOCK; u++) {
                    const float unit = step * (1 + 0.5F * (float)(u + v));
                    block[v * BLOCK + u] = unit * rintf(block[v * BLOCK + u] / unit);
                }
            }
            transform_block(field, block, BLOCK, corner, field->side, true);
        }
    }
}

/* Noise reduction, sharpening and compression, on the opponent axes. */
static void develop(const noise_field *field) {
    mrf_random *random = field->random;
    float *luma = field->planes[0];
    if (happens(field, 0.7F)) {
        const float width = mrf_random_uniform(random, 0.3F, 1.1F);
        const float stretch = happens(field, 0.25F) ? mrf_random_log_uniform(random, 0.5F, 2) : 1;
        blur(field, luma, width * stretch, width / stretch,
             fmaxf(mrf_random_uniform(random, -0.3F, 0.4F), 0));
    }
    if (happens(field, 0.35F))
        blur(field, luma, 1.2F, 1.2F, mrf_random_uniform(random, 1, 2.5F));
    const float width = happens(field, 0.8F) ? mrf_random_log_uniform(random, 0.5F, 3) : 0;
    const float keep = fmaxf(mrf_random_uniform(random, -0.3F, 0.2F), 0);
    const float strength = mrf_random_log_uniform(random, 0.25F, 1.4F), level = root_mean_square(field, luma);
    const float step = happens(field, 0.3F) ? level * mrf_random_log_uniform(random, 0.1F, 0.8F) : 0;
    const int offset = mrf_random_below(random, BLOCK);
    for (int axis = 0; axis < field->channels; axis++) {
        float *plane = field->planes[axis];
        if (axis > 0) {
            blur(field, plane, width, width, keep);
            scale(field, plane, strength * level / root_mean_square(field, plane));
        }
        if (step > 0)
            quantise(field, plane, offset, step);
    }
}

static void measure(const noise_field *field, const float *plane, float spectrum[MRF_NOISE_BANDS]) {
    float squares[BLOCK * BLOCK] = {0}, sums[MRF_NOISE_BANDS] = {0}, counts[MRF_NOISE_BANDS] = {0},
                          blocks = 0;
    for (int y = 0; y + BLOCK <= field->side; y += BLOCK - 1) { /* off the grid of JPEG */
        for (int x = 0; x + BLOCK <= field->side; x += BLOCK - 1) {
            float block[BLOCK * BLOCK];
            transform_block(field, &plane[y * field->side + x], field->side, block, BLOCK, false);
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

void mrf_noise_field_draw(int side, int channels, mrf_random *random, float *planes,
                          float spectrum[3][MRF_NOISE_BANDS]) {
    const size_t count = (size_t)side * side;
    noise_field field = {
        side, channels, {planes, planes + count, planes + 2 * count}, planes + 3 * count, .random = random};
    for (int u = 0; u < BLOCK; u++)
        for (int x = 0; x < BLOCK; x++)
            field.dct[u][x] = sqrtf((u ? 2.0F : 1.0F) / BLOCK) * cosf((float)(M_PI * u * (x + 0.5) / BLOCK));
    mrf_random_normals(random, count * channels, planes);
    if (happens(&field, channels == 3 ? 0.12F : 0.25F))
        return; /* as it left the sensor: white */
    if (channels == 3 && happens(&field, 0.6F))
        demosaic(&field);
    change_axes(&field, mrf_to_opponent);
    develop(&field);
    change_axes(&field, mrf_from_opponent);
    for (int c = 0; c < channels; c++)
        scale(&field, field.planes[c], 1 / root_mean_square(&field, field.planes[c]));
    change_axes(&field, mrf_to_opponent);
    for (int axis = 0; axis < channels; axis++)
        measure(&field, field.planes[axis], spectrum[axis]);
    change_axes(&field, mrf_from_opponent);
}
