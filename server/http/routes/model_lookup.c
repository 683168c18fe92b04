#include "server/http/routes/model_lookup.h"

#include "server/http/routes/common.h"

bool refresh_models(http_request *request, mrf_error *error) {
    if (request->work)
        work_step_aside(request->work);
    const bool ok = catalog_refresh(runner_catalog(request->service->jobs), error);
    if (request->work)
        work_step_back(request->work);
    return ok;
}

bool catch_up_on_models(http_request *request, mrf_error *error) {
    return !catalog_is_behind(runner_catalog(request->service->jobs)) || refresh_models(request, error);
}

const named_model *acquire_model(http_request *request, const char *name, mrf_error *error) {
    const bool is_behind = catalog_is_behind(runner_catalog(request->service->jobs));
    const named_model *model = model_registry_acquire(request->service->models, name, error);
    if (model ? model->origin != MODEL_ADDED || !is_behind : error->status != MRF_NOT_FOUND)
        return model;
    named_model_release(model);
    return refresh_models(request, error) ? model_registry_acquire(request->service->models, name, error)
                                          : NULL;
}

const named_model *acquire_chosen_model(http_request *request, const char *name, mrf_error *error) {
    const named_model *model = acquire_model(request, name, error);
    if (!model && error->status == MRF_NOT_FOUND)
        error->status = MRF_INVALID;
    return model;
}

static json_t *stored_facts(const http_request *request, const json_t *summary) {
    const bool is_added = strcmp(row_text(summary, "origin"), "added") == 0;
    json_t *entry =
        is_added ? catalog_entry(runner_catalog(request->service->jobs), row_text(summary, "name")) : NULL;
    const char *owner = row_text(entry, "owner");
    json_t *facts =
        json_pack("{so sb}", "created_at", time_of(entry, "created"), "can_change",
                  entry && request->caller.can_train && (!owner || strcmp(owner, request->caller.name) == 0));
    json_decref(entry);
    return facts;
}

json_t *list_models(const http_request *request, mrf_error *error) {
    json_t *models = model_registry_list(request->service->models, error);
    for (size_t i = 0; i < json_array_size(models); i++) {
        json_t *summary = json_array_get(models, i);
        if (json_object_update_new(summary, stored_facts(request, summary))) {
            json_decref(models);
            return mrf_out_of_memory(error), NULL;
        }
    }
    return models;
}
