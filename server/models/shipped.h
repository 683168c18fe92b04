/* The models inside the program. Megabytes of JSON and base64 take longer to read than a small picture takes
 * to denoise, so the build also embeds each file as an outline without weights, and the raw weights. */
#ifndef SERVER_MODELS_SHIPPED_H
#define SERVER_MODELS_SHIPPED_H

#include "core/restore/removal.h"
#include "server/support/embedded.h"

#include <jansson.h>

/* Builds the model of an embedded model file, and gives its outline. */
json_t *shipped_model_read(const embedded_file *file, mrf_model *model, mrf_error *error);

/* The surveys that find the noise for a model, which may be NULL: its own, and where it has none those of the
 * shipped cascades, which last as long as the program. */
bool surveys_of(const mrf_model *model, mrf_surveys *surveys, mrf_error *error);

#endif
