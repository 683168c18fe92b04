/* The models inside the program. */
#ifndef SERVER_MODELS_SHIPPED_H
#define SERVER_MODELS_SHIPPED_H

#include "core/restore/removal.h"
#include "server/support/embedded.h"

#include <jansson.h>

/* As json_from_bytes, but quicker. */
json_t *shipped_document(const embedded_file *file, mrf_error *error);

/* The surveys that find the noise for a model, which may be NULL: its own, and where it has none those of the
 * shipped cascades, which last as long as the program. */
bool surveys_of(const mrf_model *model, mrf_surveys *surveys, mrf_error *error);

#endif
