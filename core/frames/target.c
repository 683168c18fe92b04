#include "core/frames/target.h"

#define UNMATCHED_SHARE 0.85F /* of the noise, as a merge would leave it */
#define MATCHED_SHARE 0.6F
#define LEAST_MEAN_WEIGHT 0.3

static float weight_at(const mrf_frame_target *target, int x, int y) {
    const float share = target->mean.shares[(size_t)(y / MRF_CELL) * target->cells_across + x / MRF_CELL];
    return mrf_clamp((UNMATCHED_SHARE - share) / (UNMATCHED_SHARE - MATCHED_SHARE), 0, 1);
}

static void read_weights(const mrf_source *source, int x, int y, int count, float *pixels) {
    for (int i = 0; i < count; i++)
        pixels[i] = weight_at(source->data, x + i, y);
}

bool mrf_frame_target_find(mrf_frames frames, const mrf_context *context, mrf_frame_target *target,
                           mrf_error *error) {
    const int width = frames.reference.width, height = frames.reference.height;
    frames.leaves_out_reference = true;
    *target = (mrf_frame_target){.cells_across = frames.map->across * (MRF_BLOCK / MRF_CELL),
                                 .weights = {width, height, 1, read_weights, target}};
    if (!mrf_merge(&frames, context, &target->mean, error))
        return false;
    double margin = 0;
    for (int y = 0; y < height; y += MRF_CELL)
        for (int x = 0; x < width; x += MRF_CELL)
            margin += weight_at(target, x, y) - LEAST_MEAN_WEIGHT;
    if (margin > 0)
        target->pixels = mrf_merged_source(&frames, &target->mean);
    else
        mrf_merged_free(&target->mean);
    return true;
}
