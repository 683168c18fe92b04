/* A model with its name and document, shared by reference counting. */
#ifndef SERVER_MODELS_NAMED_MODEL_H
#define SERVER_MODELS_NAMED_MODEL_H

#include "core/base/context.h"
#include "core/base/model.h"
#include "server/support/embedded.h"

#include <jansson.h>

#define MODEL_NAME_BYTES 65
#define MODEL_FILE_LIMIT ((size_t)64 << 20)

typedef enum { MODEL_SHIPPED, MODEL_FROM_FILE, MODEL_ADDED } model_origin;

typedef struct {
    char name[MODEL_NAME_BYTES];
    model_origin origin;
    mrf_model model;
    const char *description; /* empty if it has none */
    const char *text;        /* its JSON document */
    size_t text_bytes;
} named_model;

/* Validates a document. */
const named_model *named_model_new(const char *name, model_origin origin, const json_t *document,
                                   mrf_error *error);

const named_model *named_model_shipped(const char *name, const embedded_file *file, mrf_error *error);

/* Reads a JSON or `.foe` file, and names the model after it. An error starts with the path. */
const named_model *named_model_load(const char *path, const mrf_context *context, mrf_error *error);

/* Its document without the names of the datasets that it was trained on, which are their owners' own. */
json_t *named_model_public_document(const named_model *model, mrf_error *error);

/* One more reference. */
const named_model *named_model_retain(const named_model *model);

/* Accepts NULL. */
void named_model_release(const named_model *model);

/* A file's name without its folder and extension, cut to `size`. */
void model_name_of_path(const char *path, char *name, size_t size);

#endif
