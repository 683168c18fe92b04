/* The models inside the program. */
#ifndef SERVER_MODELS_SHIPPED_H
#define SERVER_MODELS_SHIPPED_H

#include "core/base/error.h"
#include "server/support/embedded.h"

#include <jansson.h>

/* As json_from_bytes, for a file that model_document_text wrote. */
json_t *shipped_document(const embedded_file *file, mrf_error *error);

#endif
