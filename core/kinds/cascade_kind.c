#include "core/cascade/cascade.h"
#include "core/kinds/kind.h"

#define FLOPS_A_SECOND 1.5e11

static bool takes(const mrf_model *model, int channels) {
    return mrf_model_part(model, channels) != NULL;
}

static const float *survey(const mrf_model *model, int channels) {
    return mrf_cascade_survey(mrf_model_part(model, channels));
}

static int reach(const mrf_model *model, int channels) {
    return takes(model, channels) ? mrf_cascade_reach(mrf_model_part(model, channels)) : 0;
}

static bool solve(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
                  mrf_convergence *convergence, mrf_error *error) {
    (void)convergence;
    return mrf_cascade_solve(mrf_model_part(options->model, problem->observed.channels), problem, context,
                             error);
}

static size_t bytes(const mrf_solve_options *options, mrf_solve_size size) {
    const mrf_cascade *cascade = mrf_model_part(options->model, size.channels);
    return cascade ? mrf_cascade_solve_bytes(cascade, size.width, size.height) : 0;
}

static double seconds(const mrf_solve_options *options) {
    return mrf_cascade_flops(options->model->grey ? options->model->grey : options->model->colour) /
           FLOPS_A_SECOND;
}

static void release(mrf_model *model) {
    mrf_cascade_free(model->grey);
    mrf_cascade_free(model->colour);
}

const mrf_kind_table mrf_cascade_table = {false, takes, survey, reach, solve, bytes, seconds, release};
