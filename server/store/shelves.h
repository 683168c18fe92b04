/* What the store's own files share: links, and the files behind them. */
#ifndef SERVER_STORE_SHELVES_H
#define SERVER_STORE_SHELVES_H

#include "server/store/store.h"

#include <stdatomic.h>

struct store {
    database *db;
    int64_t holder;
    int64_t lease_micros, keep_micros;
    int64_t max_bytes;
    bool is_shared;
    int max_queued;
    atomic_int_fast64_t bytes;
};

/* The folder on each shelf is named after: */
#define SHELF_INPUTS "inputs"     /* a job that has not ended */
#define SHELF_RESULTS "results"   /* a job */
#define SHELF_MODELS "models"     /* a model */
#define SHELF_DATASETS "datasets" /* a dataset and its owner: see shelf_dataset_folder */
#define SHELF_UPLOADS "uploads"   /* an upload that is still being unpacked */

typedef struct {
    const char *shelf, *folder;
} shelf_place;

/* "OWNER/NAME", which no other pair spells, since a dataset's name has no slash. */
typedef struct {
    char text[400];
} shelf_dataset_folder;

shelf_dataset_folder shelf_dataset(const char *owner, const char *name);

/* Fails with MRF_NO_SPACE if `bytes` more would pass max_bytes or fill the disk or, in a shared store, leave
 * less room free than `owner` holds. Models have no owner. */
bool shelf_admit(store *self, const char *owner, size_t bytes, mrf_error *error);

bool shelf_put(store *self, db_connection *connection, shelf_place place, const store_file *file,
               mrf_error *error);

/* Links the files of one folder into another, each under `prefix` and its old name, and counts them. */
bool shelf_link(db_connection *connection, shelf_place from, shelf_place to, const char *prefix,
                int64_t *count, mrf_error *error);

/* Removes one link or, without a name, the folder. `count` may be NULL. */
bool shelf_unlink(db_connection *connection, shelf_place place, const char *name, int64_t *count,
                  mrf_error *error);

/* Removes a file if it has no link left. */
bool shelf_collect(db_connection *connection, const char *file, mrf_error *error);

json_t *shelf_list(store *self, shelf_place place, mrf_error *error);

/* Makes other transactions that call this wait for this one. */
bool shelf_lock_names(db_connection *connection, mrf_error *error);

/* Replaces a column's text by the JSON that it holds. */
bool row_parse(json_t *row, const char *column, mrf_error *error);

/* The text for such a column, released by free(); "{}" for NULL. */
char *row_json_text(const json_t *value, mrf_error *error);

/* Assignments for a job that ends, where $2 is keep_micros. */
#define JOB_ENDS_NOW "finished = mrfd_now(), expires = mrfd_now() + $2, eta = NULL"

/* Tells every daemon that a job has ended, and drops what it no longer needs. */
bool job_wind_up(db_connection *connection, const char *id, mrf_error *error);

bool job_announce(db_connection *connection, int64_t lane, mrf_error *error);

/* Removes a job in any state, with its files. */
bool job_erase(db_connection *connection, const char *id, mrf_error *error);

/* Fails with MRF_CONFLICT if a model has this name, or a training is about to give it to one. */
bool model_check_unused(db_connection *connection, const char *name, mrf_error *error);

/* Makes a folder's one file the model of this name. */
bool model_publish(db_connection *connection, shelf_place from, const char *name, mrf_error *error);

bool dataset_not_found(const char *name, mrf_error *error);

#endif
