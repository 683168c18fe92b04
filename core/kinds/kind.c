#include "core/kinds/kind.h"

const mrf_kind_table *mrf_table_of(const mrf_model *model) {
    static const mrf_kind_table *const tables[] = {[MRF_KIND_RD] = &mrf_prior_table,
                                                   [MRF_KIND_FOE] = &mrf_prior_table,
                                                   [MRF_KIND_GSM] = &mrf_prior_table,
                                                   [MRF_KIND_CASCADE] = &mrf_cascade_table};
    return tables[model->kind];
}

bool mrf_solve(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
               mrf_convergence *convergence, mrf_error *error) {
    mrf_convergence unwanted;
    convergence = convergence ? convergence : &unwanted;
    *convergence = (mrf_convergence){0};
    const mrf_kind_table *table = mrf_table_of(options->model);
    const int channels = problem->observed.channels;
    return table->takes(options->model, channels)
               ? table->solve(options, problem, context, convergence, error)
               : mrf_fail(error, MRF_INVALID,
                          "this model has no part for %s pictures; train one from it, or use quality",
                          channels == 1 ? "grey" : "colour");
}

size_t mrf_solve_bytes(const mrf_solve_options *options, int width, int height, int channels,
                       bool has_missing, int threads) {
    return mrf_table_of(options->model)
        ->bytes(options, (mrf_solve_size){width, height, channels, has_missing, threads});
}

void mrf_model_free(mrf_model *model) {
    mrf_table_of(model)->free(model);
    *model = (mrf_model){0};
}
