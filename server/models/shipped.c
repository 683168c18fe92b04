/* A cascade's weights are megabytes of base64, which jansson would take longer to read than `mrfd denoise`
 * takes for a small picture. So they are lifted out of the text, and put back after the parse. */
#include "server/models/shipped.h"

#include "core/base/numbers.h"
#include "server/models/model_json.h"
#include "server/support/buffer.h"
#include "server/support/json.h"

#include <pthread.h>

static const char *const parts[] = {"grey", "colour"}; /* in the order of the text */

json_t *shipped_document(const embedded_file *file, mrf_error *error) {
    static const char opening[] = "\n    \"weights\": \"";
    const char *weights[MRF_COUNT(parts)], *rest = file->bytes;
    size_t lengths[MRF_COUNT(parts)], found = 0;
    byte_buffer text = {0};
    bool ok = true;
    for (const char *key; ok && found < MRF_COUNT(parts) && (key = strstr(rest, opening)); found++) {
        weights[found] = key + strlen(opening);
        ok = buffer_append(&text, rest, (size_t)(weights[found] - rest), error);
        rest = strchrnul(weights[found], '"');
        lengths[found] = (size_t)(rest - weights[found]);
    }
    ok = ok && buffer_append(&text, rest, strlen(rest), error);
    json_t *document = ok ? json_from_bytes(text.bytes, text.size, file->path, error) : NULL;
    buffer_free(&text);
    for (size_t i = 0, next = 0; document && i < MRF_COUNT(parts) && next < found; i++) {
        json_t *string = json_object_get(json_object_get(document, parts[i]), "weights");
        if (string && json_string_setn_nocheck(string, weights[next], lengths[next]) != 0) {
            json_decref(document);
            (void)mrf_out_of_memory(error);
            return NULL;
        }
        next += string != NULL;
    }
    return document;
}

static const mrf_model *default_model(mrf_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static mrf_model model;
    pthread_mutex_lock(&lock);
    json_t *document = model.grey ? NULL : shipped_document(embedded_find("models/quality.json"), error);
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
    const mrf_model *standard = default_model(error);
    if (!standard)
        return false;
    surveys->grey = surveys->grey ? surveys->grey : own_surveys(standard).grey;
    surveys->colour = surveys->colour ? surveys->colour : own_surveys(standard).colour;
    return true;
}
