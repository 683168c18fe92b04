#include "server/store/links.h"

#include <stdio.h>
#include <stdlib.h>

/* Both databases cap a value near 1 GB, and copy it whole on its way. */
#define CHUNK_BYTES ((size_t)1 << 20)

dataset_folder_name dataset_folder(const char *owner, const char *name) {
    dataset_folder_name folder;
    snprintf(folder.text, sizeof folder.text, "%s/%s", owner, name);
    return folder;
}

bool links_put(db_connection *connection, store_folder folder, const char *owner, const store_file *file,
               mrf_error *error) {
    store_id id;
    char *info = row_json_text(file->info, error);
    bool ok = info && store_new_id(&id, error) &&
              db_run(connection,
                     SQL("INSERT INTO mrfd_files VALUES ($1, $2, $3, $4)", db_text(id.text),
                         db_integer((int64_t)file->size), db_text(info), db_text(owner)),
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
    return ok &&
           db_run(connection,
                  SQL("INSERT INTO mrfd_links VALUES ($1, $2, $3, $4, mrfd_now())", db_text(folder.kind),
                      db_text(folder.name), db_text(file->name), db_text(id.text)),
                  error);
}

static bool count_row(void *count, const db_value *columns, int column_count, mrf_error *error) {
    (void)columns;
    (void)column_count;
    (void)error;
    ++*(int64_t *)count;
    return true;
}

bool links_copy(db_connection *connection, store_folder from, store_folder to, const char *prefix,
                int64_t *count, mrf_error *error) {
    *count = 0;
    return db_each(connection,
                   SQL("INSERT INTO mrfd_links SELECT $3, $4, $5 || name, file, mrfd_now() FROM mrfd_links "
                       "WHERE folder_kind = $1 AND folder = $2 RETURNING 1",
                       db_text(from.kind), db_text(from.name), db_text(to.kind), db_text(to.name),
                       db_text(prefix)),
                   count_row, count, error);
}

bool links_collect(db_connection *connection, const char *file, mrf_error *error) {
    return db_run(connection,
                  SQL("DELETE FROM mrfd_files WHERE id = $1 "
                      "AND NOT EXISTS (SELECT 1 FROM mrfd_links WHERE file = $1)",
                      db_text(file)),
                  error);
}

/* Two transactions that each remove one of a file's last two links both keep it, until the next sweep. */
bool links_remove(db_connection *connection, store_folder folder, const char *name, int64_t *count,
                  mrf_error *error) {
    json_t *links = db_rows(connection,
                            SQL("DELETE FROM mrfd_links WHERE folder_kind = $1 AND folder = $2 "
                                "AND ($3 IS NULL OR name = $3) RETURNING file",
                                db_text(folder.kind), db_text(folder.name), db_text(name)),
                            error);
    bool ok = links;
    for (size_t i = 0; ok && i < json_array_size(links); i++)
        ok = links_collect(connection, row_text(json_array_get(links, i), "file"), error);
    if (count)
        *count = (int64_t)json_array_size(links);
    json_decref(links);
    return ok;
}

json_t *links_list(store *self, store_folder folder, const char *name, mrf_error *error) {
    json_t *listing = database_rows(self->db, DB_READ,
                                    SQL("SELECT name, file, size, info FROM mrfd_links JOIN mrfd_files "
                                        "ON id = file WHERE folder_kind = $1 AND folder = $2 "
                                        "AND ($3 IS NULL OR name = $3) ORDER BY name",
                                        db_text(folder.kind), db_text(folder.name), db_text(name)),
                                    error);
    for (size_t i = 0; i < json_array_size(listing); i++) {
        if (!row_parse(json_array_get(listing, i), "info", error)) {
            json_decref(listing);
            return NULL;
        }
    }
    return listing;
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
