/* Noise leaves no line of pixels constant, and few neighbours equal. Clipped noise and sparse photons do
 * put many pixels at one extreme value, but scattered, where the background of text forms areas. */
#include "core/noise/patch.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define QUIET_RANGE 3 /* levels */
#define LEAST_BACKGROUND_SHARE 0.12F

/* Bounds on the correlation between neighbours of being background, across and down. Scanning smears noise
 * in one direction. */
#define SCATTERED_ONE_WAY 0.15F
#define SCATTERED_BOTH_WAYS 0.75F
#define CLUSTERED 0.45F

static bool is_constant_line(const float *first, int count, int stride, int channels) {
    for (int i = 1; i < count; i++)
        for (int c = 0; c < channels; c++)
            if (first[i * stride + c] != first[c])
                return false;
    return true;
}

static bool has_constant_line(const mrf_patch *patch) {
    const int channels = patch->channels;
    for (int y = 0; y < patch->height; y++)
        if (is_constant_line(patch->rows[y], patch->width, channels, channels))
            return true;
    for (int x = 0; x < patch->width; x++)
        if (is_constant_line(&patch->rows[0][x * channels], patch->height, MRF_PATCH_SIDE * 3, channels))
            return true;
    return false;
}

/* Of a quarter of the pairs of neighbours. */
static float equal_share(const mrf_patch *patch) {
    int equal = 0, compared = 0;
    for (int y = 0; y < patch->height; y++)
        for (int x = y % 4; x + 1 < patch->width; x += 4, compared++) {
            const float *pixel = &patch->rows[y][x * patch->channels];
            const int last = patch->channels - 1;
            equal += (pixel[0] == pixel[last + 1]) & (pixel[last] == pixel[2 * last + 1]);
        }
    return (float)equal / (float)compared;
}

/* The pixels at one value, as a bit each. */
typedef struct {
    uint32_t rows[MRF_PATCH_SIDE];
    int count;
} area;

static float brightness_at(const mrf_patch *patch, int x, int y) {
    const float *pixel = &patch->rows[y][x * patch->channels];
    return patch->channels == 1 ? pixel[0] : (pixel[0] + pixel[1] + pixel[2]) * (1.0F / 3);
}

/* The darkest or the brightest pixels, whichever are more, and the range between them. */
static area find_background(const mrf_patch *patch, float *range) {
    float low = INFINITY, high = -INFINITY;
    for (int y = 0; y < patch->height; y++)
        for (int x = 0; x < patch->width; x++) {
            const float brightness = brightness_at(patch, x, y);
            low = brightness < low ? brightness : low;
            high = brightness > high ? brightness : high;
        }
    area darkest = {0}, brightest = {0};
    for (int y = 0; y < patch->height; y++)
        for (int x = 0; x < patch->width; x++) {
            const bool is_low = brightness_at(patch, x, y) == low,
                       is_high = brightness_at(patch, x, y) == high;
            darkest.rows[y] |= (uint32_t)is_low << x;
            darkest.count += is_low;
            brightest.rows[y] |= (uint32_t)is_high << x;
            brightest.count += is_high;
        }
    *range = high - low;
    return darkest.count > brightest.count ? darkest : brightest;
}

/* From how often a step across or down crosses the area's edge, against how often chance would have it. */
static float correlation_along(const mrf_patch *patch, const area *marked, int across, int down) {
    const uint32_t columns = (1U << (patch->width - across)) - 1;
    int crossings = 0;
    for (int y = 0; y + down < patch->height; y++)
        crossings += __builtin_popcount((marked->rows[y] ^ marked->rows[y + down] >> across) & columns);
    const float share = (float)marked->count / (float)(patch->width * patch->height);
    const float steps = (float)((patch->width - across) * (patch->height - down));
    return 1 - (float)crossings / (steps * 2 * share * (1 - share));
}

mrf_patch_kind mrf_patch_kind_of(const mrf_patch *patch) {
    const float equal = equal_share(patch);
    const bool is_partly_flat = equal > 0.5F || has_constant_line(patch);
    if (!is_partly_flat && equal < LEAST_BACKGROUND_SHARE)
        return MRF_PATCH_NATURAL;
    float range = 0;
    const area background = find_background(patch, &range);
    if (range == 0 && is_partly_flat)
        return MRF_PATCH_CONSTANT;
    if (range <= QUIET_RANGE)
        return is_partly_flat ? MRF_PATCH_QUIET : MRF_PATCH_NATURAL;
    if ((float)background.count < LEAST_BACKGROUND_SHARE * (float)(patch->width * patch->height))
        return is_partly_flat ? MRF_PATCH_DRAWN : MRF_PATCH_NATURAL;
    const float across = correlation_along(patch, &background, 1, 0);
    const float down = correlation_along(patch, &background, 0, 1);
    const bool is_scattered =
        fminf(across, down) < SCATTERED_ONE_WAY && fmaxf(across, down) < SCATTERED_BOTH_WAYS;
    return !is_scattered && (is_partly_flat || (across + down) / 2 > CLUSTERED) ? MRF_PATCH_DRAWN
                                                                                : MRF_PATCH_NATURAL;
}
