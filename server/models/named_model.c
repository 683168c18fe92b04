#include "server/models/named_model.h"

#include "server/models/model_json.h"
#include "server/models/shipped.h"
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

/* Takes over the model, and `own_text`, which may be NULL. */
static const named_model *share(named_model model, const char *name, const json_t *document, char *own_text,
                                mrf_error *error) {
    const json_t *description = json_object_get(document, "description");
    counted_model *counted = calloc(1, sizeof *counted + json_string_length(description) + 1);
    if (!counted) {
        mrf_model_free(&model.model);
        free(own_text);
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *counted = (counted_model){model, 1, own_text};
    if (json_is_string(description))
        memcpy(counted->description, json_string_value(description), json_string_length(description));
    counted->shared.description = counted->description;
    snprintf(counted->shared.name, sizeof counted->shared.name, "%s", name);
    return &counted->shared;
}

const named_model *named_model_new(const char *name, model_origin origin, const json_t *document,
                                   mrf_error *error) {
    named_model model = {.origin = origin};
    char *text = model_from_json(document, &model.model, error) ? model_document_text(document, error) : NULL;
    if (!text) {
        mrf_model_free(&model.model);
        return NULL;
    }
    model.text = text;
    model.text_bytes = strlen(text);
    return share(model, name, document, text, error);
}

const named_model *named_model_shipped(const char *name, const embedded_file *file, mrf_error *error) {
    named_model model = {.origin = MODEL_SHIPPED, .text = file->bytes, .text_bytes = file->size};
    json_t *outline = shipped_model_read(file, &model.model, error);
    const named_model *shared = outline ? share(model, name, outline, NULL, error) : NULL;
    json_decref(outline);
    return shared;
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
    const named_model *model = document ? named_model_new(name, MODEL_FROM_FILE, document, &cause) : NULL;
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
