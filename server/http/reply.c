/* Sends the reply or the problem, and keeps the record of each exchange. */
#include "server/http/internal.h"
#include "server/support/clock.h"
#include "server/support/json.h"
#include "server/support/log.h"

#include <math.h>

static bool reply_problem(exchange *ex, mrf_error *error) {
    http_request *request = &ex->request;
    const bool is_wrong_method = !ex->match.route && ex->error.status == MRF_INVALID;
    const int status = is_wrong_method ? MHD_HTTP_METHOD_NOT_ALLOWED : http_status_for(ex->error.status);
    if (!http_reply_problem(request, status, ex->error.detail, error))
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
