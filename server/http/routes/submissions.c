/* The requests that make jobs. All that can be checked is checked before the 202. */
#include "server/http/routes/submissions.h"

#include "core/frames/merge.h"
#include "server/datasets/contents.h"
#include "server/evaluation/evaluation.h"
#include "server/http/routes/common.h"
#include "server/http/routes/jobs.h"
#include "server/http/routes/model_lookup.h"
#include "server/http/routes/result_headers.h"
#include "server/http/routes/table.h"
#include "server/jobs/kinds.h"
#include "server/models/model_json.h"
#include "server/store/datasets.h"
#include "server/store/jobs.h"
#include "server/support/json.h"

#include <string.h>

#define QUICK_CORE_SECONDS 2

static bool take_flag(http_request *request, const char *name, bool *flag, mrf_error *error) {
    const char *text = row_text(request->parameters, name);
    const field_table table = {"parameter", &(field){.name = name, .type = FIELD_BOOL}, 1};
    const bool ok = !text || fields_set_text(&table, flag, name, text, error);
    json_object_del(request->parameters, name);
    return ok;
}

static bool prefers_job(const http_request *request) {
    return http_header_lists(request, "Prefer", "respond-async");
}

bool wants_job(http_request *request, bool *is_wanted, mrf_error *error) {
    *is_wanted = prefers_job(request);
    return take_flag(request, "async", is_wanted, error);
}

/* `model` may be NULL. */
static bool submit(http_request *request, job_submission job, const named_model *model, mrf_error *error) {
    const char *key = http_header(request, "Idempotency-Key");
    job.owner = request->caller.name;
    job.idempotency_key = key && key[0] ? key : NULL;
    job.model = model && model->origin == MODEL_ADDED ? model->name : NULL;
    return pool_could_hold(request->service->pool, job.memory_bytes, error) &&
           reply_with_job(request, 202, store_submit(store_of(request), &job, error), error);
}

static bool submit_planned(http_request *request, const restore_request *order, const named_model *model,
                           const restore_cost *cost, mrf_error *error) {
    json_t *parameters = fields_to_json(&restore_parameter_table, order->parameters);
    json_t *info = json_pack("{sI sf}", "memory_bytes", (json_int_t)cost->memory_bytes, "core_seconds",
                             cost->core_seconds);
    store_file inputs[MRF_MOST_FRAMES + 1];
    job_input_name names[MRF_MOST_FRAMES];
    size_t count = 0, input_bytes = order->mask_size;
    for (; count < (size_t)order->burst_count; count++) {
        names[count] = job_image_input((int)count);
        inputs[count] = (store_file){names[count].text, order->burst[count].bytes, order->burst[count].size,
                                     count ? NULL : info};
        input_bytes += inputs[count].size;
    }
    if (order->mask)
        inputs[count++] = (store_file){JOB_MASK_INPUT, order->mask, order->mask_size, NULL};
    const upload_name name = upload_name_of(request, order->file);
    const job_submission job = {.kind = restore_kind_names[order->kind],
                                .lane = cost->core_seconds > QUICK_CORE_SECONDS ? LANE_LONG : LANE_QUICK,
                                .parameters = parameters,
                                .inputs = inputs,
                                .input_count = count,
                                .memory_bytes = cost->memory_bytes + input_bytes,
                                .file_name = name.text[0] ? name.text : NULL};
    /* Named outright, in case a later version has another default. */
    const bool ok = info && json_object_set_new(parameters, "model", json_string(model->name)) == 0
                        ? submit(request, job, model, error)
                        : mrf_out_of_memory(error);
    json_decref(parameters);
    json_decref(info);
    return ok;
}

bool submit_restoration(http_request *request, const restore_request *order, mrf_error *error) {
    const named_model *model =
        acquire_chosen_model(request, restore_model_name(order->kind, order->parameters), error);
    if (!model)
        return false;
    restore_request whole = *order;
    whole.model = &model->model;
    whole.keeps_other_views = true;
    restore_cost cost;
    const bool ok =
        restore_plan(&whole, &cost, error) && submit_planned(request, &whole, model, &cost, error);
    named_model_release(model);
    return ok &&
           (!prefers_job(request) || http_add_header(request, "Preference-Applied", "respond-async", error));
}

static json_t *read_object(const http_request *request, mrf_error *error) {
    json_t *body = json_from_bytes(request->body.bytes, request->body.size, "the body", error);
    if (!body || json_is_object(body))
        return body;
    json_decref(body);
    mrf_error_set(error, MRF_INVALID, "the body must be a JSON object");
    return NULL;
}

static bool check_no_query(const http_request *request, mrf_error *error) {
    const char *name = json_object_iter_key(json_object_iter(request->parameters));
    return !name || mrf_fail(error, MRF_INVALID, "the parameter '%.60s' belongs in the JSON body", name);
}

/* `noun` is what the field names. */
static const char *required_name(const json_t *body, const char *key, const char *noun, mrf_error *error) {
    const char *name = row_text(body, key);
    if (!name)
        mrf_error_set(error, MRF_INVALID, "the field '%s' is required, and must be a %s's name", key, noun);
    return name && check_name_form(noun, name, error) ? name : NULL;
}

/* Also adds the memory for its pictures to the job's. */
static bool check_dataset(const http_request *request, job_submission *job, mrf_error *error) {
    json_t *listing = store_dataset(store_of(request), request->caller.name, job->dataset, error);
    dataset_contents contents = {0};
    const bool ok =
        listing && dataset_sort_out(listing, "", &contents, error) && dataset_check_usable(&contents, error);
    job->memory_bytes += contents.memory_bytes;
    dataset_contents_free(&contents);
    json_decref(listing);
    return ok;
}

static bool check_start(const json_t *recipe, const named_model *from, mrf_error *error) {
    const char *kind = from ? model_kind_name(from->model.kind) : NULL;
    return !from || strcmp(kind, row_text(recipe, "kind")) == 0 ||
           mrf_fail(error, MRF_INVALID, "'from' names a model of the kind %s, so 'kind' must be %s too", kind,
                    kind);
}

static bool submit_training(http_request *request, const json_t *recipe, mrf_error *error) {
    job_submission job = {.kind = training_job.name,
                          .lane = LANE_TRAINING,
                          .parameters = recipe,
                          .replaces_model = json_is_true(json_object_get(recipe, "replace"))};
    bool is_async = true;
    /* Whether an added model has the name is for the store to say. */
    if (!take_flag(request, "replace", &job.replaces_model, error) ||
        !take_flag(request, "async", &is_async, error) || !check_no_query(request, error) ||
        !(job.new_model = required_name(recipe, "name", "model", error)) ||
        !(job.dataset = required_name(recipe, "dataset", "dataset", error)) ||
        !training_check_recipe(recipe, error) ||
        !model_registry_check_name(request->service->models, job.new_model, true, error))
        return false;
    const char *from_name = row_text(recipe, "from");
    const named_model *from = from_name ? acquire_chosen_model(request, from_name, error) : NULL;
    job.memory_bytes =
        training_bytes(recipe, from ? &from->model : NULL, request->service->settings->workers);
    const bool ok = (from || !from_name) && check_start(recipe, from, error) &&
                    check_dataset(request, &job, error) && submit(request, job, from, error);
    named_model_release(from);
    return ok;
}

static bool submit_evaluation(http_request *request, const json_t *body, mrf_error *error) {
    job_submission job = {.kind = evaluation_job.name, .lane = LANE_LONG, .parameters = body};
    bool is_async = true;
    const char *name;
    if (!take_flag(request, "async", &is_async, error) || !check_no_query(request, error) ||
        !(name = required_name(body, "model", "model", error)) ||
        !(job.dataset = required_name(body, "dataset", "dataset", error)))
        return false;
    const named_model *model = acquire_chosen_model(request, name, error);
    const bool ok =
        model &&
        evaluation_check(
            &(evaluation_request){.parameters = body, .model = &model->model, .model_name = name}, error) &&
        check_dataset(request, &job, error) && submit(request, job, model, error);
    named_model_release(model);
    return ok;
}

bool route_train(http_request *request, mrf_error *error) {
    json_t *recipe = read_object(request, error);
    const bool ok = recipe && submit_training(request, recipe, error);
    json_decref(recipe);
    return ok;
}

bool route_evaluate(http_request *request, mrf_error *error) {
    json_t *body = read_object(request, error);
    const bool ok = body && submit_evaluation(request, body, error);
    json_decref(body);
    return ok;
}
