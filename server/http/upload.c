/* Takes in the query and the body. Memory is counted as the bytes arrive, not as they are promised, so a
 * stalled upload costs only what it has sent. */
#include "server/http/internal.h"
#include "server/support/json.h"

#include <stdlib.h>
#include <string.h>

enum {
    FORM_PART_BYTES = 256, /* what a part costs beside its contents */
    MOST_PARAMETERS = 64,
    MOST_PARAMETER_BYTES = 4096,
    SMALL_BODY_BYTES = 1 << 20,
    MOST_DISCARDED_BYTES = 1 << 30,
};

typedef struct {
    size_t bytes;
    const char *setting;
} body_limit;

static body_limit limit_of(const exchange *ex) {
    const settings *chosen = ex->server->settings;
    const body_limit limits[] = {[BODY_NONE] = {(size_t)chosen->max_json_bytes, "max_json_bytes"},
                                 [BODY_JSON] = {(size_t)chosen->max_json_bytes, "max_json_bytes"},
                                 [BODY_MODEL] = {(size_t)chosen->max_model_bytes, "max_model_bytes"},
                                 [BODY_UPLOAD] = {(size_t)chosen->max_upload_bytes, "max_upload_bytes"}};
    const body_limit own = limits[ex->match.route->body];
    const body_limit budget = {(size_t)chosen->memory_budget / 2,
                               "memory_budget, which must be twice as much"};
    return own.bytes < budget.bytes ? own : budget;
}

static bool check_size(exchange *ex, size_t bytes) {
    const body_limit limit = limit_of(ex);
    return bytes <= limit.bytes ||
           mrf_fail(&ex->error, MRF_TOO_LARGE,
                    "the body is over the limit of %zu bytes; send less, or raise the setting %s",
                    limit.bytes, limit.setting);
}

static size_t promised_bytes(const exchange *ex) {
    const char *length = http_header(&ex->request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoull(length, NULL, 10) : 0;
}

static bool hold(exchange *ex, size_t bytes) {
    return pool_hold_memory(ex->server->parts->pool, ex->request.caller.name, &ex->held_bytes, bytes,
                            &ex->error);
}

static bool add_parameter(exchange *ex, const char *name, const char *text, size_t size) {
    json_t *parameters = ex->request.parameters;
    if (json_object_get(parameters, name))
        return mrf_fail(&ex->error, MRF_INVALID, "the parameter '%.60s' is given twice; give it once", name);
    if (json_object_size(parameters) >= MOST_PARAMETERS)
        return mrf_fail(&ex->error, MRF_INVALID, "there are over %d parameters; no route takes so many",
                        MOST_PARAMETERS);
    if (!is_utf8_text(name, strlen(name)) || !is_utf8_text(text, size))
        return mrf_fail(&ex->error, MRF_INVALID, "the parameter '%.60s' must be UTF-8 text", name);
    return json_object_set_new(parameters, name, json_stringn(text, size)) == 0 ||
           mrf_out_of_memory(&ex->error);
}

static enum MHD_Result add_argument(void *ex, enum MHD_ValueKind kind, const char *name, const char *value) {
    (void)kind;
    if (!value)
        value = "";
    return (!*name && !*value) || add_parameter(ex, name, value, strlen(value)) ? MHD_YES : MHD_NO;
}

static bool add_file(exchange *ex, const form_part *part) {
    const char *file_name = part->has_file_name ? part->file_name : "";
    if (!hold(ex, FORM_PART_BYTES + strlen(file_name)) ||
        !buffer_append(&ex->file_list, &(http_file){.start = part->start, .size = part->size},
                       sizeof(http_file), &ex->error))
        return false;
    ex->request.files = (http_file *)ex->file_list.bytes;
    http_file *file = &ex->request.files[ex->request.file_count++];
    return ((file->field = strdup(part->name)) && (file->file_name = strdup(file_name))) ||
           mrf_out_of_memory(&ex->error);
}

static bool take_part(void *owner, const form_part *part) {
    exchange *ex = owner;
    if (part->has_file_name || strcmp(part->name, "image") == 0 || strcmp(part->name, "mask") == 0)
        return add_file(ex, part);
    if (part->size > MOST_PARAMETER_BYTES)
        return mrf_fail(&ex->error, MRF_INVALID,
                        "the form's field '%.60s' is too long for a parameter; send the picture as 'image'",
                        part->name);
    return add_parameter(ex, part->name, (const char *)ex->form_body.bytes + part->start, part->size);
}

bool upload_begin(exchange *ex) {
    if (!check_size(ex, promised_bytes(ex)))
        return false;
    if (!(ex->request.parameters = json_object()))
        return mrf_out_of_memory(&ex->error);
    MHD_get_connection_values(ex->connection, MHD_GET_ARGUMENT_KIND, add_argument, ex);
    const char *type = http_header(&ex->request, MHD_HTTP_HEADER_CONTENT_TYPE);
    const route_body body = ex->match.route->body;
    ex->request.is_form =
        (body == BODY_UPLOAD || body == BODY_MODEL) && header_lists(type, "multipart/form-data");
    return !has_failed(ex) && (!ex->request.is_form || form_begin(&ex->form, type, &ex->error));
}

/* A small body is read and dropped instead, which keeps the connection usable. */
bool upload_should_be_cut_short(const exchange *ex) {
    return ex->error.status == MRF_TOO_LARGE || promised_bytes(ex) > SMALL_BODY_BYTES ||
           http_header(&ex->request, MHD_HTTP_HEADER_EXPECT) ||
           http_header(&ex->request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static bool keep(exchange *ex, const char *bytes, size_t size) {
    if (!check_size(ex, ex->received_bytes))
        return false;
    if (ex->match.route->body == BODY_NONE)
        return true;
    if (!hold(ex, size))
        return false;
    byte_buffer *body = ex->request.is_form ? &ex->form_body : &ex->request.body;
    const size_t promised = promised_bytes(ex);
    if (!body->bytes && promised <= SMALL_BODY_BYTES && !buffer_reserve(body, promised, &ex->error))
        return false;
    return buffer_append(body, bytes, size, &ex->error) &&
           (!ex->request.is_form || form_read(&ex->form, body, take_part, ex, &ex->error));
}

bool upload_take(exchange *ex, const char *bytes, size_t size) {
    ex->received_bytes += size;
    if (!has_failed(ex) && !keep(ex, bytes, size))
        upload_release(ex, 0);
    return !has_failed(ex) ||
           ex->received_bytes <= (size_t)ex->server->settings->max_upload_bytes + MOST_DISCARDED_BYTES;
}

/* Only now has the body stopped moving. */
bool upload_end(exchange *ex) {
    for (size_t i = 0; i < ex->request.file_count; i++)
        ex->request.files[i].bytes = ex->form_body.bytes + ex->request.files[i].start;
    return !ex->request.is_form || form_end(&ex->form, &ex->error);
}

void upload_release(exchange *ex, size_t reply_bytes) {
    http_request *request = &ex->request;
    for (; request->file_count > 0; request->file_count--) {
        free(request->files[request->file_count - 1].field);
        free(request->files[request->file_count - 1].file_name);
    }
    buffer_free(&ex->form_body);
    buffer_free(&ex->file_list);
    buffer_free(&request->body);
    json_decref(request->parameters);
    request->parameters = NULL;
    pool_set_held_memory(ex->server->parts->pool, request->caller.name, &ex->held_bytes, reply_bytes);
}
