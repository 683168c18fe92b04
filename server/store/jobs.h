/* Jobs as their owners see them. Another owner's job, like an expired one, is MRF_NOT_FOUND.
 *
 * A job is an object with "id", "kind", "state", "progress", "eta", "parameters", "metrics" and "file_name";
 * "failure" (an mrf_status) and "detail" if it failed; and the times "created", "started", "finished" and
 * "expires", in microseconds since 1970. What does not apply is null. */
#ifndef SERVER_STORE_JOBS_H
#define SERVER_STORE_JOBS_H

#include "server/store/store.h"

/* How a job's inputs name what it was given. */
#define JOB_MODEL_INPUT "model"
#define JOB_DATASET_PREFIX "dataset/"

typedef struct {
    const char *owner, *kind;
    int lane; /* 0 to 9; each has its own queue */
    const json_t *parameters;
    const store_file *inputs;
    size_t input_count;
    size_t memory_bytes;         /* a daemon with a lower limit leaves the job to others */
    const char *idempotency_key; /* these five may be NULL */
    const char *file_name;       /* of the upload, in UTF-8 */
    const char *model;           /* joins the inputs, if it is a stored one */
    const char *dataset;         /* joins the inputs */
    const char *new_model;       /* the name that the result takes, as a model */
    bool replaces_model;
} job_submission;

/* Returns the job, which is on the disk by then. A repeated key gives the first job, or MRF_UNPROCESSABLE
 * if the request differs. An owner with max_queued jobs waiting gets MRF_BUSY. */
json_t *store_submit(store *self, const job_submission *submission, mrf_error *error);

json_t *store_job(store *self, const char *owner, const char *id, mrf_error *error);

bool store_job_has_ended(const json_t *job);

typedef struct {
    const char *state, *kind; /* NULL for any */
    int64_t before_created;   /* with before_id, the last job of the page before */
    const char *before_id;
    int limit;
} job_page;

/* An array, newest first. */
json_t *store_jobs(store *self, const char *owner, const job_page *page, mrf_error *error);

/* Leaves a job that has ended as it is. */
bool store_cancel(store *self, const char *owner, const char *id, mrf_error *error);

bool store_delete_job(store *self, const char *owner, const char *id, mrf_error *error);

/* Listings of a job's files. These check no owner. */
json_t *store_job_inputs(store *self, const char *id, mrf_error *error);
json_t *store_job_results(store *self, const char *id, mrf_error *error);

/* Of all owners and daemons. */
bool store_count_jobs(store *self, int64_t *queued, int64_t *running, mrf_error *error);

#endif
