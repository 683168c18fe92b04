#include "server/store/shelves.h"

#include "server/support/json.h"

#include <stdio.h>
#include <stdlib.h>

/* Both databases cap a value near 1 GB, and copy it whole on its way. */
#define CHUNK_BYTES ((size_t)1 << 20)

/* New work is refused a little before the results of old work would be. */
#define RESULT_ROOM_BYTES (1 << 20)

shelf_dataset_folder shelf_dataset(const char *owner, const char *name) {
    shelf_dataset_folder folder;
    snprintf(folder.text, sizeof folder.text, "%s/%s", owner, name);
    return folder;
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

static bool is_within_share(store *self, const char *owner, size_t bytes, mrf_error *error) {
    const int64_t total = store_bytes(self) + (int64_t)bytes, left = self->max_bytes - total;
    if (!self->is_shared || !owner || total <= left)
        return true;
    json_t *rows = database_rows(
        self->db, DB_READ,
        SQL("SELECT CAST(coalesce(sum(size), 0) AS BIGINT) AS bytes FROM mrfd_files WHERE id IN ("
            "SELECT file FROM mrfd_links WHERE shelf = $1 AND substr(folder, 1, length($2)) = $2"
            " AND substr(folder, length($2) + 1) NOT LIKE '%/%' UNION "
            "SELECT file FROM mrfd_links JOIN mrfd_jobs ON folder = mrfd_jobs.id"
            " WHERE shelf IN ($3, $4) AND owner = $5)",
            db_text(SHELF_DATASETS), db_text(shelf_dataset(owner, "").text), db_text(SHELF_INPUTS),
            db_text(SHELF_RESULTS), db_text(owner)),
        error);
    if (!rows)
        return false;
    const int64_t held = row_integer(json_array_get(rows, 0), "bytes");
    json_decref(rows);
    return held + (int64_t)bytes <= left ||
           mrf_fail(error, MRF_NO_SPACE,
                    "your key holds %lld bytes, and with %zu more would hold more than it leaves free for "
                    "others; delete old jobs or datasets, or raise max_stored_bytes",
                    (long long)held, bytes);
}

static bool has_room(store *self, const char *owner, size_t bytes, mrf_error *error) {
    if (store_bytes(self) + (int64_t)bytes > self->max_bytes)
        return mrf_fail(error, MRF_NO_SPACE,
                        "the store is full: it holds %lld bytes, and %zu more would pass the limit of %lld; "
                        "delete old jobs or datasets, or raise max_stored_bytes",
                        (long long)store_bytes(self), bytes, (long long)self->max_bytes);
    return is_within_share(self, owner, bytes, error) &&
           (database_has_room(self->db, (int64_t)bytes + RESULT_ROOM_BYTES) || db_disk_is_full(error));
}

/* The count misses deletions, so a refusal needs a fresh one. */
bool shelf_admit(store *self, const char *owner, size_t bytes, mrf_error *error) {
    return has_room(self, owner, bytes, error) ||
           (store_sweep(self, error) && has_room(self, owner, bytes, error));
}

bool shelf_put(store *self, db_connection *connection, shelf_place place, const store_file *file,
               mrf_error *error) {
    store_id id;
    char *info = row_json_text(file->info, error);
    bool ok = info && store_new_id(&id, error) &&
              db_run(connection,
                     SQL("INSERT INTO mrfd_files VALUES ($1, $2, $3)", db_text(id.text),
                         db_integer((int64_t)file->size), db_text(info)),
                     error);
    free(info);
    for (size_t start = 0; ok && start < file->size; start += CHUNK_BYTES) {
        const size_t left = file->size - start;
        ok = db_run(connection,
                    SQL("INSERT INTO mrfd_chunks VALUES ($1, $2, $3)", db_text(id.text),
                        db_integer((int64_t)start),
                        db_bytes((const char *)file->bytes + start, left < CHUNK_BYTES ? left : CHUNK_BYTES)),
                    error);
    }
    atomic_fetch_add(&self->bytes, (int64_t)file->size);
    return ok &&
           db_run(connection,
                  SQL("INSERT INTO mrfd_links VALUES ($1, $2, $3, $4, mrfd_now())", db_text(place.shelf),
                      db_text(place.folder), db_text(file->name), db_text(id.text)),
                  error);
}

static bool count_row(void *count, const db_value *columns, int column_count, mrf_error *error) {
    (void)columns;
    (void)column_count;
    (void)error;
    ++*(int64_t *)count;
    return true;
}

bool shelf_link(db_connection *connection, shelf_place from, shelf_place to, const char *prefix,
                int64_t *count, mrf_error *error) {
    *count = 0;
    return db_each(connection,
                   SQL("INSERT INTO mrfd_links SELECT $3, $4, $5 || name, file, mrfd_now() FROM mrfd_links "
                       "WHERE shelf = $1 AND folder = $2 RETURNING 1",
                       db_text(from.shelf), db_text(from.folder), db_text(to.shelf), db_text(to.folder),
                       db_text(prefix)),
                   count_row, count, error);
}

bool shelf_collect(db_connection *connection, const char *file, mrf_error *error) {
    return db_run(connection,
                  SQL("DELETE FROM mrfd_files WHERE id = $1 "
                      "AND NOT EXISTS (SELECT 1 FROM mrfd_links WHERE file = $1)",
                      db_text(file)),
                  error);
}

/* Two transactions that each remove one of a file's last two links both keep it, until the next sweep. */
bool shelf_unlink(db_connection *connection, shelf_place place, const char *name, int64_t *count,
                  mrf_error *error) {
    json_t *links = db_rows(connection,
                            SQL("DELETE FROM mrfd_links WHERE shelf = $1 AND folder = $2 "
                                "AND ($3 IS NULL OR name = $3) RETURNING file",
                                db_text(place.shelf), db_text(place.folder), db_text(name)),
                            error);
    bool ok = links;
    for (size_t i = 0; ok && i < json_array_size(links); i++)
        ok = shelf_collect(connection, row_text(json_array_get(links, i), "file"), error);
    if (count)
        *count = (int64_t)json_array_size(links);
    json_decref(links);
    return ok;
}

json_t *shelf_list(store *self, shelf_place place, mrf_error *error) {
    json_t *listing = database_rows(self->db, DB_READ,
                                    SQL("SELECT name, file, size, info FROM mrfd_links JOIN mrfd_files "
                                        "ON id = file WHERE shelf = $1 AND folder = $2 ORDER BY name",
                                        db_text(place.shelf), db_text(place.folder)),
                                    error);
    for (size_t i = 0; i < json_array_size(listing); i++) {
        if (!row_parse(json_array_get(listing, i), "info", error)) {
            json_decref(listing);
            return NULL;
        }
    }
    return listing;
}

bool shelf_lock_names(db_connection *connection, mrf_error *error) {
    return db_run(connection, SQL("UPDATE mrfd_schema SET version = version"), error);
}

const json_t *store_entry_named(const json_t *listing, const char *name) {
    for (size_t i = 0; i < json_array_size(listing); i++) {
        const json_t *entry = json_array_get(listing, i);
        if (strcmp(row_text(entry, "name"), name) == 0)
            return entry;
    }
    return NULL;
}

typedef struct {
    const char *file;
    byte_buffer *contents;
} reading;

static bool append_chunk(void *contents, const db_value *columns, int count, mrf_error *error) {
    (void)count;
    return buffer_append(contents, columns[0].data, columns[0].size, error);
}

/* One statement sees one snapshot: all of the chunks, or none. */
static bool read_chunks(db_connection *connection, void *argument, mrf_error *error) {
    const reading *request = argument;
    request->contents->size = 0;
    return db_each(
        connection,
        SQL("SELECT bytes FROM mrfd_chunks WHERE file = $1 ORDER BY start", db_text(request->file)),
        append_chunk, request->contents, error);
}

bool store_read(store *self, const json_t *entry, byte_buffer *contents, mrf_error *error) {
    const size_t size = (size_t)row_integer(entry, "size");
    const bool ok =
        buffer_reserve(contents, size, error) &&
        database_transact(self->db, DB_READ, read_chunks, &(reading){row_text(entry, "file"), contents},
                          error) &&
        (contents->size == size || mrf_fail(error, MRF_NOT_FOUND, "the file was deleted just now"));
    if (!ok)
        buffer_free(contents);
    return ok;
}
