/* Finds models, also those that another daemon has just changed. These run on HTTP_BLOCKING or HTTP_WORKER.
 */
#ifndef SERVER_HTTP_ROUTES_MODEL_LOOKUP_H
#define SERVER_HTTP_ROUTES_MODEL_LOOKUP_H

#include "server/http/request.h"
#include "server/models/named_model.h"

/* Asks the store for its models. */
bool refresh_models(http_request *request, mrf_error *error);

/* These two ask only when they must: for added models that are known to have changed, or for a name that is
 * unknown here. */
bool catch_up_on_models(http_request *request, mrf_error *error);
const named_model *acquire_model(http_request *request, const char *name, mrf_error *error);

/* acquire_model for a name that is a parameter, so that an unknown one is MRF_INVALID. */
const named_model *acquire_chosen_model(http_request *request, const char *name, mrf_error *error);

/* The registry's list, with "created_at" and the caller's "can_change". */
json_t *list_models(const http_request *request, mrf_error *error);

#endif
