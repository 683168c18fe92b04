#include "server/jobs/catalog.h"

#include "server/store/models.h"
#include "server/support/json.h"
#include "server/support/log.h"

bool catalog_open(model_catalog *catalog, store *models, model_registry *registry, mrf_error *error) {
    *catalog = (model_catalog){.store = models,
                               .registry = registry,
                               .refresh_lock = PTHREAD_MUTEX_INITIALIZER,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .entries = json_object(),
                               .changes_heard = 1};
    return catalog->entries || mrf_out_of_memory(error);
}

void catalog_close(model_catalog *catalog) {
    json_decref(catalog->entries);
}

/* A model that the registry refuses, say for a name that models_dir has too, is logged once and left out. */
static bool install(model_catalog *catalog, const json_t *entry, const byte_buffer *text, mrf_error *error) {
    const char *name = row_text(entry, "name");
    json_t *document = json_from_bytes(text->bytes, text->size, name, error);
    pthread_mutex_lock(&catalog->lock);
    const bool is_usable = document && model_registry_put(catalog->registry, name, document, true, error);
    bool ok = is_usable || error->status != MRF_NO_MEMORY;
    if (ok && !is_usable)
        model_registry_remove(catalog->registry, name, &(mrf_error){0});
    ok = ok && (json_object_set(catalog->entries, name, (json_t *)entry) == 0 || mrf_out_of_memory(error));
    pthread_mutex_unlock(&catalog->lock);
    if (ok && !is_usable)
        log_event("model_left_out",
                  json_pack("{ss so}", "model", name, "detail", json_lossy_string(error->detail)));
    json_decref(document);
    return ok;
}

static bool load_if_changed(model_catalog *catalog, const json_t *entry, mrf_error *error) {
    if (json_equal(json_object_get(catalog->entries, row_text(entry, "name")), entry))
        return true;
    byte_buffer text = {0};
    const bool ok = store_read(catalog->store, entry, &text, error) ? install(catalog, entry, &text, error)
                                                                    : error->status == MRF_NOT_FOUND;
    buffer_free(&text);
    return ok;
}

static void drop_deleted(model_catalog *catalog, const json_t *listing) {
    const char *name;
    json_t *entry;
    void *next;
    pthread_mutex_lock(&catalog->lock);
    json_object_foreach_safe(catalog->entries, next, name, entry) {
        if (!store_entry_named(listing, name)) {
            model_registry_remove(catalog->registry, name, &(mrf_error){0});
            json_object_del(catalog->entries, name);
        }
    }
    pthread_mutex_unlock(&catalog->lock);
}

bool catalog_refresh(model_catalog *catalog, mrf_error *error) {
    pthread_mutex_lock(&catalog->refresh_lock);
    const unsigned heard = catalog->changes_heard;
    json_t *listing = store_models(catalog->store, error);
    bool ok = listing;
    for (size_t i = 0; ok && i < json_array_size(listing); i++)
        ok = load_if_changed(catalog, json_array_get(listing, i), error);
    if (ok) {
        if (json_object_size(catalog->entries) != json_array_size(listing))
            drop_deleted(catalog, listing);
        catalog->changes_loaded = heard;
    }
    pthread_mutex_unlock(&catalog->refresh_lock);
    json_decref(listing);
    return ok;
}

void catalog_hear_change(model_catalog *catalog) {
    catalog->changes_heard++;
}

bool catalog_is_behind(const model_catalog *catalog) {
    return catalog->changes_heard != catalog->changes_loaded;
}

json_t *catalog_entry(model_catalog *catalog, const char *name) {
    pthread_mutex_lock(&catalog->lock);
    json_t *entry = json_incref(json_object_get(catalog->entries, name));
    pthread_mutex_unlock(&catalog->lock);
    return entry;
}

const named_model *catalog_acquire_current(model_catalog *catalog, const char *name, const char *file) {
    pthread_mutex_lock(&catalog->lock);
    const char *loaded = row_text(json_object_get(catalog->entries, name), "file");
    const named_model *model = loaded && strcmp(loaded, file) == 0
                                   ? model_registry_acquire(catalog->registry, name, &(mrf_error){0})
                                   : NULL;
    pthread_mutex_unlock(&catalog->lock);
    if (!model || model->origin == MODEL_ADDED)
        return model;
    named_model_release(model);
    return NULL;
}

const named_model *catalog_parse(const char *name, const byte_buffer *text, mrf_error *error) {
    json_t *document = json_from_bytes(text->bytes, text->size, name, error);
    const named_model *model = document ? named_model_new(name, MODEL_ADDED, document, error) : NULL;
    json_decref(document);
    return model;
}
