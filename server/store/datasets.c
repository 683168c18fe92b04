#include "server/store/datasets.h"

#include "server/store/links.h"
#include "server/store/quota.h"

typedef struct {
    const char *owner;
    store_folder folder;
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
    return links_put(connection, change->folder, change->owner, change->file, error);
}

bool store_stage(store *self, store_upload *upload, const char *owner, const store_file *file,
                 mrf_error *error) {
    if (upload->file_count++ == 0 && !store_new_id(&upload->id, error))
        return false;
    dataset_change change = {.owner = owner, .folder = {FOLDER_UPLOADS, upload->id.text}, .file = file};
    return quota_transact(self, owner, file->size, DB_WRITE_LAZILY, stage, &change, error);
}

typedef struct {
    const char *upload, *dataset;
    int64_t file_count;
} upload_commit;

static bool commit_upload(db_connection *connection, void *argument, mrf_error *error) {
    const upload_commit *commit = argument;
    const store_folder upload = {FOLDER_UPLOADS, commit->upload},
                       dataset = {FOLDER_DATASETS, commit->dataset};
    int64_t clashes, count;
    if (!store_lock_names(connection, error) ||
        !db_number(connection,
                   SQL("SELECT count(*) FROM mrfd_links WHERE folder_kind = $1 AND folder = $2 AND name IN "
                       "(SELECT name FROM mrfd_links WHERE folder_kind = $3 AND folder = $4)",
                       db_text(dataset.kind), db_text(dataset.name), db_text(upload.kind),
                       db_text(upload.name)),
                   &clashes, error))
        return false;
    if (clashes > 0)
        return mrf_fail(error, MRF_CONFLICT,
                        "another upload added files of the same names meanwhile; send this one again");
    /* Staging is lazy, so a crash of the database server can have undone some of it. */
    return links_copy(connection, upload, dataset, "", &count, error) &&
           (count == commit->file_count ||
            mrf_fail(error, MRF_UNAVAILABLE, "the database restarted during the upload; send it again")) &&
           db_run(connection,
                  SQL("DELETE FROM mrfd_links WHERE folder_kind = $1 AND folder = $2", db_text(upload.kind),
                      db_text(upload.name)),
                  error);
}

bool store_commit_upload(store *self, const store_upload *upload, const char *owner, const char *dataset,
                         mrf_error *error) {
    const dataset_folder_name folder = dataset_folder(owner, dataset);
    return database_transact(self->db, DB_WRITE, commit_upload,
                             &(upload_commit){upload->id.text, folder.text, upload->file_count}, error);
}

static bool remove_folder(db_connection *connection, void *argument, mrf_error *error) {
    dataset_change *change = argument;
    return links_remove(connection, change->folder, NULL, &change->removed, error);
}

bool store_discard_upload(store *self, const store_upload *upload, mrf_error *error) {
    dataset_change change = {.folder = {FOLDER_UPLOADS, upload->id.text}};
    return database_transact(self->db, DB_WRITE_LAZILY, remove_folder, &change, error);
}

bool store_delete_dataset(store *self, const char *owner, const char *name, mrf_error *error) {
    const dataset_folder_name folder = dataset_folder(owner, name);
    dataset_change change = {.folder = {FOLDER_DATASETS, folder.text}};
    return database_transact(self->db, DB_WRITE, remove_folder, &change, error) &&
           (change.removed > 0 || dataset_not_found(name, error));
}

json_t *store_dataset(store *self, const char *owner, const char *name, mrf_error *error) {
    const dataset_folder_name folder = dataset_folder(owner, name);
    json_t *listing = links_list(self, (store_folder){FOLDER_DATASETS, folder.text}, NULL, error);
    if (!listing || json_array_size(listing) > 0 || dataset_not_found(name, error))
        return listing;
    json_decref(listing);
    return NULL;
}

json_t *store_dataset_file(store *self, const char *owner, const char *name, const char *path,
                           mrf_error *error) {
    const dataset_folder_name folder = dataset_folder(owner, name);
    json_t *listing = links_list(self, (store_folder){FOLDER_DATASETS, folder.text}, path, error);
    json_t *entry = json_incref(json_array_get(listing, 0));
    if (listing && !entry)
        mrf_error_set(error, MRF_NOT_FOUND, "you have no file \"%.200s\" in a dataset named \"%s\"", path,
                      name);
    json_decref(listing);
    return entry;
}

json_t *store_datasets(store *self, const char *owner, mrf_error *error) {
    const dataset_folder_name prefix = dataset_folder(owner, "");
    return database_rows(
        self->db, DB_READ,
        SQL("SELECT substr(folder, length($2) + 1) AS name, count(*) AS files,"
            " CAST(sum(size) AS BIGINT) AS bytes FROM mrfd_links JOIN mrfd_files ON id = file "
            "WHERE folder_kind = $1 AND substr(folder, 1, length($2)) = $2"
            " AND substr(folder, length($2) + 1) NOT LIKE '%/%' GROUP BY folder ORDER BY folder",
            db_text(FOLDER_DATASETS), db_text(prefix.text)),
        error);
}
