/* What the routes that use the store share with one another, and with the routes that don't. */
#ifndef SERVER_HTTP_ROUTES_JOBS_H
#define SERVER_HTTP_ROUTES_JOBS_H

#include "server/http/request.h"
#include "server/jobs/runner.h"
#include "server/restore/restore.h"

static inline store *store_of(const http_request *request) {
    return runner_store(request->service->jobs);
}

/* Takes over the store's job, and fails for NULL. 202 comes with a Location. */
bool reply_with_job(http_request *request, int status, json_t *job, mrf_error *error);

/* Reads a request's parameters by a table, whose record needs no freeing unless it has text. */
bool read_parameters(const http_request *request, const field_table *table, void *record, mrf_error *error);

/* The times are in seconds. */
bool add_server_timing(http_request *request, double queue, double decode, double solve, double encode,
                       mrf_error *error);

/* Whether the Prefer header or the parameter `async` asks for a job. It removes that parameter. */
bool wants_job(http_request *request, bool *is_wanted, mrf_error *error);

/* On HTTP_BLOCKING: checks the order, whose model is not yet set, and answers with its job. */
bool submit_restoration(http_request *request, const restore_request *order, mrf_error *error);

/* These two run on HTTP_BLOCKING or HTTP_WORKER, and ask the store only when they must: for a name that is
 * unknown here, or for added models that are known to have changed. */
const named_model *acquire_model(http_request *request, const char *name, mrf_error *error);
bool catch_up_on_models(http_request *request, mrf_error *error);

/* acquire_model for a name that is a parameter, so that an unknown one is MRF_INVALID. */
const named_model *acquire_chosen_model(http_request *request, const char *name, mrf_error *error);

#endif
