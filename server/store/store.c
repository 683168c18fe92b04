#include "server/store/shelves.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

#define SCHEMA_VERSION 1
#define MICROS 1000000
#define ABANDONED_UPLOAD_MICROS (6LL * 3600 * MICROS)

/* Times are microseconds since 1970. */
static const char schema[] =
    "CREATE TABLE mrfd_files (id TEXT PRIMARY KEY, size BIGINT NOT NULL, info TEXT NOT NULL);"
    "CREATE TABLE mrfd_chunks ("
    " file TEXT NOT NULL REFERENCES mrfd_files ON DELETE CASCADE, start BIGINT NOT NULL,"
    " bytes BYTEA NOT NULL, PRIMARY KEY (file, start));"
    "CREATE TABLE mrfd_links ("
    " shelf TEXT NOT NULL, folder TEXT NOT NULL, name TEXT NOT NULL,"
    " file TEXT NOT NULL REFERENCES mrfd_files, created BIGINT NOT NULL, PRIMARY KEY (shelf, folder, name));"
    "CREATE INDEX mrfd_links_by_file ON mrfd_links (file);"
    "CREATE TABLE mrfd_jobs ("
    " id TEXT PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, state TEXT NOT NULL,"
    " lane BIGINT NOT NULL, turn BIGINT NOT NULL,"
    " created BIGINT NOT NULL, started BIGINT, finished BIGINT, expires BIGINT,"
    " holder BIGINT, token BIGINT NOT NULL DEFAULT 0, lease_end BIGINT, crashes BIGINT NOT NULL DEFAULT 0,"
    " progress DOUBLE PRECISION NOT NULL DEFAULT 0, eta DOUBLE PRECISION,"
    " failure BIGINT, detail TEXT, idempotency_key TEXT, fingerprint TEXT, new_model TEXT,"
    " parameters TEXT NOT NULL, metrics TEXT NOT NULL DEFAULT '{}');"
    "CREATE INDEX mrfd_jobs_by_age ON mrfd_jobs (owner, created, id);"
    "CREATE INDEX mrfd_jobs_by_turn ON mrfd_jobs (lane, turn, created) WHERE state = 'queued';"
    "CREATE INDEX mrfd_jobs_by_owners_turn ON mrfd_jobs (owner, lane, turn) WHERE state = 'queued';"
    "CREATE INDEX mrfd_jobs_running ON mrfd_jobs (lane) WHERE state = 'running';"
    "CREATE INDEX mrfd_jobs_by_expiry ON mrfd_jobs (expires) WHERE expires IS NOT NULL;"
    "CREATE INDEX mrfd_jobs_by_new_model ON mrfd_jobs (new_model) WHERE new_model IS NOT NULL;"
    "CREATE UNIQUE INDEX mrfd_jobs_by_key ON mrfd_jobs (owner, idempotency_key)"
    " WHERE idempotency_key IS NOT NULL;";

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
                    .max_queued = options->max_queued};
    self->db = database_open(&(database_options){options->url, options->folder, self->holder,
                                                 options->lease_seconds, options->listener, options->owner},
                             error);
    if (self->db && database_ensure_schema(self->db, SCHEMA_VERSION, schema, error))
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

/* A batch at a time, so that other writers get their turn. */
static bool erase_expired_jobs(db_connection *connection, void *may_be_more, mrf_error *error) {
    json_t *jobs = db_rows(
        connection,
        SQL("SELECT id FROM mrfd_jobs WHERE expires <= mrfd_now() LIMIT 50 FOR UPDATE SKIP LOCKED"), error);
    bool ok = jobs;
    for (size_t i = 0; ok && i < json_array_size(jobs); i++)
        ok = job_erase(connection, row_text(json_array_get(jobs, i), "id"), error);
    *(bool *)may_be_more = json_array_size(jobs) > 0;
    json_decref(jobs);
    return ok;
}

static bool erase_files(db_connection *connection, void *files, mrf_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(files); i++)
        ok = shelf_collect(connection, row_text(json_array_get(files, i), "id"), error);
    return ok;
}

/* The search is long, so it is made outside the transaction. */
static bool erase_strays(store *self, mrf_error *error) {
    json_t *links = database_rows(self->db, DB_WRITE_LAZILY,
                                  SQL("DELETE FROM mrfd_links WHERE shelf = $1 AND created < mrfd_now() - $2",
                                      db_text(SHELF_UPLOADS), db_integer(ABANDONED_UPLOAD_MICROS)),
                                  error);
    if (!links)
        return false;
    json_decref(links);
    json_t *files = database_rows(self->db, DB_READ,
                                  SQL("SELECT id FROM mrfd_files WHERE NOT EXISTS "
                                      "(SELECT 1 FROM mrfd_links WHERE file = id) LIMIT 1000"),
                                  error);
    const bool ok = files && database_transact(self->db, DB_WRITE_LAZILY, erase_files, files, error);
    json_decref(files);
    return ok;
}

static bool count_bytes(db_connection *connection, void *bytes, mrf_error *error) {
    return db_number(connection, SQL("SELECT CAST(sum(size) AS BIGINT) FROM mrfd_files"), bytes, error);
}

bool store_sweep(store *self, mrf_error *error) {
    for (bool may_be_more = true; may_be_more;)
        if (!database_transact(self->db, DB_WRITE_LAZILY, erase_expired_jobs, &may_be_more, error))
            return false;
    int64_t bytes;
    if (!erase_strays(self, error) || !database_transact(self->db, DB_READ, count_bytes, &bytes, error))
        return false;
    atomic_store(&self->bytes, bytes);
    return database_shrink(self->db, error);
}
