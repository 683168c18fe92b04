/* The cascade: a fixed number of learned steps toward the mode, each with experts of its own.
 *
 * The state is the picture x, on the opponent axes, and hidden planes h at half its resolution. A stage cuts
 * it into cells of stride × stride pixels, and for each computes
 *
 *     r = (patch of x, h) · analysis                     K responses; a patch is two strides wide
 *     u = 1 / (1 + β · p · pool(γ r² · gather))          G Lorentzian weights; p is the local precision
 *     v = max(0, context(u · context_in) + bias + guides · guidance)
 *     (patch of x, h) += (α · (u, v) · spread) r · synthesis
 *
 * and pulls x toward the observation y by λ (y − x). pool and context are 3×3 filters over the cells of
 * each group. log α, log β, log γ and the bias are linear in the features of the block's noise, and λ in
 * those of the whole picture, so that it moves no light. r is held within MRF_LARGEST_RESPONSE levels: what a
 * stage gets wrong on a bright star then stays of the noise's size, and does not grow with the star. */
#ifndef MRF_CASCADE_CASCADE_H
#define MRF_CASCADE_CASCADE_H

#include "core/base/context.h"
#include "core/base/model.h"
#include "core/noise/problem.h"

/* Patches are made and used in chunks this wide, which stay in the first cache. The cuts lie at the same
 * places in any tiling, since they affect the order of sums. */
#define MRF_CHUNK_PIXELS 128
#define MRF_LARGEST_RESPONSE 48.0F
#define MRF_CASCADE_MOST_STAGES 32
#define MRF_CASCADE_LONGEST_STRIDE 4
#define MRF_CASCADE_MOST_FILTERS 256
#define MRF_CASCADE_MOST_GROUPS 128
#define MRF_CASCADE_MOST_HIDDEN 64
#define MRF_CASCADE_WIDTH_STEP 16 /* filters, groups and hidden planes come in whole vectors */

typedef struct {
    int stride, filters, groups;
} mrf_stage_shape;

typedef struct {
    int channels, hidden, stage_count;
    mrf_stage_shape stages[MRF_CASCADE_MOST_STAGES];
} mrf_cascade_shape;

/* A stage's tensors, in the order in which they are stored. Each is row-major, and multiplies a row
 * vector from the right. A patch's rows run by channel, then down, then across. */
typedef enum {
    MRF_ANALYSIS,   /* (patch + hidden) × K; each channel's taps sum to zero */
    MRF_GATHER,     /* K × G, not negative */
    MRF_CONTEXT_IN, /* G × G */
    MRF_SPREAD,     /* 2G × K */
    MRF_SYNTHESIS,  /* K × (patch + hidden); each channel's taps sum to zero */
    MRF_POOL,       /* 9 × G, not negative */
    MRF_CONTEXT,    /* 9 × G */
    MRF_GUIDANCE,   /* guides × G */
    MRF_RESPONSE,   /* features × (log α, log γ, log β, bias, λ), of widths K, K, G, G, 1 */
    MRF_STEERING,   /* codes × the same, without λ. It lies after the other tensors of all stages. */
    MRF_TENSORS,
    MRF_PRODUCTS = MRF_POOL, /* the tensors before this one take part in matrix products */
} mrf_tensor_name;

typedef struct {
    size_t offset;
    int rows, columns;
} mrf_tensor;

typedef struct {
    int stride, filters, groups, channels;
    int patch;                       /* the samples of x that a cell sees */
    int hidden_read, hidden_written; /* the first stage reads none, and the last writes none */
    mrf_tensor tensors[MRF_TENSORS];
} mrf_stage;

/* After the stages' own weights come the steering of each stage, the probe and the survey. A cascade without
 * a survey has zeros there, and is told about the noise by a description. */
struct mrf_cascade {
    mrf_cascade_shape shape;
    mrf_stage stages[MRF_CASCADE_MOST_STAGES];
    /* The logarithm of the expected error over the level is linear in the last stage's u and v, and then in
     * the features. */
    mrf_tensor probe;
    size_t stage_weight_count, survey_offset, weight_count;
    bool has_survey;
    float *weights;
};

/* NULL if it has none. */
static inline const float *mrf_cascade_survey(const mrf_cascade *cascade) {
    return cascade && cascade->has_survey ? cascade->weights + cascade->survey_offset : NULL;
}

/* A cascade whose weights are all zero. Fails with MRF_INVALID on a shape outside the limits. */
mrf_cascade *mrf_cascade_new(const mrf_cascade_shape *shape, mrf_error *error);
mrf_cascade *mrf_cascade_copy(const mrf_cascade *cascade, mrf_error *error);
void mrf_cascade_free(mrf_cascade *cascade);

/* Fails with MRF_INVALID unless the weights are finite and moderate, and have the signs that they must. */
bool mrf_cascade_check_weights(const mrf_cascade *cascade, mrf_error *error);

/* How many pixels away the picture still affects a result. */
int mrf_cascade_reach(const mrf_cascade *cascade);

/* The floating-point operations for one pixel. */
double mrf_cascade_flops(const mrf_cascade *cascade);

/* Writes `problem->image`, `weights` and, if the cascade has a survey, `uncertainty`. The picture has as many
 * channels as the cascade, and nothing missing. A map must come from the cascade's own survey. The change is
 * bounded as bound.h says, and then the bias of clipping is undone. */
bool mrf_cascade_solve(const mrf_cascade *cascade, const mrf_problem *problem, const mrf_context *context,
                       mrf_error *error);

/* The memory that a solve allocates. */
size_t mrf_cascade_solve_bytes(const mrf_cascade *cascade, int width, int height);

static inline size_t mrf_tensor_size(mrf_tensor tensor) {
    return (size_t)tensor.rows * (size_t)tensor.columns;
}

#endif
