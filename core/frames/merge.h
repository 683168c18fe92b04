/* Averages a frame with its neighbours, wherever and at whatever scale they show the same. */
#ifndef MRF_FRAMES_MERGE_H
#define MRF_FRAMES_MERGE_H

#include "core/base/context.h"
#include "core/noise/summary.h"

#define MRF_MOST_FRAMES 64

/* It has the size, the channels and the scale of the frame that it serves. */
typedef struct {
    mrf_source source;
    const uint8_t *missing; /* NULL, or a byte a pixel: non-zero where the value must not be used */
    float noise_ratio;      /* its noise's deviation over that of the frame that it serves */
} mrf_neighbour;

typedef struct {
    mrf_source reference;
    const mrf_noise_map *map; /* of the reference */
    const mrf_noise *noise;   /* its summary, for the spectrum */
    const mrf_neighbour *neighbours;
    int neighbour_count; /* under MRF_MOST_FRAMES */
    /* The pixels are the neighbours' mean wherever any matches. The shares stay those of a merge. */
    bool leaves_out_reference;
} mrf_frames;

typedef struct {
    float *pixels; /* interleaved */
    /* For each cell of the map's blocks, by rows: the share of the noise's variance that is left, if the
     * frames' noise is independent. */
    float *shares;
} mrf_merged;

/* Call mrf_merged_free afterwards, also on failure. */
bool mrf_merge(const mrf_frames *frames, const mrf_context *context, mrf_merged *merged, mrf_error *error);

void mrf_merged_free(mrf_merged *merged);

static inline mrf_source mrf_merged_source(const mrf_frames *frames, const mrf_merged *merged) {
    const mrf_source *single = &frames->reference;
    return mrf_array_source(merged->pixels, single->width, single->height, single->channels);
}

size_t mrf_merged_bytes(int width, int height, int channels);

/* The memory that a merge allocates, its result included, if up to `threads` of its tasks run at once. */
size_t mrf_merge_bytes(int width, int height, int channels, int neighbour_count, int threads);

#endif
