#include "core/frames/tile.h"

enum { LONGEST_TILE = 12 * MRF_TILE_STEP, CELLS = MRF_BLOCK * MRF_BLOCK / (MRF_CELL * MRF_CELL) };

typedef struct {
    const mrf_frames *frames;
    mrf_isa isa;
    const mrf_merged *merged;
    float *room;
    mrf_frame_pyramid pyramid;
    mrf_motion motions[MRF_MOST_FRAMES];
} merging;

static size_t lay_out(merging *job, int width, int height, int neighbour_count, char *memory) {
    mrf_arena arena = {memory, 0};
    job->room = mrf_arena_take(&arena, mrf_grid_room(width), sizeof(float));
    job->pyramid = mrf_frame_pyramid_take(&arena, width, height);
    for (int i = 0; i < neighbour_count; i++)
        job->motions[i] = mrf_motion_take(&arena, width, height);
    return arena.used;
}

static void find_motion(void *argument, size_t index, void *scratch) {
    merging *job = argument;
    mrf_motion_find(&job->pyramid, &job->frames->neighbours[index].source, job->isa, scratch,
                    &job->motions[index]);
}

static int tiles_along(int size) {
    return mrf_ceil_div(size, LONGEST_TILE);
}

static int tile_edge(int size, size_t tile) {
    return mrf_min((int)(mrf_ceil_div(size, MRF_TILE_STEP) * tile / tiles_along(size)) * MRF_TILE_STEP, size);
}

static void merge_tile(void *argument, size_t index, void *scratch) {
    const merging *job = argument;
    const int width = job->frames->reference.width, height = job->frames->reference.height;
    const size_t column = index % tiles_along(width), row = index / tiles_along(width);
    const int left = tile_edge(width, column), top = tile_edge(height, row);
    const mrf_rectangle tile = {left, top, tile_edge(width, column + 1) - left,
                                tile_edge(height, row + 1) - top};
    mrf_tile_kernels_for(job->isa)->merge(job->frames, job->motions, tile, job->isa, scratch, job->merged);
}

static size_t tile_bytes(int width, int height, int channels) {
    const int side = LONGEST_TILE + 2 * MRF_TILE_STEP;
    return mrf_tile_kernels_for(MRF_ISA_BASELINE)
        ->scratch_bytes(mrf_min(width, side), mrf_min(height, side), channels);
}

static size_t cell_count(int width, int height) {
    return (size_t)mrf_ceil_div(width, MRF_BLOCK) * mrf_ceil_div(height, MRF_BLOCK) * CELLS;
}

bool mrf_merge(const mrf_frames *frames, const mrf_context *context, mrf_merged *merged, mrf_error *error) {
    const int width = frames->reference.width, height = frames->reference.height,
              channels = frames->reference.channels;
    merging job = {frames, context->isa, .merged = merged};
    char *memory = mrf_allocate(lay_out(&job, width, height, frames->neighbour_count, NULL), 1);
    *merged = (mrf_merged){mrf_allocate((size_t)width * height * channels, sizeof(float)),
                           mrf_allocate(cell_count(width, height), sizeof(float))};
    bool ok = (memory && merged->pixels && merged->shares) || mrf_out_of_memory(error);
    if (ok) {
        lay_out(&job, width, height, frames->neighbour_count, memory);
        mrf_frame_pyramid_fill(&frames->reference, context->isa, &job.pyramid, job.room);
        const mrf_loop motions = {(size_t)frames->neighbour_count, mrf_motion_scratch_bytes(width, height),
                                  find_motion, &job};
        const mrf_loop tiles = {(size_t)tiles_along(width) * tiles_along(height),
                                tile_bytes(width, height, channels), merge_tile, &job};
        ok = mrf_parallel(context, motions, error) && mrf_parallel(context, tiles, error);
    }
    mrf_free(memory);
    return ok;
}

void mrf_merged_free(mrf_merged *merged) {
    mrf_free(merged->pixels);
    mrf_free(merged->shares);
    *merged = (mrf_merged){0};
}

size_t mrf_merged_bytes(int width, int height, int channels) {
    return ((size_t)width * height * channels + cell_count(width, height)) * sizeof(float);
}

size_t mrf_merge_bytes(int width, int height, int channels, int neighbour_count, int threads) {
    return lay_out(&(merging){0}, width, height, neighbour_count, NULL) +
           mrf_merged_bytes(width, height, channels) +
           mrf_min(threads, neighbour_count) * mrf_motion_scratch_bytes(width, height) +
           mrf_min(threads, tiles_along(width) * tiles_along(height)) * tile_bytes(width, height, channels);
}
