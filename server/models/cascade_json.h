/* The "grey" and "colour" parts of a cascade's document. */
#ifndef SERVER_MODELS_CASCADE_JSON_H
#define SERVER_MODELS_CASCADE_JSON_H

#include "core/cascade/cascade.h"

#include <jansson.h>

/* Reads a list of [stride, filters, groups] into the shape. mrf_cascade_new checks the numbers. */
bool cascade_stages_from_json(const json_t *stages, mrf_cascade_shape *shape, mrf_error *error);

/* What the strings "weights" and "survey" decode to, of "grey" and then of "colour". Reading uses them up. */
typedef struct {
    const char *bytes;
    size_t size;
} raw_weights;

/* Either part may be NULL, but not both. Unless `raw` is NULL, it stands in for the parts' strings.
 * On failure the caller frees the model. */
bool cascade_from_json(const json_t *grey, const json_t *colour, raw_weights *raw, mrf_model *model,
                       mrf_error *error);

/* Sets the document's members. */
bool cascade_to_json(const mrf_model *model, json_t *document, mrf_error *error);

#endif
