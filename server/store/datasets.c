#include "server/store/datasets.h"

#include "server/store/shelves.h"

typedef struct {
    store *store;
    shelf_place place;
    const store_file *file;
    int64_t removed;
} dataset_change;

bool dataset_not_found(const char *name, mrf_error *error) {
    return mrf_fail(error, MRF_NOT_FOUND,
                    "you have no dataset named \"%s\"; POST images or an archive to /v1/datasets/%s first",
                    name, name);
}

static bool stage(db_connection *connection, void *argument, mrf_error *error) {
    const dataset_change *change = argument;
    return shelf_put(change->store, connection, change->place, change->file, error);
}

bool store_stage(store *self, store_upload *upload, const char *owner, const store_file *file,
                 mrf_error *error) {
    if (upload->file_count++ == 0 && !store_new_id(&upload->id, error))
        return false;
    dataset_change change = {.store = self, .place = {SHELF_UPLOADS, upload->id.text}, .file = file};
    return shelf_admit(self, owner, file->size, error) &&
           database_transact(self->db, DB_WRITE_LAZILY, stage, &change, error);
}

typedef struct {
    const char *upload, *dataset;
    int64_t file_count;
} upload_commit;

static bool commit_upload(db_connection *connection, void *argument, mrf_error *error) {
    const upload_commit *commit = argument;
    const shelf_place upload = {SHELF_UPLOADS, commit->upload}, dataset = {SHELF_DATASETS, commit->dataset};
    int64_t clashes, count;
    if (!shelf_lock_names(connection, error) ||
        !db_number(connection,
                   SQL("SELECT count(*) FROM mrfd_links WHERE shelf = $1 AND folder = $2 AND name IN "
                       "(SELECT name FROM mrfd_links WHERE shelf = $3 AND folder = $4)",
                       db_text(dataset.shelf), db_text(dataset.folder), db_text(upload.shelf),
                       db_text(upload.folder)),
                   &clashes, error))
        return false;
    if (clashes > 0)
        return mrf_fail(error, MRF_CONFLICT,
                        "another upload added files of the same names meanwhile; send this one again");
    /* Staging is lazy, so a crash of the database server can have undone some of it. */
    return shelf_link(connection, upload, dataset, "", &count, error) &&
           (count == commit->file_count ||
            mrf_fail(error, MRF_UNAVAILABLE, "the database restarted during the upload; send it again")) &&
           db_run(connection,
                  SQL("DELETE FROM mrfd_links WHERE shelf = $1 AND folder = $2", db_text(upload.shelf),
                      db_text(upload.folder)),
                  error);
}

bool store_commit_upload(store *self, const store_upload *upload, const char *owner, const char *dataset,
                         mrf_error *error) {
    const shelf_dataset_folder folder = shelf_dataset(owner, dataset);
    return database_transact(self->db, DB_WRITE, commit_upload,
                             &(upload_commit){upload->id.text, folder.text, upload->file_count}, error);
}

static bool remove_folder(db_connection *connection, void *argument, mrf_error *error) {
    dataset_change *change = argument;
    return shelf_unlink(connection, change->place, NULL, &change->removed, error);
}

bool store_discard_upload(store *self, const store_upload *upload, mrf_error *error) {
    dataset_change change = {.place = {SHELF_UPLOADS, upload->id.text}};
    return database_transact(self->db, DB_WRITE_LAZILY, remove_folder, &change, error);
}

bool store_delete_dataset(store *self, const char *owner, const char *name, mrf_error *error) {
    const shelf_dataset_folder folder = shelf_dataset(owner, name);
    dataset_change change = {.place = {SHELF_DATASETS, folder.text}};
    return database_transact(self->db, DB_WRITE, remove_folder, &change, error) &&
           (change.removed > 0 || dataset_not_found(name, error));
}

json_t *store_dataset(store *self, const char *owner, const char *name, mrf_error *error) {
    const shelf_dataset_folder folder = shelf_dataset(owner, name);
    json_t *listing = shelf_list(self, (shelf_place){SHELF_DATASETS, folder.text}, error);
    if (!listing || json_array_size(listing) > 0 || dataset_not_found(name, error))
        return listing;
    json_decref(listing);
    return NULL;
}

json_t *store_datasets(store *self, const char *owner, mrf_error *error) {
    const shelf_dataset_folder prefix = shelf_dataset(owner, "");
    return database_rows(
        self->db, DB_READ,
        SQL("SELECT substr(folder, length($2) + 1) AS name, count(*) AS files,"
            " CAST(sum(size) AS BIGINT) AS bytes FROM mrfd_links JOIN mrfd_files ON id = file "
            "WHERE shelf = $1 AND substr(folder, 1, length($2)) = $2"
            " AND substr(folder, length($2) + 1) NOT LIKE '%/%' GROUP BY folder ORDER BY folder",
            db_text(SHELF_DATASETS), db_text(prefix.text)),
        error);
}
