/* Puts a job in the queue, in one transaction with its files. */
#include "server/store/jobs.h"

#include "server/store/digest.h"
#include "server/store/links.h"
#include "server/store/quota.h"
#include "server/support/json.h"

#include <stdlib.h>

typedef struct {
    store *store;
    const job_submission *job;
    char *parameters;
    store_digest key, fingerprint; /* empty without an idempotency key */
    store_id id;
    json_t *earlier; /* the rows of the job that used the key first */
} submitting;

/* Of all that makes two requests the same. */
static bool take_fingerprint(const job_submission *job, store_digest *fingerprint, mrf_error *error) {
    json_t *request = json_pack("[sO]", job->kind, job->parameters);
    bool ok = request;
    for (size_t i = 0; ok && i < job->input_count; i++) {
        store_digest input;
        ok = store_digest_of(job->inputs[i].bytes, job->inputs[i].size, &input, error) &&
             json_array_append_new(request, json_string(input.text)) == 0;
    }
    char *text = ok ? json_to_text(request, JSON_SORT_KEYS) : NULL;
    ok = text ? store_digest_of(text, strlen(text), fingerprint, error) : mrf_out_of_memory(error);
    free(text);
    json_decref(request);
    return ok;
}

static const char *text_or_null(const store_digest *digest) {
    return digest->text[0] ? digest->text : NULL;
}

static bool find_earlier(db_connection *connection, void *argument, mrf_error *error) {
    submitting *state = argument;
    if (!state->job->idempotency_key)
        return true;
    json_decref(state->earlier);
    state->earlier = db_rows(connection,
                             SQL("SELECT id, fingerprint FROM mrfd_jobs WHERE owner = $1 AND "
                                 "idempotency_key = $2 AND (expires IS NULL OR expires > mrfd_now())",
                                 db_text(state->job->owner), db_text(state->key.text)),
                             error);
    return state->earlier;
}

static bool check_queue(db_connection *connection, const submitting *state, mrf_error *error) {
    int64_t queued;
    return db_number(connection,
                     SQL("SELECT count(*) FROM mrfd_jobs WHERE state = 'queued' AND owner = $1",
                         db_text(state->job->owner)),
                     &queued, error) &&
           (queued < state->store->max_queued ||
            mrf_fail(error, MRF_BUSY,
                     "you have %lld jobs waiting, which is the limit (max_queued_jobs); let some finish",
                     (long long)queued));
}

static bool free_expired_key(db_connection *connection, const submitting *state, mrf_error *error) {
    return !state->job->idempotency_key ||
           db_run(connection,
                  SQL("UPDATE mrfd_jobs SET idempotency_key = NULL "
                      "WHERE owner = $1 AND idempotency_key = $2 AND expires <= mrfd_now()",
                      db_text(state->job->owner), db_text(state->key.text)),
                  error);
}

/* Jobs run in the order of their turns. An owner's next turn follows their last, and a newcomer's follows
 * the head of the queue, so owners alternate however many jobs each has sent. */
static bool insert_job(db_connection *connection, const submitting *state, mrf_error *error) {
    const job_submission *job = state->job;
    return db_run(
        connection,
        SQL("INSERT INTO mrfd_jobs (id, owner, lane, kind, parameters, idempotency_key, fingerprint,"
            " new_model, file_name, memory_bytes, memory_limit, state, created, turn)"
            " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 'queued', mrfd_now(),"
            " 1 + coalesce("
            "(SELECT max(turn) FROM mrfd_jobs WHERE state = 'queued' AND owner = $2 AND lane = $3),"
            "(SELECT min(turn) FROM mrfd_jobs WHERE state = 'queued' AND lane = $3), 0))",
            db_text(state->id.text), db_text(job->owner), db_integer(job->lane), db_text(job->kind),
            db_text(state->parameters), db_text(text_or_null(&state->key)),
            db_text(text_or_null(&state->fingerprint)), db_text(job->new_model), db_text(job->file_name),
            db_integer((int64_t)job->memory_bytes), db_integer(state->store->memory_limit)),
        error);
}

static bool attach_inputs(db_connection *connection, const submitting *state, mrf_error *error) {
    const job_submission *job = state->job;
    const store_folder inputs = {FOLDER_INPUTS, state->id.text};
    for (size_t i = 0; i < job->input_count; i++)
        if (!links_put(connection, inputs, job->owner, &job->inputs[i], error))
            return false;
    int64_t count;
    if (job->model && !links_copy(connection, (store_folder){FOLDER_MODELS, job->model}, inputs,
                                  JOB_MODEL_INPUT, &count, error))
        return false;
    if (!job->dataset)
        return true;
    const dataset_folder_name dataset = dataset_folder(job->owner, job->dataset);
    return links_copy(connection, (store_folder){FOLDER_DATASETS, dataset.text}, inputs, JOB_DATASET_PREFIX,
                      &count, error) &&
           (count > 0 || dataset_not_found(job->dataset, error));
}

/* Of two racing requests with one key, the unique index fails the second, whose retry finds the first. */
static bool enqueue(db_connection *connection, void *argument, mrf_error *error) {
    submitting *state = argument;
    const job_submission *job = state->job;
    if ((job->new_model && !store_lock_names(connection, error)) || !find_earlier(connection, state, error))
        return false;
    if (json_array_size(state->earlier) > 0)
        return true;
    return (!job->new_model ||
            model_check_name(connection, job->owner, job->new_model, job->replaces_model, error)) &&
           check_queue(connection, state, error) && free_expired_key(connection, state, error) &&
           insert_job(connection, state, error) && attach_inputs(connection, state, error) &&
           job_announce(connection, job->lane, error);
}

/* A repeated request needs no room, but its reply too must wait until the job is on the disk. */
static bool submit(submitting *state, mrf_error *error) {
    const job_submission *job = state->job;
    if (job->idempotency_key &&
        !(store_digest_of(job->idempotency_key, strlen(job->idempotency_key), &state->key, error) &&
          take_fingerprint(job, &state->fingerprint, error) &&
          database_transact(state->store->db, DB_READ, find_earlier, state, error)))
        return false;
    size_t bytes = 0;
    for (size_t i = 0; i < job->input_count; i++)
        bytes += job->inputs[i].size;
    return store_new_id(&state->id, error) &&
           (json_array_size(state->earlier) > 0
                ? database_transact(state->store->db, DB_WRITE, enqueue, state, error)
                : quota_transact(state->store, job->owner, bytes, DB_WRITE, enqueue, state, error));
}

json_t *store_submit(store *self, const job_submission *submission, mrf_error *error) {
    submitting state = {
        .store = self, .job = submission, .parameters = row_json_text(submission->parameters, error)};
    json_t *job = NULL;
    if (state.parameters && submit(&state, error)) {
        const json_t *earlier = json_array_get(state.earlier, 0);
        if (earlier && strcmp(row_text(earlier, "fingerprint"), state.fingerprint.text) != 0)
            mrf_error_set(error, MRF_UNPROCESSABLE,
                          "this Idempotency-Key belongs to job %s, a different request; use a new key",
                          row_text(earlier, "id"));
        else
            job =
                store_job(self, submission->owner, earlier ? row_text(earlier, "id") : state.id.text, error);
    }
    json_decref(state.earlier);
    free(state.parameters);
    return job;
}
