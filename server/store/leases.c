#include "server/store/leases.h"

#include "server/store/links.h"
#include "server/store/quota.h"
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
            "WHERE id = (SELECT id FROM mrfd_jobs WHERE state = 'queued' AND lane = $1"
            " AND memory_bytes <= $5 AND ($4 = 0 OR owner"
            " NOT IN (SELECT owner FROM mrfd_jobs WHERE state = 'running' AND lane = $1 AND holder = $2"
            " GROUP BY owner HAVING count(*) >= $4)) ORDER BY turn, created LIMIT 1 FOR UPDATE SKIP LOCKED) "
            "RETURNING id, token, owner, kind, parameters, memory_limit",
            db_integer(lane), db_integer(self->holder), db_integer(self->lease_micros),
            db_integer(owner_limit), db_integer(self->memory_limit)),
        error);
    json_t *row = json_array_get(rows, 0);
    const bool ok = rows && (!row || row_parse(row, "parameters", error));
    *job = ok ? json_incref(row) : NULL;
    if (*job) {
        snprintf(lease->id.text, sizeof lease->id.text, "%s", row_text(row, "id"));
        lease->token = row_integer(row, "token");
        snprintf(lease->owner, sizeof lease->owner, "%s", row_text(row, "owner"));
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
                   " lost_attempts = CASE WHEN $5 > progress THEN 0 ELSE lost_attempts END,"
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
    const store_folder inputs = {FOLDER_INPUTS, held->lease->id.text};
    held_change renewal = {held->store, held->lease, &(job_report){.eta_seconds = -1}, NULL};
    return renew(connection, &renewal, error) &&
           links_remove(connection, inputs, JOB_CHECKPOINT_INPUT, NULL, error) &&
           links_put(connection, inputs, held->lease->owner, held->change, error);
}

bool store_checkpoint(store *self, const job_lease *lease, const void *bytes, size_t size, mrf_error *error) {
    return database_make_room(self->db, (int64_t)size, error) &&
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
    const store_folder results = {FOLDER_RESULTS, held->lease->id.text};
    json_t *rows = mark_ended(connection, held, outcome->failure, error);
    bool ok = rows && (json_array_size(rows) > 0 || lease_is_lost(error));
    for (size_t i = 0; ok && i < outcome->result_count; i++)
        ok = links_put(connection, results, held->lease->owner, &outcome->results[i], error);
    const char *new_model = outcome->failure ? NULL : row_text(json_array_get(rows, 0), "new_model");
    ok = ok && (!new_model || model_publish(connection, results.name, new_model, error)) &&
         job_wind_up(connection, results.name, error);
    json_decref(rows);
    return ok;
}

typedef struct {
    const char *id;
    int64_t bytes;
} input_count;

/* Those that go when the job ends. */
static bool count_own_inputs(db_connection *connection, void *argument, mrf_error *error) {
    input_count *inputs = argument;
    return db_number(connection,
                     SQL("SELECT CAST(sum(size) AS BIGINT) FROM mrfd_links JOIN mrfd_files ON id = file "
                         "WHERE folder_kind = $1 AND folder = $2 AND NOT EXISTS "
                         "(SELECT 1 FROM mrfd_links other WHERE other.file = id AND other.folder <> $2)",
                         db_text(FOLDER_INPUTS), db_text(inputs->id)),
                     &inputs->bytes, error);
}

bool store_finish(store *self, const job_lease *lease, const job_outcome *outcome, mrf_error *error) {
    int64_t bytes = 0;
    for (size_t i = 0; i < outcome->result_count; i++)
        bytes += (int64_t)outcome->results[i].size;
    input_count inputs = {lease->id.text, 0};
    if (bytes > 0 && !database_transact(self->db, DB_READ, count_own_inputs, &inputs, error))
        return false;
    if (!quota_reserve(self, lease->owner, bytes - inputs.bytes, error)) {
        if (error->status == MRF_NO_SPACE)
            error->status = MRF_TOO_LARGE;
        return false;
    }
    const bool ok = (bytes == 0 || database_make_room(self->db, bytes, error)) &&
                    change_held(self, lease, DB_WRITE, finish, outcome, outcome->metrics, error);
    quota_settle(self, bytes - inputs.bytes, ok);
    return ok;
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
    const size_t *memory_bytes = held->change;
    json_t *lanes =
        db_rows(connection,
                SQL(BACK_TO_QUEUE ", memory_bytes = coalesce(nullif($2, 0), memory_bytes)" WHILE_HELD
                                  "RETURNING lane",
                    db_text(held->lease->id.text), db_integer((int64_t)*memory_bytes),
                    db_integer(held->lease->token), db_integer(held->store->holder)),
                error);
    return announce_all(connection, lanes, error);
}

bool store_release(store *self, const job_lease *lease, size_t memory_bytes, mrf_error *error) {
    return change_held(self, lease, DB_WRITE_LAZILY, release, &memory_bytes, NULL, error);
}

typedef struct {
    const store *store;
    const char *id, *detail;
} job_failure;

static bool fail_job(db_connection *connection, const job_failure *failure, mrf_error *error) {
    return db_run(connection,
                  SQL("UPDATE mrfd_jobs SET " JOB_ENDS_NOW ", state = 'failed', failure = $3, detail = $4 "
                      "WHERE id = $1",
                      db_text(failure->id), db_integer(failure->store->keep_micros), db_integer(MRF_INTERNAL),
                      db_text(failure->detail)),
                  error) &&
           job_wind_up(connection, failure->id, error);
}

/* Jobs that ran side by side reach the limit together. The largest is the likeliest cause, and without it the
 * others will get further. */
static bool fail_likeliest_cause(db_connection *connection, const store *self, const json_t *lost,
                                 mrf_error *error) {
    const json_t *largest = NULL;
    for (size_t i = 0; i < json_array_size(lost); i++) {
        const json_t *job = json_array_get(lost, i);
        if (row_integer(job, "lost_attempts") >= JOB_MAX_LOST_ATTEMPTS &&
            row_integer(job, "memory_bytes") >= row_integer(largest, "memory_bytes"))
            largest = job;
    }
    static const char detail[] =
        "the daemon died again and again while this job got no further, perhaps as "
        "the memory ran out; send something smaller, or lower the setting memory_budget";
    return !largest || fail_job(connection, &(job_failure){self, row_text(largest, "id"), detail}, error);
}

typedef struct {
    const store *store;
    const char *spared;
} recovery;

static bool recover(db_connection *connection, void *argument, mrf_error *error) {
    const recovery *request = argument;
    json_t *lost = db_rows(connection,
                           SQL(BACK_TO_QUEUE ", lost_attempts = lost_attempts + 1"
                                             " WHERE id IN (SELECT id FROM mrfd_jobs WHERE state = 'running'"
                                             " AND (lease_end < mrfd_now() OR mrfd_is_gone(holder))"
                                             " AND $1 NOT LIKE '%' || id || '%' FOR UPDATE SKIP LOCKED)"
                                             " RETURNING id, lane, lost_attempts, memory_bytes",
                               db_text(request->spared)),
                           error);
    const bool ok = fail_likeliest_cause(connection, request->store, lost, error) &&
                    announce_all(connection, json_incref(lost), error);
    json_decref(lost);
    return ok;
}

bool store_recover(store *self, const char *spared, mrf_error *error) {
    return database_transact(self->db, DB_WRITE_LAZILY, recover, &(recovery){self, spared}, error);
}

static bool blame(db_connection *connection, void *argument, mrf_error *error) {
    const job_failure *crash = argument;
    int64_t crashes;
    return db_number(connection,
                     SQL("UPDATE mrfd_jobs SET crashes = crashes + 1 WHERE id = $1 AND finished IS NULL "
                         "RETURNING crashes",
                         db_text(crash->id)),
                     &crashes, error) &&
           (crashes < JOB_MAX_CRASHES || fail_job(connection, crash, error));
}

bool store_blame(store *self, const char *id, const char *signal_name, mrf_error *error) {
    char detail[200];
    snprintf(detail, sizeof detail,
             "this job crashed the daemon %d times, last with SIG%.8s; please report it, with the input",
             JOB_MAX_CRASHES, signal_name);
    return database_transact(self->db, DB_WRITE, blame, &(job_failure){self, id, detail}, error);
}
