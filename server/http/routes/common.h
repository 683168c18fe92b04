/* What the routes that use the store share. */
#ifndef SERVER_HTTP_ROUTES_COMMON_H
#define SERVER_HTTP_ROUTES_COMMON_H

#include "server/http/request.h"
#include "server/jobs/runner.h"

static inline store *store_of(const http_request *request) {
    return runner_store(request->service->jobs);
}

/* Reads a request's parameters by a table, whose record needs no freeing unless it has text. */
bool read_parameters(const http_request *request, const field_table *table, void *record, mrf_error *error);

/* A time in one of the store's rows, as RFC 3339 text or null. */
json_t *time_of(const json_t *row, const char *column);

/* Replies with the file of a listing's entry, within the memory budget. */
bool reply_with_stored_file(http_request *request, const json_t *entry, const char *type, mrf_error *error);

#endif
