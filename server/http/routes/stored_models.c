/* Uploading and deleting models. */
#include "server/http/routes/common.h"
#include "server/http/routes/model_lookup.h"
#include "server/http/routes/table.h"
#include "server/models/model_json.h"
#include "server/store/models.h"

#include <stdlib.h>

/* jansson's tree takes this many times the room of the text, at worst. */
#define PARSED_BYTES_PER_BYTE 24

/* The text to store, once the upload has proved to be a model. */
static char *checked_text(http_request *request, mrf_error *error) {
    const http_file *file = request->file_count == 1
                                ? request->files
                                : &(http_file){.bytes = request->body.bytes, .size = request->body.size};
    if (file->size == 0) {
        mrf_error_set(error, MRF_INVALID, "send one model, as JSON or a .foe file, as the body");
        return NULL;
    }
    json_t *document = work_claim_memory(request->work, file->size * PARSED_BYTES_PER_BYTE, error)
                           ? model_document_parse(file->bytes, file->size, request->context, error)
                           : NULL;
    const named_model *model =
        document ? named_model_new(request->argument, MODEL_ADDED, document, error) : NULL;
    char *text = model ? strdup(model->text) : NULL;
    if (model && !text)
        (void)mrf_out_of_memory(error);
    named_model_release(model);
    json_decref(document);
    return text;
}

static bool reply_with_summary(http_request *request, int status, mrf_error *error) {
    json_t *models = list_models(request, error);
    const json_t *summary = store_entry_named(models, request->argument);
    if (models && !summary)
        mrf_error_set(error, MRF_CONFLICT, "the model was deleted as soon as it was stored");
    const bool ok = summary && http_reply_json(request, status, json_incref((json_t *)summary), error);
    json_decref(models);
    return ok;
}

bool route_put_model(http_request *request, mrf_error *error) {
    static const field fields[] = {{"replace", FIELD_BOOL, .help = "Whether the name may be in use."}};
    model_registry *registry = request->service->models;
    bool replace;
    if (!read_parameters(request, &(field_table){"parameter", fields, 1}, &replace, error) ||
        !catch_up_on_models(request, error) ||
        !model_registry_check_name(registry, request->argument, replace, error))
        return false;
    const bool is_new = model_registry_check_name(registry, request->argument, false, &(mrf_error){0});
    char *text = checked_text(request, error);
    if (!text)
        return false;
    work_step_aside(request->work);
    const bool is_stored =
        store_put_model(store_of(request), request->caller.name, request->argument, text, replace, error);
    work_step_back(request->work);
    free(text);
    return is_stored && refresh_models(request, error) &&
           reply_with_summary(request, is_new ? 201 : 200, error);
}

bool route_delete_model(http_request *request, mrf_error *error) {
    if (!check_name_form("model", request->argument, error))
        return false;
    if (!store_delete_model(store_of(request), request->caller.name, request->argument, error)) {
        /* The registry says why one of its own can't go. */
        if (error->status == MRF_NOT_FOUND)
            model_registry_check_name(request->service->models, request->argument, true, error);
        return false;
    }
    runner_tidy_soon(request->service->jobs);
    return refresh_models(request, error) && http_reply_static(request, 204, NULL, NULL, 0, error);
}
