/* One stage on one tile. Rows of cells stream through three steps, each a row behind the one before, since
 * the 3×3 filters look one row ahead. Inference keeps three rows of each array, and training keeps all. */
#ifndef MRF_CASCADE_STAGE_H
#define MRF_CASCADE_STAGE_H

#include "core/cascade/expert.h"
#include "core/cascade/patch.h"
#include "core/cascade/product.h"

/* A tile computes this many more cells across than it owns slots: two for the filters on each side, and
 * one whose patch reaches in. */
#define MRF_STAGE_HALO 5
#define MRF_MOST_GAINS (2 * MRF_CASCADE_MOST_FILTERS + 2 * MRF_CASCADE_MOST_GROUPS + 1)

/* The places of the values that follow the noise, as in MRF_RESPONSE. */
typedef struct {
    float *alpha, *gamma, *beta, *bias, *lambda;
} mrf_gains;

static inline mrf_gains mrf_gains_in(const mrf_stage *stage, float *values) {
    float *beta = values + 2 * (size_t)stage->filters;
    return (mrf_gains){values, values + stage->filters, beta, beta + stage->groups,
                       beta + 2 * (size_t)stage->groups};
}

/* Fills MRF_MOST_GAINS values at most. */
void mrf_stage_gains(const mrf_stage *stage, const float *weights, const mrf_condition *condition,
                     float *values);

/* The tensors of a stage in the form that the kernels of one instruction set read. */
typedef struct {
    float *tensors[MRF_TENSORS];
} mrf_packed_stage;

mrf_packed_stage mrf_packed_stage_take(mrf_arena *arena, const mrf_stage *stage);
void mrf_stage_pack(const mrf_stage *stage, const float *weights, mrf_isa isa,
                    const mrf_packed_stage *packed);

typedef struct {
    mrf_rows patches, responses, energy, weights, mixed, spread;
    float *product, *update, *zeros, *edges; /* one row each */
    bool is_kept;                            /* otherwise `patches` and `spread` hold one chunk of a row */
} mrf_stage_rows;

/* For tiles of up to `cells` across. With `kept_rows` 0 it keeps only what the stream needs. Otherwise each
 * array is one matrix of all the cells. */
mrf_stage_rows mrf_stage_rows_take(mrf_arena *arena, const mrf_stage *stage, int cells, int kept_rows);

typedef struct {
    const mrf_stage *stage;
    const mrf_packed_stage *packed;
    mrf_gains gains;
    mrf_isa isa;
    const mrf_observation *observed;
    const mrf_state *from, *to;
    const mrf_sink *edge_map; /* may be NULL */
} mrf_stage_job;

/* The tile of all the stage's slots. */
static inline mrf_tile mrf_whole_tile(const mrf_state *state, int stride) {
    return (mrf_tile){0, state->height / stride + 1, 0, state->width / stride + 1};
}

/* Writes the part of `to` that the tile owns, with the same bytes in any tiling. */
void mrf_stage_run(const mrf_stage_job *job, mrf_tile tile, const mrf_stage_rows *rows);

/* For the backward pass. Rows outside `first` to `end` − 1 read as `zeros`. */
mrf_window mrf_window_at(const mrf_rows *rows, int row, int first, int end, const float *zeros, int cells,
                         int groups);
mrf_guide_run mrf_guides_at(const mrf_stage_job *job, int row, int first_cell);

#endif
