/* Jobs as those who run them see them.
 *
 * Claiming a job raises its token and starts a lease. Every later write names the token, so a holder that
 * was paused past its lease, or whose job was cancelled, changes nothing: it gets MRF_CANCELLED. */
#ifndef SERVER_STORE_LEASES_H
#define SERVER_STORE_LEASES_H

#include "server/store/store.h"

#define JOB_CHECKPOINT_INPUT "checkpoint"
#define JOB_MAX_CRASHES 3

typedef struct {
    store_id id;
    int64_t token;
} job_lease;

/* Takes the lane's next job, passing over owners of whom this daemon holds `owner_limit` there already
 * (0 for no limit). `job` becomes {"owner", "kind", "parameters"}, or NULL if none waits. */
bool store_claim(store *self, int lane, int owner_limit, job_lease *lease, json_t **job, mrf_error *error);

typedef struct {
    double progress;       /* a lower one than before is ignored */
    double eta_seconds;    /* negative if unknown */
    const json_t *metrics; /* NULL keeps the last */
} job_report;

/* Extends the lease. */
bool store_renew(store *self, const job_lease *lease, const job_report *report, mrf_error *error);

/* Replaces the input named JOB_CHECKPOINT_INPUT. */
bool store_checkpoint(store *self, const job_lease *lease, const void *bytes, size_t size, mrf_error *error);

typedef struct {
    const mrf_error *failure; /* NULL on success */
    const json_t *metrics;    /* NULL keeps the last */
    const store_file *results;
    size_t result_count;
} job_outcome;

/* Ends the job. If it was to make a model, its one result, whose name is empty, becomes that model in the
 * same transaction. */
bool store_finish(store *self, const job_lease *lease, const job_outcome *outcome, mrf_error *error);

/* Puts the job back at the head of its queue. */
bool store_release(store *self, const job_lease *lease, mrf_error *error);

/* Does the same for every job whose lease is over or whose holder is gone, which is never held against a
 * job. `spared` lists the ids of those that the caller is still running. */
bool store_recover(store *self, const char *spared, mrf_error *error);

/* Notes that a job's own work crashed a daemon, and fails it the JOB_MAX_CRASHES-th time. */
bool store_blame(store *self, const char *id, const char *reason, mrf_error *error);

#endif
