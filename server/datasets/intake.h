/* Takes an upload into a dataset: all of its pictures or, after a failure, none. */
#ifndef SERVER_DATASETS_INTAKE_H
#define SERVER_DATASETS_INTAKE_H

#include "server/datasets/unpack.h"
#include "server/image/picture.h"
#include "server/store/datasets.h"
#include "server/work/pool.h"

/* The caller fills the first group and zeroes the rest. Every call is made from inside `work`. */
typedef struct {
    store *store;
    const char *owner, *dataset;
    picture_limits limits;
    unpack_quota quota;
    work_item *work;
    const mrf_context *context;

    bool is_new;
    const char *folder; /* of what is being added */
    json_t *digests;    /* of the dataset's files, by name */
    store_upload upload;
    json_t *skipped;
    size_t skipped_count, repeated_count;
} dataset_intake;

/* Call intake_end afterwards, also on failure. */
bool intake_begin(dataset_intake *intake, mrf_error *error);

/* Adds a picture, or the pictures in an archive. What is not a usable picture is noted and skipped.
 * All go in `folder`. It and `name` may be empty. */
bool intake_add(dataset_intake *intake, const char *folder, const char *name, const void *bytes, size_t size,
                mrf_error *error);

/* Returns the dataset's description, with "added", "skipped" and "skipped_count". Fails with
 * MRF_UNPROCESSABLE if the upload held no picture. */
json_t *intake_commit(dataset_intake *intake, mrf_error *error);

void intake_end(dataset_intake *intake);

#endif
