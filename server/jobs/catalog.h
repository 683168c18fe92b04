/* Keeps the registry's added models the same as the store's, which other daemons may change too. */
#ifndef SERVER_JOBS_CATALOG_H
#define SERVER_JOBS_CATALOG_H

#include "server/models/registry.h"
#include "server/store/store.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    store *store;
    model_registry *registry;
    pthread_mutex_t refresh_lock; /* held across the store's answers */
    pthread_mutex_t lock;         /* makes a change to the registry and to `entries` one step */
    json_t *entries;              /* by name, the store's entry that each model was read from */
    atomic_uint changes_heard, changes_loaded;
} model_catalog;

bool catalog_open(model_catalog *catalog, store *models, model_registry *registry, mrf_error *error);

/* Accepts a zeroed one. */
void catalog_close(model_catalog *catalog);

/* Afterwards the registry has every change that was stored before the call. It blocks. */
bool catalog_refresh(model_catalog *catalog, mrf_error *error);

/* Says that the stored models have changed. */
void catalog_hear_change(model_catalog *catalog);

/* Whether a change has been heard of that the registry lacks, as it does at first. It never blocks. */
bool catalog_is_behind(const model_catalog *catalog);

/* A reference to the store's entry for an added model, or NULL. It never blocks. */
json_t *catalog_entry(model_catalog *catalog, const char *name);

/* The model of this name if it still is the one in this file, else NULL. */
const named_model *catalog_acquire_current(model_catalog *catalog, const char *name, const char *file);

/* A stored model that is in no registry, or no longer. */
const named_model *catalog_parse(const char *name, const byte_buffer *text, mrf_error *error);

#endif
