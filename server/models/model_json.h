/* Models as JSON documents. docs/models.md describes the format. */
#ifndef SERVER_MODELS_MODEL_JSON_H
#define SERVER_MODELS_MODEL_JSON_H

#include "core/base/context.h"
#include "core/kinds/kind.h"
#include "server/models/cascade_json.h"

#include <jansson.h>

/* "rd", "foe", "gsm" or "cascade". */
const char *model_kind_name(mrf_kind kind);

/* Validates a document and builds its model. An error names the field. */
bool model_from_json(const json_t *document, mrf_model *model, mrf_error *error);

/* The same for a document whose weights are given apart. */
bool model_from_outline(const json_t *document, raw_weights *raw, mrf_model *model, mrf_error *error);

/* The model's document. The caller may add "description" (text) and "training" (any object). */
json_t *model_to_json(const mrf_model *model, mrf_error *error);

/* The document in a model file's bytes, not yet validated. A `.foe` file is converted and tuned, which
 * computes for about a second. */
json_t *model_document_parse(const void *bytes, size_t size, const mrf_context *context, mrf_error *error);

/* A document as it is stored and served: text that ends in a new line, released by free(). */
char *model_document_text(const json_t *document, mrf_error *error);

#endif
