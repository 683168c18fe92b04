/* What the store's own files share. */
#ifndef SERVER_STORE_INTERNAL_H
#define SERVER_STORE_INTERNAL_H

#include "server/store/store.h"

#include <pthread.h>
#include <stdatomic.h>

struct store {
    database *db;
    int64_t holder;
    int64_t lease_micros, keep_micros;
    int64_t max_bytes, memory_limit;
    bool is_shared;
    int max_queued;
    pthread_mutex_t bytes_lock; /* held to change these two */
    atomic_int_fast64_t bytes;
    int64_t reserved_bytes;
};

/* Creates the tables, or brings those of an earlier version up to date. */
bool store_migrate(database *db, mrf_error *error);

/* Makes other transactions that call this wait for this one. */
bool store_lock_names(db_connection *connection, mrf_error *error);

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

/* Whether `owner` may store a model under this name, which a model or a training may have taken. */
bool model_check_name(db_connection *connection, const char *owner, const char *name, bool replace,
                      mrf_error *error);

/* Makes a job's one result the model of this name. */
bool model_publish(db_connection *connection, const char *job, const char *name, mrf_error *error);

bool dataset_not_found(const char *name, mrf_error *error);

#endif
