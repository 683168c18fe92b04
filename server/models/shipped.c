#include "server/models/shipped.h"

#include "server/models/model_json.h"
#include "server/support/json.h"

#include <limits.h>
#include <pthread.h>

static const embedded_file *part_of(const embedded_file *file, const char *part) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.%s", file->path, part);
    return embedded_find(path);
}

json_t *shipped_model_read(const embedded_file *file, mrf_model *model, mrf_error *error) {
    const embedded_file *text = part_of(file, "outline"), *weights = part_of(file, "weights");
    json_t *outline = json_from_bytes(text->bytes, text->size, file->path, error);
    if (outline && model_from_outline(outline, &(raw_weights){weights->bytes, weights->size}, model, error))
        return outline;
    json_decref(outline);
    return NULL;
}

/* It has the same surveys as the default model, in a far smaller file. */
static const mrf_model *standard_model(mrf_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static mrf_model model;
    pthread_mutex_lock(&lock);
    if (!model.grey)
        json_decref(shipped_model_read(embedded_find("models/fast.json"), &model, error));
    const bool is_loaded = model.grey != NULL;
    pthread_mutex_unlock(&lock);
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
