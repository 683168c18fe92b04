#include "core/base/memory.h"
#include "server/models/shipped.h"
#include "server/restore/burst.h"
#include "server/restore/mask.h"
#include "server/restore/reply.h"
#include "server/restore/selection.h"
#include "server/support/clock.h"

#include <stdlib.h>

/* Where progress stands after each stage. */
#define DECODED 0.03
#define ANALYSED 0.05
#define SOLVED 0.95

/* All that a run allocates. */
typedef struct {
    request_plan plan;
    picture upload;
    uint8_t *mask;
    int *page_channels, *page_tracks;
    mrf_input input;
    mrf_analysis analysis;
    mrf_restoration restoration;
} run_state;

static bool decode(run_state *run, const mrf_context *context, mrf_error *error) {
    const restore_request *request = run->plan.request;
    const double first = DECODED / mrf_max(request->burst_count, 1);
    const mrf_context step = mrf_context_part(context, 0, first),
                      rest = mrf_context_part(context, first, DECODED);
    return picture_decode(request->file, request->file_size, &run->plan.reading, &step, &run->upload,
                          error) &&
           burst_decode(&run->plan, &rest, &run->upload, error) &&
           selection_check_pages(&run->plan, &run->upload, error) &&
           (!request->mask || (run->mask = mask_decode(request, &run->upload, &step, error)));
}

static bool refuses(const mrf_model *model, int channels) {
    return model && !mrf_table_of(model)->takes(model, channels);
}

static bool analyse(run_state *run, const mrf_context *context, mrf_error *error) {
    const restore_request *request = run->plan.request;
    const restore_parameters *given = request->parameters;
    const int page_count = run->upload.page_count;
    if (!(run->page_channels = mrf_allocate_zeroed((size_t)page_count, sizeof(int))) ||
        !(run->page_tracks = mrf_allocate_zeroed((size_t)page_count, sizeof(int))))
        return mrf_out_of_memory(error);
    for (int page = 0; page < page_count; page++) {
        run->page_channels[page] = picture_page_channel(&run->upload, page);
        run->page_tracks[page] = picture_page_track(&run->upload, page);
    }
    run->input =
        (mrf_input){.pages = run->upload.pages,
                    .page_count = page_count,
                    .page_channels = run->page_channels,
                    .page_tracks = run->page_tracks,
                    .mask = run->mask,
                    .sigma = run->plan.sigma,
                    .is_independent = given->channels == RESTORE_INDEPENDENT || refuses(request->model, 3),
                    .needs_colour = refuses(request->model, 1),
                    .keeps_outliers = given->outliers == RESTORE_KEEP_OUTLIERS};
    const mrf_context step = mrf_context_part(context, DECODED, ANALYSED);
    return (run->plan.sigma == 0 || surveys_of(request->model, &run->input.surveys, error)) &&
           mrf_analyse(&run->input, &step, &run->analysis, error);
}

static bool solve(run_state *run, const mrf_context *context, restore_result *result, mrf_error *error) {
    result->sigma = mrf_analysis_sigma(&run->analysis);
    if (run->plan.request->kind == RESTORE_MEASURE)
        return true;
    const mrf_context step = mrf_context_part(context, ANALYSED, SOLVED);
    if (!mrf_restore(&run->analysis, &run->plan.options, &step, &run->restoration, error))
        return false;
    result->method = run->plan.options.solving.method;
    result->sigma = run->restoration.sigma;
    result->convergence = run->restoration.convergence;
    return true;
}

static bool encode(run_state *run, const mrf_context *context, restore_result *result, mrf_error *error) {
    if (run->plan.request->kind == RESTORE_MEASURE)
        return reply_with_measurement(&run->analysis, result, error);
    for (int page = 0; page < run->upload.page_count; page++)
        mrf_image_free(&run->upload.pages[page]);
    if (!excerpt_restate_metadata(run->upload.metadata, &run->plan.excerpt, error))
        return false;
    for (int i = 0; i < MRF_VIEW_KINDS; i++) {
        const int kind = (run->plan.request->parameters->output + i) % MRF_VIEW_KINDS;
        const mrf_context step = mrf_context_part(context, i ? 1 : SOLVED, 1);
        if (run->plan.options.wants[kind] &&
            !reply_with_view(&run->plan, &run->upload, &run->restoration.views[kind], &step, result, error))
            return false;
    }
    return true;
}

static double lap(double *last) {
    const double before = *last;
    *last = clock_seconds();
    return *last - before;
}

bool restore_run(const restore_request *request, const mrf_context *context, restore_result *result,
                 mrf_error *error) {
    *result = (restore_result){0};
    run_state run = {0};
    double time = clock_seconds();
    bool succeeded = plan_request(request, &run.plan, error) && decode(&run, context, error);
    result->pixels = run.plan.header.pixels;
    result->decode_seconds = lap(&time);
    succeeded = succeeded && analyse(&run, context, error) && solve(&run, context, result, error);
    result->solve_seconds = lap(&time);
    succeeded = succeeded && encode(&run, context, result, error);
    result->encode_seconds = lap(&time);

    mrf_restoration_free(&run.restoration);
    mrf_analysis_free(&run.analysis);
    mrf_free(run.page_channels);
    mrf_free(run.page_tracks);
    mrf_free(run.mask);
    picture_free(&run.upload);
    if (!succeeded)
        restore_result_free(result);
    return succeeded;
}

json_t *restore_metrics(const restore_result *result) {
    json_t *metrics =
        json_pack("{sf sI sf sf sf}", "sigma", result->sigma, "pixels", (json_int_t)result->pixels,
                  "decode_seconds", result->decode_seconds, "solve_seconds", result->solve_seconds,
                  "encode_seconds", result->encode_seconds);
    if (!metrics || result->method != MRF_METHOD_MMSE)
        return metrics;
    const mrf_convergence *chains = &result->convergence;
    if (json_object_update_new(metrics, json_pack("{si sf sb}", "samples", chains->samples, "r_hat",
                                                  chains->r_hat, "converged", chains->has_converged)) == 0)
        return metrics;
    json_decref(metrics);
    return NULL;
}

void restore_result_free(restore_result *result) {
    for (int i = 0; i < result->view_count; i++)
        free(result->views[i].file.data);
    *result = (restore_result){0};
}
