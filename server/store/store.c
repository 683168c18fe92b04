#include "server/store/internal.h"

#include "server/support/json.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

#define MICROS 1000000

static bool draw_random(void *bytes, size_t size, mrf_error *error) {
    return gnutls_rnd(GNUTLS_RND_RANDOM, bytes, size) == 0 ||
           mrf_fail(error, MRF_UNAVAILABLE, "no memory or entropy for a new id; try again");
}

bool store_new_id(store_id *id, mrf_error *error) {
    unsigned char bits[STORE_ID_LENGTH / 2];
    size_t size = sizeof id->text;
    return draw_random(bits, sizeof bits, error) &&
           gnutls_hex_encode(&(gnutls_datum_t){bits, sizeof bits}, id->text, &size) == 0;
}

store *store_open(const store_options *options, mrf_error *error) {
    uint64_t holder;
    store *self = malloc(sizeof *self);
    if (self ? !draw_random(&holder, sizeof holder, error) : !mrf_out_of_memory(error)) {
        free(self);
        return NULL;
    }
    *self = (store){.holder = (int64_t)(holder >> 2 | 1),
                    .lease_micros = (int64_t)(options->lease_seconds * MICROS),
                    .keep_micros = (int64_t)(options->keep_seconds * MICROS),
                    .max_bytes = options->max_bytes,
                    .is_shared = options->is_shared,
                    .memory_limit = options->memory_limit,
                    .max_queued = options->max_queued,
                    .bytes_lock = PTHREAD_MUTEX_INITIALIZER};
    self->db = database_open(&(database_options){options->url, options->folder, self->holder,
                                                 options->lease_seconds, options->listener, options->owner},
                             error);
    if (self->db && store_migrate(self->db, error))
        return self;
    store_close(self);
    return NULL;
}

void store_abandon(store *self) {
    database_abandon(self->db);
}

void store_close(store *self) {
    if (self)
        database_close(self->db);
    free(self);
}

int64_t store_bytes(const store *self) {
    return atomic_load(&self->bytes);
}

bool row_parse(json_t *row, const char *column, mrf_error *error) {
    const char *text = row_text(row, column);
    return (text && json_object_set_new(row, column, json_from_text(text, JSON_ALLOW_NUL)) == 0) ||
           mrf_out_of_memory(error);
}

char *row_json_text(const json_t *value, mrf_error *error) {
    char *text = value ? json_to_text(value, JSON_COMPACT) : strdup("{}");
    if (!text)
        (void)mrf_out_of_memory(error);
    return text;
}

bool store_lock_names(db_connection *connection, mrf_error *error) {
    return db_run(connection, SQL("UPDATE mrfd_schema SET version = version"), error);
}
