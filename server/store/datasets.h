/* Datasets, as named files. Each owner has their own names, and a dataset exists while it has a file.
 * An upload is staged file by file and then joins its dataset at once, so that it holds up no other writer
 * and a failure leaves the dataset as it was. */
#ifndef SERVER_STORE_DATASETS_H
#define SERVER_STORE_DATASETS_H

#include "server/store/store.h"

/* Starts zeroed. */
typedef struct {
    store_id id;
    int64_t file_count;
} store_upload;

bool store_stage(store *self, store_upload *upload, const char *owner, const store_file *file,
                 mrf_error *error);

/* Fails with MRF_CONFLICT if another upload has taken one of the names meanwhile. */
bool store_commit_upload(store *self, const store_upload *upload, const char *owner, const char *dataset,
                         mrf_error *error);

bool store_discard_upload(store *self, const store_upload *upload, mrf_error *error);

/* A listing, or MRF_NOT_FOUND. */
json_t *store_dataset(store *self, const char *owner, const char *name, mrf_error *error);

/* One entry of that listing, or MRF_NOT_FOUND. */
json_t *store_dataset_file(store *self, const char *owner, const char *name, const char *path,
                           mrf_error *error);

/* An array of {"name", "files", "bytes"}. */
json_t *store_datasets(store *self, const char *owner, mrf_error *error);

bool store_delete_dataset(store *self, const char *owner, const char *name, mrf_error *error);

#endif
