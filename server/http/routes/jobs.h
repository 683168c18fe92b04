#ifndef SERVER_HTTP_ROUTES_JOBS_H
#define SERVER_HTTP_ROUTES_JOBS_H

#include "server/http/request.h"

/* Takes over the store's job, and fails for NULL. 202 comes with a Location. */
bool reply_with_job(http_request *request, int status, json_t *job, mrf_error *error);

#endif
