#include "core/cascade/cascade.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cascade/condition.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_WEIGHT 1e4F

static bool is_width(int value, int low, int high) {
    return value >= low && value <= high && value % MRF_CASCADE_WIDTH_STEP == 0;
}

static bool check_shape(const mrf_cascade_shape *shape, mrf_error *error) {
    const int step = MRF_CASCADE_WIDTH_STEP;
    if (shape->channels != 1 && shape->channels != 3)
        return mrf_fail(error, MRF_INVALID, "'channels' must be 1 or 3");
    if (!is_width(shape->hidden, 0, MRF_CASCADE_MOST_HIDDEN))
        return mrf_fail(error, MRF_INVALID, "'hidden' must be a multiple of %d from 0 to %d", step,
                        MRF_CASCADE_MOST_HIDDEN);
    if (shape->stage_count < 1 || shape->stage_count > MRF_CASCADE_MOST_STAGES)
        return mrf_fail(error, MRF_INVALID, "'stages' must hold 1 to %d stages", MRF_CASCADE_MOST_STAGES);
    for (int i = 0; i < shape->stage_count; i++) {
        const mrf_stage_shape stage = shape->stages[i];
        if ((stage.stride != 2 && stage.stride != 4) ||
            !is_width(stage.filters, step, MRF_CASCADE_MOST_FILTERS) ||
            !is_width(stage.groups, step, MRF_CASCADE_MOST_GROUPS))
            return mrf_fail(error, MRF_INVALID,
                            "'stages[%d]' must be [stride, filters, groups], with a stride of 2 or 4, and up "
                            "to %d filters and %d groups in multiples of %d",
                            i, MRF_CASCADE_MOST_FILTERS, MRF_CASCADE_MOST_GROUPS, step);
    }
    return true;
}

static void place(mrf_tensor *tensor, size_t *offset) {
    tensor->offset = *offset;
    *offset += mrf_tensor_size(*tensor);
}

static mrf_stage lay_out_stage(const mrf_cascade_shape *shape, int index, size_t *offset) {
    const int stride = shape->stages[index].stride, filters = shape->stages[index].filters;
    const int groups = shape->stages[index].groups, patch = 4 * stride * stride * shape->channels;
    const int read = index > 0 ? shape->hidden : 0,
              written = index + 1 < shape->stage_count ? shape->hidden : 0;
    mrf_stage stage = {
        stride,
        filters,
        groups,
        shape->channels,
        patch,
        read,
        written,
        {
            [MRF_ANALYSIS] = {0, patch + read, filters},
            [MRF_GATHER] = {0, filters, groups},
            [MRF_CONTEXT_IN] = {0, groups, groups},
            [MRF_SPREAD] = {0, 2 * groups, filters},
            [MRF_SYNTHESIS] = {0, filters, patch + written},
            [MRF_POOL] = {0, 9, groups},
            [MRF_CONTEXT] = {0, 9, groups},
            [MRF_GUIDANCE] = {0, mrf_guide_count(shape->channels), groups},
            [MRF_RESPONSE] = {0, mrf_feature_count(shape->channels), 2 * filters + 2 * groups + 1},
            [MRF_STEERING] = {0, MRF_CODES, 2 * filters + 2 * groups},
        }};
    for (int i = 0; i < MRF_STEERING; i++)
        place(&stage.tensors[i], offset);
    return stage;
}

static void lay_out(mrf_cascade *cascade) {
    const mrf_cascade_shape *shape = &cascade->shape;
    size_t *offset = &cascade->weight_count;
    for (int i = 0; i < shape->stage_count; i++)
        cascade->stages[i] = lay_out_stage(shape, i, offset);
    cascade->stage_weight_count = *offset;
    for (int i = 0; i < shape->stage_count; i++)
        place(&cascade->stages[i].tensors[MRF_STEERING], offset);
    cascade->probe = (mrf_tensor){0, 1, 2 * shape->stages[shape->stage_count - 1].groups + MRF_MOST_FEATURES};
    place(&cascade->probe, offset);
    cascade->survey_offset = *offset;
    *offset += mrf_survey_weight_count();
}

mrf_cascade *mrf_cascade_new(const mrf_cascade_shape *shape, mrf_error *error) {
    if (!check_shape(shape, error))
        return NULL;
    mrf_cascade *cascade = calloc(1, sizeof *cascade);
    if (cascade) {
        cascade->shape = *shape;
        lay_out(cascade);
        cascade->weights = mrf_allocate_zeroed(cascade->weight_count, sizeof(float));
    }
    if (cascade && cascade->weights)
        return cascade;
    free(cascade);
    (void)mrf_out_of_memory(error);
    return NULL;
}

mrf_cascade *mrf_cascade_copy(const mrf_cascade *cascade, mrf_error *error) {
    mrf_cascade *copy = mrf_cascade_new(&cascade->shape, error);
    if (copy) {
        memcpy(copy->weights, cascade->weights, cascade->weight_count * sizeof(float));
        copy->has_survey = cascade->has_survey;
    }
    return copy;
}

void mrf_cascade_free(mrf_cascade *cascade) {
    if (cascade)
        mrf_free(cascade->weights);
    free(cascade);
}

static bool check_range(const mrf_cascade *cascade, size_t first, size_t count, float lowest,
                        mrf_error *error) {
    const size_t own = cascade->stage_weight_count;
    for (size_t i = first; i < first + count; i++)
        if (!(cascade->weights[i] >= lowest && cascade->weights[i] <= LARGEST_WEIGHT))
            return mrf_fail(error, MRF_INVALID, "value %zu of '%s' is %g, and must lie from %g to %g",
                            i < own ? i : i - own, i < own ? "weights" : "survey", cascade->weights[i],
                            lowest, LARGEST_WEIGHT);
    return true;
}

bool mrf_cascade_check_weights(const mrf_cascade *cascade, mrf_error *error) {
    bool ok = check_range(cascade, 0, cascade->weight_count, -LARGEST_WEIGHT, error);
    for (int i = 0; ok && i < cascade->shape.stage_count; i++) {
        const mrf_tensor gather = cascade->stages[i].tensors[MRF_GATHER],
                         pool = cascade->stages[i].tensors[MRF_POOL];
        ok = check_range(cascade, gather.offset, mrf_tensor_size(gather), 0, error) &&
             check_range(cascade, pool.offset, mrf_tensor_size(pool), 0, error);
    }
    return ok;
}

/* A stage's patches reach 1.5 strides each way and their weights 2 more. The bound looks 3 cells further. */
int mrf_cascade_reach(const mrf_cascade *cascade) {
    int reach = 3 * MRF_CELL;
    for (int i = 0; i < cascade->shape.stage_count; i++)
        reach += 4 * cascade->stages[i].stride;
    return reach;
}

double mrf_cascade_flops(const mrf_cascade *cascade) {
    double flops = 0;
    for (int i = 0; i < cascade->shape.stage_count; i++) {
        const mrf_stage *stage = &cascade->stages[i];
        const size_t weights = stage->tensors[MRF_RESPONSE].offset - stage->tensors[MRF_ANALYSIS].offset;
        flops += 2.0 * (double)weights / (stage->stride * stage->stride);
    }
    return flops;
}
