/* Removes what has expired or was left behind. */
#include "server/store/links.h"

#define ABANDONED_UPLOAD_MICROS (6LL * 3600 * 1000000)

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
        ok = links_collect(connection, row_text(json_array_get(files, i), "id"), error);
    return ok;
}

/* The search is long, so it is made outside the transaction. */
static bool erase_strays(store *self, mrf_error *error) {
    json_t *links =
        database_rows(self->db, DB_WRITE_LAZILY,
                      SQL("DELETE FROM mrfd_links WHERE folder_kind = $1 AND created < mrfd_now() - $2",
                          db_text(FOLDER_UPLOADS), db_integer(ABANDONED_UPLOAD_MICROS)),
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

static bool recount(store *self, mrf_error *error) {
    int64_t bytes;
    pthread_mutex_lock(&self->bytes_lock);
    const bool ok = database_transact(self->db, DB_READ, count_bytes, &bytes, error);
    if (ok)
        self->bytes = bytes;
    pthread_mutex_unlock(&self->bytes_lock);
    return ok;
}

bool store_sweep(store *self, mrf_error *error) {
    for (bool may_be_more = true; may_be_more;)
        if (!database_transact(self->db, DB_WRITE_LAZILY, erase_expired_jobs, &may_be_more, error))
            return false;
    return erase_strays(self, error) && recount(self, error) && database_shrink(self->db, error);
}
