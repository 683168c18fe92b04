/* One stage on one tile. Rows of cells stream through three steps, each a row behind the one before, since
 * the 3×3 filters look one row ahead. Inference keeps three rows of each array, and training keeps all. */
#ifndef MRF_CASCADE_STAGE_H
#define MRF_CASCADE_STAGE_H

#include "core/cascade/expert.h"
#include "core/cascade/patch.h"
#include "core/matrix/product.h"

/* A tile computes this many more cells across than it owns slots: two for the filters on each side, and
 * one whose patch reaches in. */
#define MRF_STAGE_HALO 5

static inline mrf_gain_places mrf_stage_gain_places(const mrf_stage *stage) {
    return mrf_gain_places_of((size_t)stage->filters, (size_t)stage->groups);
}

/* The tensors of a stage in the form that the kernels of one instruction set read. The response is without
 * λ, and the steering follows it as further rows. */
typedef struct {
    float *tensors[MRF_STEERING];
} mrf_packed_stage;

mrf_packed_stage mrf_packed_stage_take(mrf_arena *arena, const mrf_stage *stage);
void mrf_stage_pack(const mrf_stage *stage, const float *weights, mrf_isa isa,
                    const mrf_packed_stage *packed);

typedef struct {
    mrf_rows patches, responses, energy, weights, mixed, spread;
    mrf_rows gains;                          /* a row for each row of blocks */
    float *product, *update, *zeros, *edges; /* one row each */
    bool is_kept;                            /* otherwise `patches` and `spread` hold one chunk of a row */
} mrf_stage_rows;

/* For tiles of up to `cells` across. With `kept_rows` 0 it keeps only what the stream needs. Otherwise each
 * array is one matrix of all the cells. */
mrf_stage_rows mrf_stage_rows_take(mrf_arena *arena, const mrf_stage *stage, int cells, int kept_rows);

typedef struct {
    const mrf_stage *stage;
    const mrf_packed_stage *packed;
    float lambda;
    mrf_isa isa;
    const mrf_observation *observed;
    const mrf_state *from, *to;
    const float *probe;
    const mrf_sink *edge_map, *uncertainty; /* either may be NULL */
} mrf_stage_job;

/* The job of one of a cascade's stages, which draws nothing. */
mrf_stage_job mrf_stage_job_of(const mrf_cascade *cascade, int index, const mrf_packed_stage *packed,
                               mrf_isa isa, const mrf_observation *observed, const mrf_state *from,
                               const mrf_state *to);

/* The tile of all the stage's slots. */
static inline mrf_tile mrf_whole_tile(const mrf_state *state, int stride) {
    return (mrf_tile){0, state->height / stride + 1, 0, state->width / stride + 1};
}

/* Writes the part of `to` that the tile owns, with the same bytes in any tiling. */
void mrf_stage_run(const mrf_stage_job *job, mrf_tile tile, const mrf_stage_rows *rows);

/* For the backward pass. Rows outside `first` to `end` − 1 read as `zeros`. */
mrf_window mrf_window_at(const mrf_rows *rows, int row, int first, int end, const float *zeros, int cells,
                         int groups);
/* For `count` cells of a row from `first` on, in a tile whose leftmost cell is `left`. */
mrf_run_noise mrf_noise_at(const mrf_stage_job *job, const mrf_stage_rows *rows, int row, int left, int first,
                           int count);
/* The expected error at a cell of the last stage, whose u and v are `weights`. */
float mrf_stage_uncertainty(const mrf_stage_job *job, int row, int cell, const float *weights);

#endif
