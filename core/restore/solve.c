#include "core/restore/solve.h"

static mrf_map_options map_options(const mrf_solve_options *options) {
    return (mrf_map_options){.lambda = options->lambda,
                             .steps = options->steps,
                             .solver = options->use_cholesky ? MRF_SOLVER_CHOLESKY : MRF_SOLVER_AUTO,
                             .structures = options->structures};
}

bool mrf_solve(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
               mrf_convergence *convergence, mrf_error *error) {
    if (convergence)
        *convergence = (mrf_convergence){0};
    if (!options->model->prior || options->method != MRF_METHOD_MAP)
        return mrf_fail(error, MRF_INVALID, "this build solves priors by MAP only");
    const mrf_map_options map = map_options(options);
    return mrf_map_solve(options->model->prior, problem, &map, context, error);
}

size_t mrf_solve_bytes(const mrf_solve_options *options, int width, int height, int channels,
                       bool has_missing, int threads) {
    (void)channels;
    const mrf_map_options map = map_options(options);
    return mrf_map_solve_bytes(options->model->prior, &map, width, height, has_missing, threads);
}
