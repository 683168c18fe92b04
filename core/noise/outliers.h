/* Hot pixels, salt and pepper. A suspect is a fault if the survey finds faults in its block, and if its
 * signs, weighed by the block's `fault_weights`, give odds above even. */
#ifndef MRF_NOISE_OUTLIERS_H
#define MRF_NOISE_OUTLIERS_H

#include "core/noise/map.h"

#define MRF_LEAST_FAULT_ODDS (-1.0F) /* a block is looked at even if faults are a little unlikely in it */

typedef struct {
    int x, y, channel;
    float signs[MRF_FAULT_SIGNS]; /* how it stands out from its neighbours and its other channels */
    float log_odds;
} mrf_suspect;

/* Shows `visit` each of a block's marked samples. */
void mrf_visit_suspects(const mrf_noise_map *map, const mrf_source *source, size_t block,
                        void (*visit)(void *owner, const mrf_suspect *suspect), void *owner);

/* Of the suspects in `map->faults`, leaves the faults. If there is none, it releases them. */
bool mrf_judge_suspects(mrf_noise_map *map, const mrf_source *source, const mrf_context *context,
                        mrf_error *error);

typedef struct {
    mrf_source source;
    const mrf_noise_map *map;
} mrf_faulty_picture;

/* The picture with each fault replaced from its sound neighbours. The caller keeps `picture`. */
mrf_source mrf_mended_source(const mrf_faulty_picture *picture);

#endif
