/* Takes in the query and the body. Memory is counted as the bytes arrive, not as they are promised, so a
 * stalled upload costs only what it has sent. */
#include "server/http/exchange.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    FORM_BUFFER_BYTES = 16 << 10,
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
    errno = 0;
    if (!memchr(text, 0, size) && json_object_set_new(parameters, name, json_stringn(text, size)) == 0)
        return true;
    return errno == ENOMEM
               ? mrf_out_of_memory(&ex->error)
               : mrf_fail(&ex->error, MRF_INVALID, "the parameter '%.60s' must be UTF-8 text", name);
}

static enum MHD_Result add_argument(void *ex, enum MHD_ValueKind kind, const char *name, const char *value) {
    (void)kind;
    if (!value)
        value = "";
    return (!*name && !*value) || add_parameter(ex, name, value, strlen(value)) ? MHD_YES : MHD_NO;
}

static void free_file(http_file *file) {
    free(file->field);
    free(file->file_name);
    buffer_free(&file->contents);
    *file = (http_file){0};
}

static bool end_text_field(exchange *ex) {
    const byte_buffer *text = &ex->text_field.contents;
    const bool is_added =
        !ex->text_field.field ||
        add_parameter(ex, ex->text_field.field, text->size ? (char *)text->bytes : "", text->size);
    free_file(&ex->text_field);
    return is_added;
}

static http_file *current_part(exchange *ex) {
    if (ex->text_field.field)
        return &ex->text_field;
    return ex->request.file_count ? &ex->request.files[ex->request.file_count - 1] : NULL;
}

static bool begin_part(exchange *ex, const char *name, const char *file_name) {
    if (!end_text_field(ex) || !hold(ex, FORM_PART_BYTES))
        return false;
    http_file *part = &ex->text_field;
    if (file_name || strcmp(name, "image") == 0 || strcmp(name, "mask") == 0) {
        if (!buffer_append(&ex->file_list, &(http_file){0}, sizeof(http_file), &ex->error))
            return false;
        ex->request.files = (http_file *)ex->file_list.bytes;
        part = &ex->request.files[ex->request.file_count++];
    }
    return ((part->field = strdup(name)) && (part->file_name = strdup(file_name ? file_name : ""))) ||
           mrf_out_of_memory(&ex->error);
}

/* libmicrohttpd may announce a part with an empty piece before its first real one. */
static bool is_same_part(const http_file *part, const char *name, const char *file_name) {
    return part && part->contents.size == 0 && strcmp(part->field, name) == 0 &&
           strcmp(part->file_name, file_name ? file_name : "") == 0;
}

static enum MHD_Result take_form_piece(void *argument, enum MHD_ValueKind kind, const char *name,
                                       const char *file_name, const char *type, const char *encoding,
                                       const char *bytes, uint64_t offset, size_t size) {
    (void)kind, (void)type, (void)encoding;
    exchange *ex = argument;
    if (has_failed(ex) || !name)
        return MHD_NO;
    if (offset == 0 && !is_same_part(current_part(ex), name, file_name) && !begin_part(ex, name, file_name))
        return MHD_NO;
    if (ex->text_field.field && offset + size > MOST_PARAMETER_BYTES) {
        mrf_error_set(&ex->error, MRF_INVALID,
                      "the form's field '%.60s' is too long for a parameter; send the picture as 'image'",
                      name);
        return MHD_NO;
    }
    return buffer_append(&current_part(ex)->contents, bytes, size, &ex->error) ? MHD_YES : MHD_NO;
}

/* libmicrohttpd fails alike for bad input and for lack of memory; errno, cleared before, tells which. */
static bool refuse_form(exchange *ex) {
    if (has_failed(ex))
        return false;
    if (errno == ENOMEM)
        return mrf_out_of_memory(&ex->error);
    return mrf_fail(&ex->error, MRF_INVALID,
                    "the multipart form is malformed or cut short: it needs a boundary in Content-Type, a "
                    "name in quotes for each part, and a closing boundary");
}

bool upload_begin(exchange *ex) {
    if (!check_size(ex, promised_bytes(ex)))
        return false;
    if (!(ex->request.parameters = json_object()))
        return mrf_out_of_memory(&ex->error);
    MHD_get_connection_values(ex->connection, MHD_GET_ARGUMENT_KIND, add_argument, ex);
    static const char form_type[] = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    const char *type = http_header(&ex->request, MHD_HTTP_HEADER_CONTENT_TYPE);
    const route_body body = ex->match.route->body;
    ex->request.is_form = (body == BODY_UPLOAD || body == BODY_MODEL) && type &&
                          strncasecmp(type, form_type, strlen(form_type)) == 0;
    errno = 0;
    if (ex->request.is_form &&
        !(ex->form = MHD_create_post_processor(ex->connection, FORM_BUFFER_BYTES, take_form_piece, ex)))
        return refuse_form(ex);
    return !has_failed(ex);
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
    errno = 0;
    if (ex->form)
        return MHD_post_process(ex->form, bytes, size) == MHD_YES || refuse_form(ex);
    const size_t promised = promised_bytes(ex);
    if (!ex->request.body.bytes && promised <= SMALL_BODY_BYTES &&
        !buffer_reserve(&ex->request.body, promised, &ex->error))
        return false;
    return buffer_append(&ex->request.body, bytes, size, &ex->error);
}

bool upload_take(exchange *ex, const char *bytes, size_t size) {
    ex->received_bytes += size;
    if (!has_failed(ex) && !keep(ex, bytes, size))
        upload_release(ex, 0);
    return !has_failed(ex) ||
           ex->received_bytes <= (size_t)ex->server->settings->max_upload_bytes + MOST_DISCARDED_BYTES;
}

bool upload_end(exchange *ex) {
    if (!ex->form)
        return true;
    errno = 0;
    const bool is_whole = MHD_destroy_post_processor(ex->form) == MHD_YES;
    ex->form = NULL;
    return is_whole ? end_text_field(ex) : refuse_form(ex);
}

void upload_release(exchange *ex, size_t reply_bytes) {
    http_request *request = &ex->request;
    if (ex->form)
        MHD_destroy_post_processor(ex->form);
    ex->form = NULL;
    while (request->file_count)
        free_file(&request->files[--request->file_count]);
    free_file(&ex->text_field);
    buffer_free(&ex->file_list);
    buffer_free(&request->body);
    json_decref(request->parameters);
    request->parameters = NULL;
    pool_set_held_memory(ex->server->parts->pool, request->caller.name, &ex->held_bytes, reply_bytes);
}
