#include "core/restore/solve.h"

#include "core/cascade/cascade.h"
#include "core/inpaint/inpaint.h"

typedef struct {
    mrf_map_options map;
    mrf_mmse_options mmse;
} prior_options;

/* The result refers to `room`. */
static mrf_inpaint_options options_for_prior(const mrf_solve_options *options, prior_options *room) {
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
    return options->method == MRF_METHOD_MMSE ? (mrf_inpaint_options){.mmse = &room->mmse}
                                              : (mrf_inpaint_options){.map = &room->map};
}

bool mrf_solve(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
               mrf_convergence *convergence, mrf_error *error) {
    mrf_convergence unwanted;
    convergence = convergence ? convergence : &unwanted;
    *convergence = (mrf_convergence){0};
    if (!options->model->prior) {
        const int channels = problem->observed.channels;
        const mrf_cascade *cascade = mrf_model_part(options->model, channels);
        return cascade ? mrf_cascade_solve(cascade, problem, context, error)
                       : mrf_fail(error, MRF_INVALID,
                                  "this model has no part for %s pictures; train one from it, or use quality",
                                  channels == 1 ? "grey" : "colour");
    }
    prior_options room;
    const mrf_inpaint_options chosen = options_for_prior(options, &room);
    return mrf_inpaint(options->model->prior, problem, &chosen, context, convergence, error);
}

size_t mrf_solve_bytes(const mrf_solve_options *options, int width, int height, int channels,
                       bool has_missing, int threads) {
    const mrf_prior *prior = options->model->prior;
    const mrf_cascade *cascade = mrf_model_part(options->model, channels);
    if (!prior)
        return cascade ? mrf_cascade_solve_bytes(cascade, width, height) : 0;
    prior_options room;
    const mrf_inpaint_options chosen = options_for_prior(options, &room);
    if (has_missing)
        return mrf_inpaint_bytes(prior, &chosen, width, height, channels, threads);
    return chosen.mmse ? mrf_mmse_solve_bytes(prior, chosen.mmse, width, height, channels, threads)
                       : mrf_map_solve_bytes(prior, chosen.map, width, height, false, threads);
}
