/* The noise at each place of a picture, as a survey found it. */
#ifndef MRF_NOISE_MAP_H
#define MRF_NOISE_MAP_H

#include "core/base/numbers.h"
#include "core/noise/survey.h"

#include <math.h>

#define MRF_STEEPEST_SLOPE 3.0F

typedef struct {
    int channels, across, down;
    mrf_tones tones;
    mrf_block *blocks;
    mrf_finding *findings;
    mrf_block_marks *faults; /* hot pixels, salt and pepper; NULL if there are none */
    bool is_clipped_low, is_mosaic;
} mrf_noise_map;

/* `weights` are a survey's for as many channels. `missing` is NULL, or has a byte a pixel: non-zero where the
 * source holds only a guess. Call mrf_noise_map_free afterwards, also on failure. */
bool mrf_noise_map_find(const float *weights, const mrf_source *source, const uint8_t *missing,
                        const mrf_context *context, mrf_noise_map *map, mrf_error *error);

/* Accepts a zeroed map. */
void mrf_noise_map_free(mrf_noise_map *map);

/* What a map holds, and what finding it needs beside that for a while. */
size_t mrf_noise_map_bytes(int width, int height);
size_t mrf_noise_map_working_bytes(int width, int height);

/* Writes each pixel's level, times `factor`, to every channel of a sink. */
void mrf_noise_map_draw(const mrf_noise_map *map, float factor, int y, const mrf_sink *sink);

static inline float mrf_noise_map_level(const mrf_noise_map *map, size_t block) {
    return map->tones.span * expf(mrf_clamp(map->findings[block].level, -14, 7));
}

/* The step'th of `count` blocks that are spread evenly over the map, or are all that it has. */
static inline size_t mrf_noise_map_pick(const mrf_noise_map *map, int step, int count) {
    return (size_t)count == (size_t)map->across * map->down
               ? (size_t)step
               : mrf_spread(step, MRF_SPREAD_DOWN, map->down) * map->across +
                     mrf_spread(step, MRF_SPREAD_ACROSS, map->across);
}

/* How far a cell's mean, as a share of the span, lies from its block's. A finding's slope multiplies this. */
static inline float mrf_cell_tone(const mrf_block *block, float mean) {
    return mrf_clamp((mean - block->mean) / block->contrast, -2, 2);
}

#endif
