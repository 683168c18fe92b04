#include "core/cascade/parameters.h"

#include "core/cascade/stage.h"

#include <math.h>

/* How far synthesis departs for a unit of its parameters, in gradient steps. */
#define DEPARTURE 0.5F

/* Four patches overlap on each pixel, and filters beyond a basis overlap too. */
static float step_size(const mrf_stage *stage) {
    return 0.25F * fminf(1, (float)(stage->patch - stage->channels) / (float)stage->filters);
}

/* Of each filter, in each channel. In analysis this keeps a constant picture constant. In synthesis it makes
 * a stage move brightness between pixels and neither add nor remove any. */
static void remove_means(const mrf_stage *stage, mrf_tensor_name name, float *values) {
    const mrf_tensor tensor = stage->tensors[name];
    const size_t taps = (size_t)(stage->patch / stage->channels), filters = (size_t)stage->filters;
    const size_t tap_step = name == MRF_ANALYSIS ? filters : 1;
    const size_t filter_step = name == MRF_ANALYSIS ? 1 : (size_t)tensor.columns;
    for (size_t k = 0; k < filters; k++) {
        for (size_t c = 0; c < (size_t)stage->channels; c++) {
            float *filter = values + tensor.offset + k * filter_step + c * taps * tap_step, sum = 0;
            for (size_t tap = 0; tap < taps; tap++)
                sum += filter[tap * tap_step];
            for (size_t tap = 0; tap < taps; tap++)
                filter[tap * tap_step] -= sum / (float)taps;
        }
    }
}

/* The places of one tap of one filter in the two tensors. */
typedef struct {
    size_t analysis, synthesis;
} tap_places;

static tap_places places_of(const mrf_stage *stage, size_t filter, size_t tap) {
    const mrf_tensor analysis = stage->tensors[MRF_ANALYSIS], synthesis = stage->tensors[MRF_SYNTHESIS];
    return (tap_places){analysis.offset + tap * analysis.columns + filter,
                        synthesis.offset + filter * synthesis.columns + tap};
}

static const mrf_tensor_name rooted[] = {MRF_GATHER, MRF_POOL};

void mrf_stage_weights_from(const mrf_stage *stage, const float *parameters, float *weights) {
    remove_means(stage, MRF_ANALYSIS, weights);
    const float step = step_size(stage);
    for (int k = 0; k < stage->filters; k++) {
        for (int tap = 0; tap < stage->patch; tap++) {
            const tap_places at = places_of(stage, k, tap);
            weights[at.synthesis] = -step * (weights[at.analysis] + DEPARTURE * parameters[at.synthesis]);
        }
    }
    remove_means(stage, MRF_SYNTHESIS, weights);
    for (size_t i = 0; i < MRF_COUNT(rooted); i++) {
        const mrf_tensor tensor = stage->tensors[rooted[i]];
        for (size_t at = tensor.offset; at < tensor.offset + mrf_tensor_size(tensor); at++)
            weights[at] *= weights[at];
    }
}

void mrf_stage_parameters_from(const mrf_stage *stage, const float *weights, float *parameters) {
    const float step = step_size(stage);
    for (int k = 0; k < stage->filters; k++) {
        for (int tap = 0; tap < stage->patch; tap++) {
            const tap_places at = places_of(stage, k, tap);
            parameters[at.synthesis] = -(weights[at.synthesis] / step + weights[at.analysis]) / DEPARTURE;
        }
    }
    for (size_t i = 0; i < MRF_COUNT(rooted); i++) {
        const mrf_tensor tensor = stage->tensors[rooted[i]];
        for (size_t at = tensor.offset; at < tensor.offset + mrf_tensor_size(tensor); at++)
            parameters[at] = sqrtf(weights[at]);
    }
}

void mrf_stage_chain_gradient(const mrf_stage *stage, const float *parameters, float *gradient) {
    remove_means(stage, MRF_SYNTHESIS, gradient);
    const float step = step_size(stage);
    for (int k = 0; k < stage->filters; k++) {
        for (int tap = 0; tap < stage->patch; tap++) {
            const tap_places at = places_of(stage, k, tap);
            gradient[at.analysis] -= step * gradient[at.synthesis];
            gradient[at.synthesis] *= -step * DEPARTURE;
        }
    }
    remove_means(stage, MRF_ANALYSIS, gradient);
    for (size_t i = 0; i < MRF_COUNT(rooted); i++) {
        const mrf_tensor tensor = stage->tensors[rooted[i]];
        for (size_t at = tensor.offset; at < tensor.offset + mrf_tensor_size(tensor); at++)
            gradient[at] *= 2 * parameters[at];
    }
}
