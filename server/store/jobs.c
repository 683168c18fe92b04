#include "server/store/jobs.h"

#include "server/store/links.h"

#include <stdio.h>

#define SELECT_OWNERS_JOBS                                                                                   \
    "SELECT id, kind, state, progress, eta, parameters, metrics, failure, detail, created, started, "        \
    "finished, expires, file_name FROM mrfd_jobs "                                                           \
    "WHERE owner = $1 AND (expires IS NULL OR expires > mrfd_now()) "

static bool job_not_found(mrf_error *error) {
    return mrf_fail(error, MRF_NOT_FOUND,
                    "you have no job with this id; it may have expired or been deleted. GET /v1/jobs lists "
                    "yours");
}

/* Other text may not be UTF-8, which PostgreSQL would refuse. */
static bool check_id(const char *id, mrf_error *error) {
    return (strlen(id) == STORE_ID_LENGTH && strspn(id, "0123456789abcdef") == STORE_ID_LENGTH) ||
           job_not_found(error);
}

static json_t *select_jobs(store *self, const db_statement *statement, mrf_error *error) {
    json_t *jobs = database_rows(self->db, DB_READ, statement, error);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        if (!row_parse(job, "parameters", error) || !row_parse(job, "metrics", error)) {
            json_decref(jobs);
            return NULL;
        }
    }
    return jobs;
}

json_t *store_job(store *self, const char *owner, const char *id, mrf_error *error) {
    if (!check_id(id, error))
        return NULL;
    json_t *jobs =
        select_jobs(self, SQL(SELECT_OWNERS_JOBS "AND id = $2", db_text(owner), db_text(id)), error);
    json_t *job = json_incref(json_array_get(jobs, 0));
    if (jobs && !job)
        job_not_found(error);
    json_decref(jobs);
    return job;
}

bool store_job_has_ended(const json_t *job) {
    return json_is_integer(json_object_get(job, "finished"));
}

json_t *store_jobs(store *self, const char *owner, const job_page *page, mrf_error *error) {
    return select_jobs(self,
                       SQL(SELECT_OWNERS_JOBS "AND (created, id) < ($2, $3) AND ($4 IS NULL OR state = $4) "
                                              "AND ($5 IS NULL OR kind = $5) "
                                              "ORDER BY created DESC, id DESC LIMIT $6",
                           db_text(owner), db_integer(page->before_id ? page->before_created : INT64_MAX),
                           db_text(page->before_id ? page->before_id : ""), db_text(page->state),
                           db_text(page->kind), db_integer(page->limit)),
                       error);
}

bool job_announce(db_connection *connection, int64_t lane, mrf_error *error) {
    return db_notify(connection, (char[]){STORE_JOB_QUEUED, (char)('0' + lane), 0}, error);
}

bool job_wind_up(db_connection *connection, const char *id, mrf_error *error) {
    char notice[DB_NOTICE_BYTES];
    snprintf(notice, sizeof notice, "%c%s", STORE_JOB_ENDED, id);
    return links_remove(connection, (store_folder){FOLDER_INPUTS, id}, NULL, NULL, error) &&
           db_notify(connection, notice, error);
}

/* The row goes first: that waits for a holder who is storing files, and fences off later ones. */
bool job_erase(db_connection *connection, const char *id, mrf_error *error) {
    int64_t finished;
    return db_number(connection, SQL("DELETE FROM mrfd_jobs WHERE id = $1 RETURNING finished", db_text(id)),
                     &finished, error) &&
           (finished ? links_remove(connection, (store_folder){FOLDER_RESULTS, id}, NULL, NULL, error)
                     : job_wind_up(connection, id, error));
}

typedef struct {
    const store *store;
    const char *id;
} job_change;

static bool cancel(db_connection *connection, void *argument, mrf_error *error) {
    const job_change *change = argument;
    int64_t was_live;
    return db_number(connection,
                     SQL("UPDATE mrfd_jobs SET state = 'cancelled', " JOB_ENDS_NOW
                         " WHERE id = $1 AND finished IS NULL RETURNING 1",
                         db_text(change->id), db_integer(change->store->keep_micros)),
                     &was_live, error) &&
           (!was_live || job_wind_up(connection, change->id, error));
}

static bool erase(db_connection *connection, void *argument, mrf_error *error) {
    const job_change *change = argument;
    return job_erase(connection, change->id, error);
}

static bool change_job(store *self, const char *owner, const char *id, db_work *work, mrf_error *error) {
    json_t *job = store_job(self, owner, id, error);
    const bool ok = job && database_transact(self->db, DB_WRITE, work, &(job_change){self, id}, error);
    json_decref(job);
    return ok;
}

bool store_cancel(store *self, const char *owner, const char *id, mrf_error *error) {
    return change_job(self, owner, id, cancel, error);
}

bool store_delete_job(store *self, const char *owner, const char *id, mrf_error *error) {
    return change_job(self, owner, id, erase, error);
}

json_t *store_job_inputs(store *self, const char *id, mrf_error *error) {
    return links_list(self, (store_folder){FOLDER_INPUTS, id}, NULL, error);
}

json_t *store_job_results(store *self, const char *id, mrf_error *error) {
    return links_list(self, (store_folder){FOLDER_RESULTS, id}, NULL, error);
}

bool store_count_jobs(store *self, int64_t *queued, int64_t *running, mrf_error *error) {
    json_t *rows =
        database_rows(self->db, DB_READ,
                      SQL("SELECT (SELECT count(*) FROM mrfd_jobs WHERE state = 'queued') AS queued,"
                          "(SELECT count(*) FROM mrfd_jobs WHERE state = 'running') AS running"),
                      error);
    if (!rows)
        return false;
    *queued = row_integer(json_array_get(rows, 0), "queued");
    *running = row_integer(json_array_get(rows, 0), "running");
    json_decref(rows);
    return true;
}
