#include "server/store/leases.h"

#include "server/store/shelves.h"
#include "server/support/json.h"

#include <stdio.h>
#include <stdlib.h>

/* After $1 and $2. A power cut can undo a claim, and with it the raising of the token; so the holder must
 * match too. */
#define WHILE_HELD " WHERE id = $1 AND token = $3 AND holder = $4 AND state = 'running' "

#define BACK_TO_QUEUE                                                                                        \
    "UPDATE mrfd_jobs SET state = 'queued', eta = NULL, turn = coalesce((SELECT min(turn) FROM mrfd_jobs "   \
    "head WHERE head.state = 'queued' AND head.lane = mrfd_jobs.lane), 0)"

_Static_assert(MRF_INVALID == 1 && MRF_UNPROCESSABLE == 8 && MRF_INTERNAL == 14,
               "failed jobs store these numbers: add new ones at the end");

typedef struct {
    store *store;
    const job_lease *lease;
    const void *change;
    const char *metrics;
} held_change;

static bool lease_is_lost(mrf_error *error) {
    return mrf_fail(error, MRF_CANCELLED, "the job was cancelled, or has passed to another daemon");
}

bool store_claim(store *self, int lane, int owner_limit, job_lease *lease, json_t **job, mrf_error *error) {
    json_t *rows = database_rows(
        self->db, DB_WRITE_LAZILY,
        SQL("UPDATE mrfd_jobs SET state = 'running', holder = $2, token = token + 1,"
            " lease_end = mrfd_now() + $3, started = coalesce(started, mrfd_now()) "
            "WHERE id = (SELECT id FROM mrfd_jobs WHERE state = 'queued' AND lane = $1 AND ($4 = 0 OR owner"
            " NOT IN (SELECT owner FROM mrfd_jobs WHERE state = 'running' AND lane = $1 AND holder = $2"
            " GROUP BY owner HAVING count(*) >= $4)) ORDER BY turn, created LIMIT 1 FOR UPDATE SKIP LOCKED) "
            "RETURNING id, token, owner, kind, parameters",
            db_integer(lane), db_integer(self->holder), db_integer(self->lease_micros),
            db_integer(owner_limit)),
        error);
    json_t *row = json_array_get(rows, 0);
    const bool ok = rows && (!row || row_parse(row, "parameters", error));
    *job = ok ? json_incref(row) : NULL;
    if (*job) {
        snprintf(lease->id.text, sizeof lease->id.text, "%s", row_text(row, "id"));
        lease->token = row_integer(row, "token");
    }
    json_decref(rows);
    return ok;
}

static bool change_held(store *self, const job_lease *lease, db_mode mode, db_work *work, const void *change,
                        const json_t *metrics, mrf_error *error) {
    char *text = metrics ? row_json_text(metrics, error) : NULL;
    const bool ok = (text || !metrics) &&
                    database_transact(self->db, mode, work, &(held_change){self, lease, change, text}, error);
    free(text);
    return ok;
}

static bool renew(db_connection *connection, void *argument, mrf_error *error) {
    const held_change *held = argument;
    const job_report *report = held->change;
    int64_t is_held;
    return db_number(
               connection,
               SQL("UPDATE mrfd_jobs SET lease_end = mrfd_now() + $2,"
                   " progress = CASE WHEN $5 > progress THEN $5 ELSE progress END,"
                   " eta = CASE WHEN $6 >= 0 THEN $6 ELSE eta END, metrics = coalesce($7, metrics)" WHILE_HELD
                   "RETURNING 1",
                   db_text(held->lease->id.text), db_integer(held->store->lease_micros),
                   db_integer(held->lease->token), db_integer(held->store->holder), db_real(report->progress),
                   db_real(report->eta_seconds), db_text(held->metrics)),
               &is_held, error) &&
           (is_held || lease_is_lost(error));
}

bool store_renew(store *self, const job_lease *lease, const job_report *report, mrf_error *error) {
    return change_held(self, lease, DB_WRITE, renew, report, report->metrics, error);
}

static bool replace_checkpoint(db_connection *connection, void *argument, mrf_error *error) {
    const held_change *held = argument;
    const shelf_place inputs = {SHELF_INPUTS, held->lease->id.text};
    held_change renewal = {held->store, held->lease, &(job_report){.eta_seconds = -1}, NULL};
    return renew(connection, &renewal, error) &&
           shelf_unlink(connection, inputs, JOB_CHECKPOINT_INPUT, NULL, error) &&
           shelf_put(held->store, connection, inputs, held->change, error);
}

bool store_checkpoint(store *self, const job_lease *lease, const void *bytes, size_t size, mrf_error *error) {
    return (database_has_room(self->db, (int64_t)size) || db_disk_is_full(error)) &&
           change_held(self, lease, DB_WRITE, replace_checkpoint,
                       &(store_file){JOB_CHECKPOINT_INPUT, bytes, size, NULL}, NULL, error);
}

static json_t *mark_ended(db_connection *connection, const held_change *held, const mrf_error *failure,
                          mrf_error *error) {
    json_t *detail = failure ? json_lossy_string(failure->detail) : json_null();
    if (!detail) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    json_t *rows =
        db_rows(connection,
                SQL("UPDATE mrfd_jobs SET " JOB_ENDS_NOW ", state = $5, failure = nullif($6, 0),"
                    " detail = $7, progress = CASE WHEN $6 = 0 THEN 1 ELSE progress END,"
                    " metrics = coalesce($8, metrics)" WHILE_HELD "RETURNING new_model",
                    db_text(held->lease->id.text), db_integer(held->store->keep_micros),
                    db_integer(held->lease->token), db_integer(held->store->holder),
                    db_text(failure ? "failed" : "succeeded"), db_integer(failure ? failure->status : MRF_OK),
                    db_text(json_string_value(detail)), db_text(held->metrics)),
                error);
    json_decref(detail);
    return rows;
}

static bool finish(db_connection *connection, void *argument, mrf_error *error) {
    const held_change *held = argument;
    const job_outcome *outcome = held->change;
    const shelf_place results = {SHELF_RESULTS, held->lease->id.text};
    json_t *rows = mark_ended(connection, held, outcome->failure, error);
    bool ok = rows && (json_array_size(rows) > 0 || lease_is_lost(error));
    for (size_t i = 0; ok && i < outcome->result_count; i++)
        ok = shelf_put(held->store, connection, results, &outcome->results[i], error);
    const char *new_model = outcome->failure ? NULL : row_text(json_array_get(rows, 0), "new_model");
    ok = ok && (!new_model || model_publish(connection, results, new_model, error)) &&
         job_wind_up(connection, results.folder, error);
    json_decref(rows);
    return ok;
}

/* A result is owed, so max_bytes does not hold it back. */
bool store_finish(store *self, const job_lease *lease, const job_outcome *outcome, mrf_error *error) {
    int64_t bytes = 0;
    for (size_t i = 0; i < outcome->result_count; i++)
        bytes += (int64_t)outcome->results[i].size;
    const bool has_room = bytes == 0 || database_has_room(self->db, bytes) ||
                          (database_shrink(self->db, error) && database_has_room(self->db, bytes));
    return (has_room || db_disk_is_full(error)) &&
           change_held(self, lease, DB_WRITE, finish, outcome, outcome->metrics, error);
}

static bool announce_all(db_connection *connection, json_t *lanes, mrf_error *error) {
    bool ok = lanes;
    for (size_t i = 0; ok && i < json_array_size(lanes); i++)
        ok = job_announce(connection, row_integer(json_array_get(lanes, i), "lane"), error);
    json_decref(lanes);
    return ok;
}

static bool release(db_connection *connection, void *argument, mrf_error *error) {
    const held_change *held = argument;
    return announce_all(connection,
                        db_rows(connection,
                                SQL(BACK_TO_QUEUE ", lease_end = $2" WHILE_HELD "RETURNING lane",
                                    db_text(held->lease->id.text), db_integer(0),
                                    db_integer(held->lease->token), db_integer(held->store->holder)),
                                error),
                        error);
}

bool store_release(store *self, const job_lease *lease, mrf_error *error) {
    return change_held(self, lease, DB_WRITE_LAZILY, release, NULL, NULL, error);
}

static bool recover(db_connection *connection, void *argument, mrf_error *error) {
    const char *const *spared = argument;
    json_t *lanes =
        db_rows(connection,
                SQL(BACK_TO_QUEUE " WHERE id IN (SELECT id FROM mrfd_jobs WHERE state = 'running'"
                                  " AND (lease_end < mrfd_now() OR mrfd_is_gone(holder))"
                                  " AND $1 NOT LIKE '%' || id || '%' FOR UPDATE SKIP LOCKED) RETURNING lane",
                    db_text(*spared)),
                error);
    return announce_all(connection, lanes, error);
}

bool store_recover(store *self, const char *spared, mrf_error *error) {
    return database_transact(self->db, DB_WRITE_LAZILY, recover, (void *)&spared, error);
}

typedef struct {
    const store *store;
    const char *id, *detail;
} blaming;

static bool blame(db_connection *connection, void *argument, mrf_error *error) {
    const blaming *crash = argument;
    int64_t crashes;
    if (!db_number(connection,
                   SQL("UPDATE mrfd_jobs SET crashes = crashes + 1 WHERE id = $1 AND finished IS NULL "
                       "RETURNING crashes",
                       db_text(crash->id)),
                   &crashes, error))
        return false;
    return crashes < JOB_MAX_CRASHES ||
           (db_run(connection,
                   SQL("UPDATE mrfd_jobs SET " JOB_ENDS_NOW ", state = 'failed', failure = $3, detail = $4 "
                       "WHERE id = $1",
                       db_text(crash->id), db_integer(crash->store->keep_micros), db_integer(MRF_INTERNAL),
                       db_text(crash->detail)),
                   error) &&
            job_wind_up(connection, crash->id, error));
}

bool store_blame(store *self, const char *id, const char *reason, mrf_error *error) {
    char detail[400];
    snprintf(detail, sizeof detail, "this job crashed the daemon %d times, last with %s", JOB_MAX_CRASHES,
             reason);
    return database_transact(self->db, DB_WRITE, blame, &(blaming){self, id, detail}, error);
}
