#include "core/base/numbers.h"
#include "core/inpaint/inpaint.h"
#include "core/kinds/kind.h"

#include <stdlib.h>

#define REACH 96 /* in pixels: beyond it a solve feels next to nothing */

/* Seconds of one core, for each sample. */
#define MAP_SECONDS_A_TAP 1.5e-10   /* in each step */
#define MMSE_SECONDS_A_TAP 4e-7     /* until the chains agree */
#define CHOLESKY_SECONDS_A_TAP 3e-8 /* in each step or sample */
#define USUAL_SAMPLES 200

typedef struct {
    mrf_map_options map;
    mrf_mmse_options mmse;
} prior_options;

/* The result refers to `room`. */
static mrf_prior_method options_for_prior(const mrf_solve_options *options, prior_options *room) {
    const mrf_solver solver = options->use_cholesky ? MRF_SOLVER_CHOLESKY : MRF_SOLVER_AUTO;
    room->map = (mrf_map_options){.lambda = options->lambda,
                                  .steps = options->steps,
                                  .solver = solver,
                                  .structures = options->structures};
    room->mmse = (mrf_mmse_options){.seed = options->seed,
                                    .chains = options->chains,
                                    .max_samples = options->max_samples,
                                    .solver = solver,
                                    .structures = options->structures};
    return options->method == MRF_METHOD_MMSE ? (mrf_prior_method){.mmse = &room->mmse}
                                              : (mrf_prior_method){.map = &room->map};
}

static bool takes(const mrf_model *model, int channels) {
    (void)model, (void)channels;
    return true;
}

static const float *survey(const mrf_model *model, int channels) {
    (void)model, (void)channels;
    return NULL;
}

static int reach(const mrf_model *model, int channels) {
    (void)model, (void)channels;
    return REACH;
}

static bool solve(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
                  mrf_convergence *convergence, mrf_error *error) {
    prior_options room;
    const mrf_prior_method chosen = options_for_prior(options, &room);
    return mrf_prior_solve(options->model->prior, problem, &chosen, context, convergence, error);
}

static size_t bytes(const mrf_solve_options *options, mrf_solve_size size) {
    const mrf_prior *prior = options->model->prior;
    prior_options room;
    const mrf_prior_method chosen = options_for_prior(options, &room);
    if (size.has_missing)
        return mrf_inpaint_bytes(prior, &chosen, size.width, size.height, size.channels, size.threads);
    return chosen.mmse ? mrf_mmse_solve_bytes(prior, chosen.mmse, size.width, size.height, size.channels,
                                              size.threads)
                       : mrf_map_solve_bytes(prior, chosen.map, size.width, size.height, false, size.threads);
}

static double seconds(const mrf_solve_options *options) {
    const mrf_prior *prior = options->model->prior;
    const double taps = mrf_prior_taps(prior);
    if (options->method == MRF_METHOD_MAP)
        return taps * (options->use_cholesky ? CHOLESKY_SECONDS_A_TAP : MAP_SECONDS_A_TAP) *
               (options->steps ? options->steps : mrf_prior_tuning(prior, 25).steps);
    const double samples =
        mrf_min(options->max_samples ? options->max_samples : USUAL_SAMPLES, USUAL_SAMPLES);
    return taps * samples *
           (options->use_cholesky ? CHOLESKY_SECONDS_A_TAP : MMSE_SECONDS_A_TAP / USUAL_SAMPLES);
}

static void release(mrf_model *model) {
    free(model->prior);
}

const mrf_kind_table mrf_prior_table = {true, takes, survey, reach, solve, bytes, seconds, release};
