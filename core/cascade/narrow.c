#include "core/cascade/narrow.h"

#include "core/cascade/stage.h"

#include <string.h>

#define IDLE_SHARE 1e-5F /* of the greatest worth */

enum { MOST_COLUMNS = 2 * (MRF_CASCADE_MOST_FILTERS + MRF_CASCADE_MOST_GROUPS) + 1 };

bool mrf_cascade_can_narrow(const mrf_cascade *cascade, const mrf_cascade_shape *shape, mrf_error *error) {
    bool fits = shape->stage_count == cascade->shape.stage_count;
    for (int i = 0; fits && i < shape->stage_count; i++) {
        const mrf_stage_shape wide = cascade->shape.stages[i], narrow = shape->stages[i];
        fits = narrow.stride == wide.stride && narrow.filters <= wide.filters && narrow.groups <= wide.groups;
    }
    return fits ||
           mrf_fail(error, MRF_INVALID,
                    "to narrow this part, 'stages' must list its %d stages with their strides, and no "
                    "more filters or groups than they have",
                    cascade->shape.stage_count);
}

/* The `count` units of greatest worth, best first. Returns how many of them are not idle. */
static int choose(const float *worth, int units, int count, int *chosen) {
    for (int unit = 0; unit < units; unit++) {
        int rank = 0;
        for (int other = 0; other < units; other++)
            rank += worth[other] > worth[unit] || (worth[other] == worth[unit] && other < unit);
        if (rank < count)
            chosen[rank] = unit;
    }
    while (count > 1 && worth[chosen[count - 1]] < IDLE_SHARE * worth[chosen[0]])
        count--;
    return count;
}

/* The old place of each of a stage's new units. */
typedef struct {
    int filters[MRF_CASCADE_MOST_FILTERS];
    int weights[2 * MRF_CASCADE_MOST_GROUPS]; /* each u, then each v */
    int contexts[MRF_CASCADE_MOST_GROUPS];    /* each v alone */
    int gains[MOST_COLUMNS];
    int live_contexts;
} selection;

/* A unit is worth the mean square of the loss's derivative by the logarithm of its size. A v that is never
 * positive has none, and cannot learn, so the negative of a live one takes its place. */
static selection select_units(const mrf_stage *from, const mrf_stage *to, const float *weights,
                              const float *squares) {
    const mrf_gain_places wide = mrf_stage_gain_places(from), narrow = mrf_stage_gain_places(to);
    const float *gains = squares + from->tensors[MRF_RESPONSE].offset;
    selection kept = {0};
    float worth[MRF_CASCADE_MOST_FILTERS] = {0};
    for (int k = 0; k < from->filters; k++)
        worth[k] = gains[k] + gains[wide.gamma + k];
    choose(worth, from->filters, to->filters, kept.filters);
    choose(gains + wide.beta, from->groups, to->groups, kept.weights);
    memset(worth, 0, sizeof worth);
    for (size_t i = 0, at = from->tensors[MRF_CONTEXT].offset;
         i < mrf_tensor_size(from->tensors[MRF_CONTEXT]); i++, at++)
        worth[i % (size_t)from->groups] += weights[at] * weights[at] * squares[at];
    kept.live_contexts = choose(worth, from->groups, to->groups, kept.contexts);
    for (int k = 0; k < to->filters; k++) {
        kept.gains[k] = kept.filters[k];
        kept.gains[narrow.gamma + k] = (int)wide.gamma + kept.filters[k];
    }
    for (int g = 0; g < to->groups; g++) {
        kept.contexts[g] = kept.contexts[g % kept.live_contexts];
        kept.weights[to->groups + g] = from->groups + kept.contexts[g];
        kept.gains[narrow.beta + g] = (int)wide.beta + kept.weights[g];
        kept.gains[narrow.bias + g] = (int)wide.bias + kept.contexts[g];
    }
    kept.gains[narrow.lambda] = (int)wide.lambda;
    return kept;
}

/* NULL takes the rows or the columns as they are. */
static void copy_tensor(const float *wide, mrf_tensor from, const int *rows, const int *columns,
                        float *narrow, mrf_tensor to) {
    for (int row = 0; row < to.rows; row++)
        for (int column = 0; column < to.columns; column++)
            narrow[to.offset + (size_t)row * to.columns + column] =
                wide[from.offset + (size_t)(rows ? rows[row] : row) * from.columns +
                     (columns ? columns[column] : column)];
}

/* The v of group g becomes max(0, −z) for max(0, z), and starts without effect. */
static void negate_context(const mrf_stage *stage, size_t g, float *weights) {
    for (int name = MRF_CONTEXT; name <= MRF_STEERING; name++) {
        const mrf_tensor tensor = stage->tensors[name];
        const size_t column = name >= MRF_RESPONSE ? mrf_stage_gain_places(stage).bias + g : g;
        for (size_t row = 0; row < (size_t)tensor.rows; row++)
            weights[tensor.offset + row * tensor.columns + column] *= -1;
    }
    memset(weights + stage->tensors[MRF_SPREAD].offset + (stage->groups + g) * stage->filters, 0,
           sizeof(float) * stage->filters);
}

static void narrow_stage(const mrf_cascade *cascade, int index, const float *squares,
                         const mrf_cascade *narrow) {
    const mrf_stage *from = &cascade->stages[index], *to = &narrow->stages[index];
    const selection kept = select_units(from, to, cascade->weights, squares);
    const int *const places[MRF_TENSORS][2] = {
        [MRF_ANALYSIS] = {NULL, kept.filters},
        [MRF_GATHER] = {kept.filters, kept.weights},
        [MRF_CONTEXT_IN] = {kept.weights, kept.contexts},
        [MRF_SPREAD] = {kept.weights, kept.filters},
        [MRF_SYNTHESIS] = {kept.filters, NULL},
        [MRF_POOL] = {NULL, kept.weights},
        [MRF_CONTEXT] = {NULL, kept.contexts},
        [MRF_GUIDANCE] = {NULL, kept.contexts},
        [MRF_RESPONSE] = {NULL, kept.gains},
        [MRF_STEERING] = {NULL, kept.gains},
    };
    for (int name = 0; name < MRF_TENSORS; name++)
        copy_tensor(cascade->weights, from->tensors[name], places[name][0], places[name][1], narrow->weights,
                    to->tensors[name]);
    for (int g = kept.live_contexts; g < to->groups; g++)
        negate_context(to, (size_t)g, narrow->weights);
    for (int i = 0; index + 1 == narrow->shape.stage_count && i < to->groups + kept.live_contexts; i++)
        narrow->weights[narrow->probe.offset + i] = cascade->weights[cascade->probe.offset + kept.weights[i]];
}

mrf_cascade *mrf_cascade_narrowed(const mrf_cascade *cascade, const mrf_cascade_shape *shape,
                                  const float *squares, mrf_error *error) {
    mrf_cascade *narrow =
        mrf_cascade_can_narrow(cascade, shape, error) ? mrf_cascade_new(shape, error) : NULL;
    if (!narrow)
        return NULL;
    for (int i = 0; i < shape->stage_count; i++)
        narrow_stage(cascade, i, squares, narrow);
    /* The probe's weights for the features, and the survey. */
    memcpy(narrow->weights + narrow->survey_offset - MRF_MOST_FEATURES,
           cascade->weights + cascade->survey_offset - MRF_MOST_FEATURES,
           (MRF_MOST_FEATURES + mrf_survey_weight_count()) * sizeof(float));
    narrow->has_survey = cascade->has_survey;
    return narrow;
}
