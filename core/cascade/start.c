#include "core/cascade/start.h"

#include "core/base/numbers.h"
#include "core/cascade/stage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int axis, u, v;
} atom;

/* Coarse before fine, and brightness before colour. */
static int rank_of(const atom *wave) {
    return (((wave->u * wave->u + wave->v * wave->v + 8 * (wave->axis > 0)) * 3 + wave->axis) * 8 + wave->u) *
               8 +
           wave->v;
}

static int by_rank(const void *a, const void *b) {
    return rank_of(a) - rank_of(b);
}

static float cosine(int frequency, int position, int side) {
    return sqrtf((frequency ? 2.0F : 1.0F) / (float)side) *
           cosf((float)(M_PI * frequency * (position + 0.5) / side));
}

static void add_noise(mrf_tensor tensor, float deviation, mrf_random *random, float *parameters) {
    for (size_t i = 0; i < mrf_tensor_size(tensor); i++)
        parameters[tensor.offset + i] += deviation * mrf_random_normal(random);
}

static void start_filters(const mrf_stage *stage, mrf_random *random, float *parameters) {
    const int side = 2 * stage->stride, filters = stage->filters;
    atom atoms[3 * 4 * MRF_CASCADE_LONGEST_STRIDE * MRF_CASCADE_LONGEST_STRIDE];
    int count = 0;
    for (int i = 0; i < stage->patch; i++)
        if (i % (side * side))
            atoms[count++] = (atom){i / (side * side), i % side, i / side % side};
    qsort(atoms, (size_t)count, sizeof *atoms, by_rank);

    const mrf_tensor response = stage->tensors[MRF_RESPONSE];
    float *analysis = parameters + stage->tensors[MRF_ANALYSIS].offset;
    for (int k = 0; k < filters; k++) {
        const float deviation = k < count ? 0.03F : 1 / sqrtf((float)count);
        for (int tap = 0; tap < stage->patch + stage->hidden_read; tap++)
            analysis[tap * filters + k] =
                (tap < stage->patch ? deviation : 0.05F) * mrf_random_normal(random);
        if (k >= count)
            continue;
        const atom wave = atoms[k];
        for (int tap = 0; tap < side * side; tap++)
            analysis[(wave.axis * side * side + tap) * filters + k] +=
                cosine(wave.u, tap % side, side) * cosine(wave.v, tap / side, side);
        /* γ divides the square by the noise's power in the filter's band. */
        const int band = mrf_noise_band(wave.u * MRF_NOISE_BLOCK / side, wave.v * MRF_NOISE_BLOCK / side);
        const size_t feature = (size_t)MRF_FEATURE_SPECTRUM + (size_t)wave.axis * MRF_NOISE_BANDS + band;
        parameters[response.offset + feature * response.columns + mrf_stage_gain_places(stage).gamma + k] =
            -2;
    }
    const mrf_tensor synthesis = stage->tensors[MRF_SYNTHESIS];
    for (size_t k = 0; k < (size_t)filters; k++)
        for (int plane = stage->patch; plane < synthesis.columns; plane++)
            parameters[synthesis.offset + k * synthesis.columns + plane] = 0.05F * mrf_random_normal(random);
}

/* Each group gathers a few filters more than the rest, and gives its weight back in the same shares. */
static void start_groups(const mrf_stage *stage, mrf_random *random, float *parameters) {
    const int filters = stage->filters, groups = stage->groups;
    float *gather = parameters + stage->tensors[MRF_GATHER].offset,
          *spread = parameters + stage->tensors[MRF_SPREAD].offset;
    for (int k = 0; k < filters; k++, gather += groups) {
        float total = 0;
        for (int g = 0; g < groups; g++) {
            gather[g] = 0.08F * fabsf(mrf_random_normal(random)) + (k == g * filters / groups ? 0.3F : 0);
            total += gather[g] * gather[g];
        }
        for (int g = 0; g < groups; g++)
            spread[g * filters + k] = 0.5F * gather[g] * gather[g] / total;
    }
    for (size_t i = 0; i < mrf_tensor_size(stage->tensors[MRF_POOL]); i++)
        parameters[stage->tensors[MRF_POOL].offset + i] = 1.0F / 3;
}

static void start_context(const mrf_stage *stage, mrf_random *random, float *parameters) {
    const int groups = stage->groups;
    add_noise(stage->tensors[MRF_CONTEXT_IN], 1 / sqrtf((float)groups), random, parameters);
    add_noise(stage->tensors[MRF_CONTEXT], 0.25F, random, parameters);
    add_noise(stage->tensors[MRF_GUIDANCE], 0.1F, random, parameters);
    const float *mixing = parameters + stage->tensors[MRF_CONTEXT_IN].offset,
                *taps = parameters + stage->tensors[MRF_CONTEXT].offset;
    float *gains = parameters + stage->tensors[MRF_RESPONSE].offset;
    const mrf_gain_places places = mrf_stage_gain_places(stage);
    /* The bias puts each v at its bend where all the weights are a half. */
    for (int g = 0; g < groups; g++)
        for (int i = 0; i < groups * 9; i++)
            gains[places.bias + g] -= 0.5F * mixing[i / 9 * groups + g] * taps[i % 9 * groups + g];
    gains[places.lambda] = 0.05F;
}

void mrf_stage_start(const mrf_stage *stage, mrf_random *random, float *parameters) {
    start_filters(stage, random, parameters);
    start_groups(stage, random, parameters);
    start_context(stage, random, parameters);
}

void mrf_cascade_start_steering(const mrf_cascade *cascade, float *parameters) {
    for (int i = 0; i < cascade->shape.stage_count; i++) {
        const mrf_stage *stage = &cascade->stages[i];
        for (int g = 0; g < stage->groups; g++)
            parameters[stage->tensors[MRF_STEERING].offset + mrf_stage_gain_places(stage).beta + g] = -1;
    }
    parameters[cascade->probe.offset + cascade->probe.columns - MRF_MOST_FEATURES] = -1;
}

static void silence(const mrf_stage *stage, float *weights) {
    const mrf_tensor synthesis = stage->tensors[MRF_SYNTHESIS], response = stage->tensors[MRF_RESPONSE];
    memset(weights + synthesis.offset, 0, mrf_tensor_size(synthesis) * sizeof(float));
    for (size_t feature = 0; feature < (size_t)response.rows; feature++)
        weights[response.offset + feature * response.columns + mrf_stage_gain_places(stage).lambda] = 0;
}

mrf_cascade *mrf_cascade_deepened(const mrf_cascade *cascade, int count, mrf_error *error) {
    mrf_cascade_shape shape = cascade->shape;
    const int last = shape.stage_count - 1;
    /* The first and the last stage have tensors of other sizes, so they stay where they are. */
    const int inner = mrf_max(last - 1, 0),
              most = mrf_min(inner, MRF_CASCADE_MOST_STAGES - shape.stage_count);
    if (count > most) {
        mrf_error_set(error, MRF_INVALID, "'added_stages' can be at most %d for this model", most);
        return NULL;
    }
    if (-count > inner) {
        mrf_error_set(error, MRF_INVALID, "'dropped_stages' can be at most %d for this model", inner);
        return NULL;
    }
    shape.stage_count += count;
    const int cut = count < 0 ? shape.stage_count / 2 : last; /* those in the middle are missed least */
    for (int i = cut; i < shape.stage_count; i++)
        shape.stages[i] = cascade->shape.stages[i - count];
    mrf_cascade *deeper = mrf_cascade_new(&shape, error);
    for (int i = 0; deeper && i < shape.stage_count; i++) {
        const mrf_stage *from = &cascade->stages[i < cut ? i : i - count], *to = &deeper->stages[i];
        for (int name = 0; name < MRF_TENSORS; name++)
            memcpy(deeper->weights + to->tensors[name].offset, cascade->weights + from->tensors[name].offset,
                   mrf_tensor_size(to->tensors[name]) * sizeof(float));
        if (i >= cut && i < cut + count)
            silence(to, deeper->weights);
    }
    if (deeper) {
        memcpy(deeper->weights + deeper->probe.offset, cascade->weights + cascade->probe.offset,
               (cascade->weight_count - cascade->probe.offset) * sizeof(float));
        deeper->has_survey = cascade->has_survey;
    }
    return deeper;
}
