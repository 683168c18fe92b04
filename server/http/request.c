/* Reads a request's headers, and sets its reply. */
#include "server/http/header.h"
#include "server/http/internal.h"
#include "server/support/json.h"

#include <stdlib.h>
#include <string.h>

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

typedef struct {
    const char *header, *token;
    bool is_found;
} token_search;

static enum MHD_Result search_header(void *argument, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    (void)kind;
    token_search *search = argument;
    if (value && strcasecmp(name, search->header) == 0)
        search->is_found |= header_lists(value, search->token);
    return MHD_YES;
}

bool http_header_lists(const http_request *request, const char *name, const char *token) {
    token_search search = {name, token, false};
    MHD_get_connection_values(exchange_of(request)->connection, MHD_HEADER_KIND, search_header, &search);
    return search.is_found;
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

bool http_reply_problem(http_request *request, int status, const char *detail, mrf_error *error) {
    return reply_document(request, status, "application/problem+json", http_problem(status, detail), error);
}
