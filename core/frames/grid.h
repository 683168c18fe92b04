/* Planes of floats, and the steps of a pyramid. Each plane continues beyond its edges by its last samples. */
#ifndef MRF_FRAMES_GRID_H
#define MRF_FRAMES_GRID_H

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/raster.h"
#include "core/simd/isa.h"

typedef struct {
    float *values; /* rows without padding */
    int width, height;
} mrf_grid;

static inline size_t mrf_grid_size(mrf_grid grid) {
    return (size_t)grid.width * (size_t)grid.height;
}

static inline float *mrf_grid_row(mrf_grid grid, int y) {
    return grid.values + (size_t)mrf_min(mrf_max(y, 0), grid.height - 1) * (size_t)grid.width;
}

/* The grid for a picture of this size, after it was halved `level` times. */
static inline mrf_grid mrf_grid_take(mrf_arena *arena, int width, int height, int level) {
    mrf_grid grid = {NULL, mrf_ceil_div(width, 1 << level), mrf_ceil_div(height, 1 << level)};
    grid.values = mrf_arena_take(arena, mrf_grid_size(grid), sizeof(float));
    return grid;
}

/* The floats that a kernel's `room` holds, for grids or sources up to this wide. */
static inline size_t mrf_grid_room(int width) {
    return 8 * ((size_t)width + 8);
}

typedef struct {
    /* Filters by (1 3 3 1) / 8 each way, and halves the size. */
    void (*reduce)(mrf_grid from, mrf_grid to, float *room);
    /* The same for the mean of the channels of a part of a source. */
    void (*reduce_source)(const mrf_source *source, mrf_rectangle part, mrf_grid to, float *room);
    /* to = kept · to + gain · (`from` interpolated to twice the size). With `kept` at 0, `to` is not read. */
    void (*expand)(mrf_grid from, float gain, float kept, mrf_grid to, float *room);
    /* Filters by (1 4 6 4 1) / 16 each way. */
    void (*smooth)(mrf_grid from, mrf_grid to, float *room);
    /* The least of each 3×3 samples. */
    void (*erode)(mrf_grid from, mrf_grid to, float *room);
} mrf_grid_kernels;

MRF_DECLARE_KERNELS(mrf_grid_kernels)

#endif
