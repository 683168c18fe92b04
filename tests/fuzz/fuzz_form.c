/* The input is a Content-Type, a new line, and a body. The form must have the same parts whether it arrives
 * at once or a byte at a time, and jansson must agree on which of them are UTF-8. */
#include "server/http/form.h"
#include "server/support/json.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    byte_buffer body;
    size_t digest;
} reading;

static bool take(void *owner, const form_part *part) {
    reading *state = owner;
    const char *text = (const char *)state->body.bytes + part->start;
    json_t *string = json_stringn(text, part->size);
    if (part->start + part->size > state->body.size ||
        is_utf8_text(text, part->size) != (string && !memchr(text, 0, part->size)))
        abort();
    json_decref(string);
    state->digest = (state->digest * 31 + part->start) * 31 + part->size + strlen(part->name);
    return true;
}

static size_t read_in_pieces(const char *type, const uint8_t *body, size_t size, size_t piece) {
    reading state = {0};
    form_reader form;
    mrf_error error;
    bool ok = form_begin(&form, type, &error);
    for (size_t start = 0; ok && start < size; start += piece)
        ok = buffer_append(&state.body, body + start, piece, &error) &&
             form_read(&form, &state.body, take, &state, &error);
    buffer_free(&state.body);
    return 2 * state.digest + (ok && form_end(&form, &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, '\n', size);
    if (!end)
        return 0;
    char *type = strndup((const char *)data, (size_t)(end - data));
    const size_t length = size - (size_t)(end + 1 - data);
    if (header_lists(type, "multipart/form-data") &&
        read_in_pieces(type, end + 1, length, length) != read_in_pieces(type, end + 1, length, 1))
        abort();
    free(type);
    return 0;
}
