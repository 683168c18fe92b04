/* Replies, problems, and the record of each exchange. */
#include "server/http/exchange.h"
#include "server/support/clock.h"
#include "server/support/json.h"
#include "server/support/log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char problem_type[] = "application/problem+json";

int http_status_for(mrf_status status) {
    static const int statuses[] = {
        [MRF_OK] = 200,        [MRF_INVALID] = 400,     [MRF_UNAUTHENTICATED] = 401,
        [MRF_FORBIDDEN] = 403, [MRF_NOT_FOUND] = 404,   [MRF_CONFLICT] = 409,
        [MRF_TOO_LARGE] = 413, [MRF_UNSUPPORTED] = 415, [MRF_UNPROCESSABLE] = 422,
        [MRF_BUSY] = 429,      [MRF_UNAVAILABLE] = 503, [MRF_NO_MEMORY] = 503,
        [MRF_NO_SPACE] = 507,  [MRF_CANCELLED] = 503,   [MRF_INTERNAL] = 500};
    return statuses[status];
}

json_t *http_problem(int status, const char *detail) {
    return json_pack("{ss ss si so}", "type", "about:blank", "title",
                     MHD_get_reason_phrase_for((unsigned)status), "status", status, "detail",
                     json_lossy_string(detail));
}

const char *http_header(const http_request *request, const char *name) {
    return MHD_lookup_connection_value(exchange_of(request)->connection, MHD_HEADER_KIND, name);
}

bool http_add_header(http_request *request, const char *name, const char *value, mrf_error *error) {
    return MHD_add_response_header(exchange_of(request)->reply, name, value) == MHD_YES ||
           mrf_out_of_memory(error);
}

static bool set_reply(http_request *request, int status, const char *type, struct MHD_Response *reply,
                      size_t size, mrf_error *error) {
    exchange *ex = exchange_of(request);
    if (!reply)
        return mrf_out_of_memory(error);
    if (ex->reply)
        MHD_destroy_response(ex->reply);
    ex->reply = reply;
    ex->status = status;
    ex->reply_bytes = size;
    ex->reply_memory = 0;
    return !type || http_add_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, type, error);
}

bool http_reply_bytes(http_request *request, int status, const char *type, void *bytes, size_t size,
                      mrf_error *error) {
    struct MHD_Response *reply = MHD_create_response_from_buffer_with_free_callback(size, bytes, free);
    if (!reply)
        free(bytes);
    const bool is_set = set_reply(request, status, type, reply, size, error);
    exchange_of(request)->reply_memory = size;
    return is_set;
}

bool http_reply_static(http_request *request, int status, const char *type, const void *bytes, size_t size,
                       mrf_error *error) {
    struct MHD_Response *reply = MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT);
    return set_reply(request, status, type, reply, size, error);
}

bool http_reply_file(http_request *request, const char *type, int descriptor, size_t size, mrf_error *error) {
    struct MHD_Response *reply = MHD_create_response_from_fd(size, descriptor);
    if (!reply)
        close(descriptor);
    return set_reply(request, MHD_HTTP_OK, type, reply, size, error);
}

static bool reply_document(http_request *request, int status, const char *type, json_t *value,
                           mrf_error *error) {
    char *text = json_to_text(value, JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!text)
        return mrf_out_of_memory(error);
    const size_t length = strlen(text);
    text[length] = '\n';
    return http_reply_bytes(request, status, type, text, length + 1, error);
}

bool http_reply_json(http_request *request, int status, json_t *value, mrf_error *error) {
    return reply_document(request, status, "application/json", value, error);
}

static bool reply_problem(exchange *ex, mrf_error *error) {
    http_request *request = &ex->request;
    const bool is_wrong_method = !ex->match.route && ex->error.status == MRF_INVALID;
    const int status = is_wrong_method ? MHD_HTTP_METHOD_NOT_ALLOWED : http_status_for(ex->error.status);
    if (!reply_document(request, status, problem_type, http_problem(status, ex->error.detail), error))
        return false;
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED:
        return http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer", error);
    case MHD_HTTP_METHOD_NOT_ALLOWED:
        return http_add_header(request, MHD_HTTP_HEADER_ALLOW, ex->match.allowed, error);
    case MHD_HTTP_TOO_MANY_REQUESTS:
    case MHD_HTTP_SERVICE_UNAVAILABLE:
        return http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1", error);
    default:
        return true;
    }
}

static bool add_common_headers(exchange *ex, mrf_error *error) {
    http_request *request = &ex->request;
    const bool is_last = ex->peer->is_excess || ex->server->is_draining;
    return http_add_header(request, "X-Request-Id", ex->id, error) && access_add_cors_headers(ex, error) &&
           http_add_header(request, "X-Content-Type-Options", "nosniff", error) &&
           (!is_last || http_add_header(request, MHD_HTTP_HEADER_CONNECTION, "close", error));
}

bool reply_send(exchange *ex) {
    if (!has_failed(ex) && !ex->reply)
        mrf_error_set(&ex->error, MRF_INTERNAL, "the route gave no reply; please report this");
    if (!has_failed(ex))
        add_common_headers(ex, &ex->error);
    mrf_error ignored;
    if (has_failed(ex) && !(reply_problem(ex, &ignored) && add_common_headers(ex, &ignored)))
        return false;
    peer_allow(ex->peer, ex->server->settings->upload_seconds);
    return MHD_queue_response(ex->connection, (unsigned)ex->status, ex->reply) == MHD_YES;
}

/* The query is left out, as someone may have put a key there. */
void reply_record(const exchange *ex) {
    const double seconds = clock_seconds() - ex->began;
    http_metrics_count(ex->server->metrics, ex->match.index, ex->status, seconds);
    if (!ex->server->settings->log_requests)
        return;
    char method[16], path[160];
    snprintf(method, sizeof method, "%s", ex->method);
    snprintf(path, sizeof path, "%s", ex->path);
    json_t *fault = has_failed(ex) && ex->status >= 500 ? json_lossy_string(ex->error.detail) : NULL;
    log_event("request",
              json_pack("{ss so so si sf ss* sI sI so*}", "id", ex->id, "method", json_lossy_string(method),
                        "path", json_lossy_string(path), "status", ex->status, "milliseconds",
                        round(seconds * 1e6) / 1e3, "caller", ex->request.caller.name, "received",
                        (json_int_t)ex->received_bytes, "sent", (json_int_t)ex->reply_bytes, "error", fault));
}
