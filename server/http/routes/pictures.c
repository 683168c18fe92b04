/* /v1/denoise, /v1/merge, /v1/inpaint and /v1/noise. */
#include "core/frames/merge.h"
#include "server/http/routes/model_lookup.h"
#include "server/http/routes/result_headers.h"
#include "server/http/routes/submissions.h"
#include "server/http/routes/table.h"
#include "server/support/clock.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    restore_parameters parameters;
    restore_request order;
    restore_file files[MRF_MOST_FRAMES];
    double queued_at;
} restoration;

static void free_restoration(void *state) {
    restoration *call = state;
    fields_free(&restore_parameter_table, &call->parameters);
    free(call);
}

static bool take_file(const http_file *file, restoration *call, int *count, mrf_error *error) {
    restore_request *order = &call->order;
    const bool is_mask = strcmp(file->field, "mask") == 0;
    if (!is_mask && strcmp(file->field, "image") != 0)
        return mrf_fail(error, MRF_INVALID, "the form has a file called '%.60s'; call it 'image' or 'mask'",
                        file->field);
    if (is_mask ? order->mask != NULL : *count > 0 && order->kind != RESTORE_MERGE)
        return mrf_fail(error, MRF_INVALID, "the form has '%s' twice; send one picture a request%s",
                        file->field, is_mask ? "" : ", or a burst to /v1/merge");
    if (file->size == 0)
        return mrf_fail(error, MRF_INVALID, "the form's '%s' is empty; send a file, as curl -F %s=@FILE does",
                        file->field, file->field);
    if (is_mask) {
        order->mask = file->bytes;
        order->mask_size = file->size;
        return true;
    }
    if (*count == MRF_MOST_FRAMES)
        return mrf_fail(error, MRF_TOO_LARGE, "a merge takes up to %d pictures; send fewer", MRF_MOST_FRAMES);
    call->files[(*count)++] = (restore_file){file->bytes, file->size};
    return true;
}

static bool take_files(const http_request *request, restoration *call, mrf_error *error) {
    int count = request->body.size > 0;
    call->files[0] = (restore_file){request->body.bytes, request->body.size};
    for (size_t i = 0; i < request->file_count; i++)
        if (!take_file(&request->files[i], call, &count, error))
            return false;
    return count > 0 ? restore_take_files(&call->order, call->files, count, error)
                     : mrf_fail(error, MRF_INVALID,
                                "there is no picture; send it as the body, or as 'image' in a form");
}

static bool reply_with(http_request *request, restore_result *result, double queue_seconds,
                       mrf_error *error) {
    restore_view *view = &result->views[0];
    void *bytes = view->file.data;
    view->file.data = NULL;
    if (!http_reply_bytes(request, 200, view->content_type, bytes, view->file.size, error))
        return false;
    for (int i = 0; i < view->header_count; i++)
        if (!http_add_header(request, view->headers[i].name, view->headers[i].value, error))
            return false;
    const restoration *call = request->state;
    return add_result_name(request, upload_name_of(request, call->order.file).text,
                           restore_kind_names[call->order.kind], restore_output_names[view->output],
                           view->content_type, error) &&
           add_server_timing(request, queue_seconds, result->decode_seconds, result->solve_seconds,
                             result->encode_seconds, error);
}

static bool admit(http_request *request, const restore_request *order, mrf_error *error) {
    const double most_seconds = request->service->settings->max_work_seconds;
    restore_cost cost;
    if (!restore_plan(order, &cost, error))
        return false;
    if (cost.core_seconds > most_seconds)
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "this would take about %.3g seconds of computing, over the %g of max_work_seconds; "
                        "send it as a job with async=true, or choose a faster model",
                        cost.core_seconds, most_seconds);
    work_expect_seconds(request->work, cost.core_seconds);
    return work_claim_memory(request->work, cost.memory_bytes, error);
}

static bool run_and_reply(http_request *request, restoration *call, mrf_error *error) {
    const double queue_seconds = clock_seconds() - call->queued_at;
    restore_result result;
    if (!restore_run(&call->order, request->context, &result, error))
        return false;
    request->service->pixels += result.pixels;
    const bool has_replied = reply_with(request, &result, queue_seconds, error);
    restore_result_free(&result);
    return has_replied;
}

static bool restore_now(http_request *request, mrf_error *error) {
    restoration *call = request->state;
    const char *name = restore_model_name(call->order.kind, &call->parameters);
    const named_model *model = name ? acquire_chosen_model(request, name, error) : NULL;
    if (name && !model)
        return false;
    call->order.model = model ? &model->model : NULL;
    const bool succeeded = admit(request, &call->order, error) && run_and_reply(request, call, error);
    named_model_release(model);
    return succeeded;
}

static bool restore_later(http_request *request, mrf_error *error) {
    return submit_restoration(request, &((restoration *)request->state)->order, error);
}

/* The table lacks `async`, which is no concern of the work itself. */
static bool check_names(const http_request *request, mrf_error *error) {
    const char *name;
    const json_t *value;
    json_object_foreach(request->parameters, name, value) {
        mrf_error cause;
        if (!fields_find(&restore_parameter_table, name, &cause))
            return mrf_fail(error, cause.status, "%.500s, async", cause.detail);
    }
    return true;
}

static bool begin(http_request *request, restore_kind kind, mrf_error *error) {
    restoration *call = calloc(1, sizeof *call);
    if (!call)
        return mrf_out_of_memory(error);
    request->state = call;
    request->release = free_restoration;
    call->queued_at = clock_seconds();
    call->order = (restore_request){.kind = kind,
                                    .parameters = &call->parameters,
                                    .limits = settings_picture_limits(request->service->settings),
                                    .workers = request->service->settings->workers,
                                    .structures = request->service->structures};
    bool is_job = false;
    return (kind == RESTORE_MEASURE || (wants_job(request, &is_job, error) && check_names(request, error))) &&
           fields_initialise(&restore_parameter_table, &call->parameters, error) &&
           fields_set_object(&restore_parameter_table, &call->parameters, request->parameters, error) &&
           take_files(request, call, error) &&
           (is_job ? http_then(request, HTTP_BLOCKING, restore_later)
                   : http_then(request, HTTP_WORKER, restore_now));
}

bool route_denoise(http_request *request, mrf_error *error) {
    return begin(request, RESTORE_DENOISE, error);
}

bool route_merge(http_request *request, mrf_error *error) {
    return begin(request, RESTORE_MERGE, error);
}

bool route_inpaint(http_request *request, mrf_error *error) {
    return begin(request, RESTORE_INPAINT, error);
}

bool route_noise(http_request *request, mrf_error *error) {
    return begin(request, RESTORE_MEASURE, error);
}
