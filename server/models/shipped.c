#include "server/models/shipped.h"

#include "core/base/numbers.h"
#include "server/models/model_json.h"
#include "server/support/buffer.h"
#include "server/support/json.h"

#include <pthread.h>

/* Megabytes of base64 would take jansson longer to read than a small picture takes to denoise. So each long
 * string is left out of the parse, and its place in the text stands in for it. */
#define LONG_STRING 4096

static bool restore_strings(json_t *part, const char *text) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(part, name, value) {
        json_int_t start = 0, length = 0;
        if (json_unpack(value, "{s[II]}", "at", &start, &length) == 0 &&
            json_object_set_new(part, name, json_stringn_nocheck(text + start, (size_t)length)) != 0)
            return false;
    }
    return true;
}

json_t *shipped_document(const embedded_file *file, mrf_error *error) {
    byte_buffer text = {0};
    const char *rest = file->bytes, *quote = strchr(rest, '"');
    bool ok = true;
    for (const char *next; ok && quote && (next = strchr(quote + 1, '"')); quote = next) {
        if (next - quote < LONG_STRING || memchr(quote, ' ', LONG_STRING))
            continue;
        char place[64];
        const int size =
            snprintf(place, sizeof place, "{\"at\": [%td, %td]}", quote + 1 - file->bytes, next - quote - 1);
        ok = buffer_append(&text, rest, (size_t)(quote - rest), error) &&
             buffer_append(&text, place, (size_t)size, error);
        rest = next + 1;
    }
    ok = ok && buffer_append(&text, rest, strlen(rest), error);
    json_t *document = ok ? json_from_bytes(text.bytes, text.size, file->path, error) : NULL;
    buffer_free(&text);
    if (restore_strings(json_object_get(document, "grey"), file->bytes) &&
        restore_strings(json_object_get(document, "colour"), file->bytes))
        return document;
    json_decref(document);
    (void)mrf_out_of_memory(error);
    return NULL;
}

/* It has the same surveys as the default model, in a far smaller file. */
static const mrf_model *standard_model(mrf_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static mrf_model model;
    pthread_mutex_lock(&lock);
    json_t *document = model.grey ? NULL : shipped_document(embedded_find("models/fast.json"), error);
    const bool is_loaded = model.grey || (document && model_from_json(document, &model, error));
    pthread_mutex_unlock(&lock);
    json_decref(document);
    return is_loaded ? &model : NULL;
}

static mrf_surveys own_surveys(const mrf_model *model) {
    const mrf_kind_table *table = mrf_table_of(model);
    return (mrf_surveys){table->survey(model, 1), table->survey(model, 3)};
}

bool surveys_of(const mrf_model *model, mrf_surveys *surveys, mrf_error *error) {
    *surveys = model ? own_surveys(model) : (mrf_surveys){0};
    if (surveys->grey && surveys->colour)
        return true;
    const mrf_model *standard = standard_model(error);
    if (!standard)
        return false;
    surveys->grey = surveys->grey ? surveys->grey : own_surveys(standard).grey;
    surveys->colour = surveys->colour ? surveys->colour : own_surveys(standard).colour;
    return true;
}
