#ifndef SERVER_HTTP_ROUTES_SUBMISSIONS_H
#define SERVER_HTTP_ROUTES_SUBMISSIONS_H

#include "server/http/request.h"
#include "server/restore/restore.h"

/* Whether a Prefer header or the parameter `async` asks for a job. It removes that parameter. */
bool wants_job(http_request *request, bool *is_wanted, mrf_error *error);

/* On HTTP_BLOCKING: checks the order, whose model is not yet set, and answers with its job. */
bool submit_restoration(http_request *request, const restore_request *order, mrf_error *error);

#endif
