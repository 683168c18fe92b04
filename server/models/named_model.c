#include "server/models/named_model.h"

#include "server/models/model_json.h"
#include "server/support/files.h"
#include "server/support/json.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    named_model shared; /* first, so that users' pointers lead back here */
    atomic_int references;
    char *own_text;
    char description[];
} counted_model;

const named_model *named_model_new(const char *name, model_origin origin, const json_t *document,
                                   const char *lasting_text, mrf_error *error) {
    const json_t *description = json_object_get(document, "description");
    counted_model *counted = calloc(1, sizeof *counted + json_string_length(description) + 1);
    if (!counted) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    atomic_init(&counted->references, 1);
    if (json_is_string(description))
        memcpy(counted->description, json_string_value(description), json_string_length(description));
    named_model *model = &counted->shared;
    *model = (named_model){.origin = origin, .description = counted->description, .text = lasting_text};
    snprintf(model->name, sizeof model->name, "%s", name);
    if (!model_from_json(document, &model->model, error) ||
        (!lasting_text && !(model->text = counted->own_text = model_document_text(document, error)))) {
        named_model_release(model);
        return NULL;
    }
    model->text_bytes = strlen(model->text);
    return model;
}

void model_name_of_path(const char *path, char *name, size_t size) {
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path, *dot = strrchr(file, '.');
    snprintf(name, size, "%.*s", (int)(dot ? (size_t)(dot - file) : strlen(file)), file);
}

const named_model *named_model_load(const char *path, const mrf_context *context, mrf_error *error) {
    byte_buffer contents = {0};
    if (!file_read(path, MODEL_FILE_LIMIT, &contents, error))
        return NULL;
    char name[MODEL_NAME_BYTES];
    model_name_of_path(path, name, sizeof name);
    mrf_error cause = {0};
    json_t *document = model_document_parse(contents.bytes, contents.size, context, &cause);
    const named_model *model =
        document ? named_model_new(name, MODEL_FROM_FILE, document, NULL, &cause) : NULL;
    if (!model)
        mrf_error_set(error, cause.status, "%s: %s", path, cause.detail);
    json_decref(document);
    buffer_free(&contents);
    return model;
}

json_t *named_model_public_document(const named_model *model, mrf_error *error) {
    json_t *document = json_from_bytes(model->text, model->text_bytes, model->name, error);
    for (json_t *record = json_object_get(document, "training"); record;
         record = json_object_get(record, "from"))
        json_object_del(json_object_get(record, "recipe"), "dataset");
    return document;
}

const named_model *named_model_retain(const named_model *model) {
    ((counted_model *)model)->references++;
    return model;
}

void named_model_release(const named_model *model) {
    counted_model *counted = (counted_model *)model;
    if (counted && --counted->references == 0) {
        mrf_model_free(&counted->shared.model);
        free(counted->own_text);
        free(counted);
    }
}
