/* Jobs as those who run them see them.
 *
 * Claiming a job raises its token and starts a lease. Every later write names the token, so a holder that
 * was paused past its lease, or whose job was cancelled, changes nothing: it gets MRF_CANCELLED. */
#ifndef SERVER_STORE_LEASES_H
#define SERVER_STORE_LEASES_H

#include "server/store/store.h"

#define JOB_CHECKPOINT_INPUT "checkpoint"
#define JOB_MAX_CRASHES 3
#define JOB_MAX_LOST_ATTEMPTS 25

typedef struct {
    store_id id;
    int64_t token;
    char owner[65];
} job_lease;

/* Takes the lane's next job that fits this daemon's memory, passing over owners of whom it holds
 * `owner_limit` there already (0 for no limit). `job` becomes NULL if none waits, or {"kind", "parameters",
 * "memory_limit"}. That limit is the accepting daemon's, and null if unknown. */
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
 * same transaction. Fails with MRF_TOO_LARGE if the results, in place of the inputs, would pass the limit on
 * stored bytes, and with MRF_NO_SPACE if the disk is full. */
bool store_finish(store *self, const job_lease *lease, const job_outcome *outcome, mrf_error *error);

/* Puts the job back at the head of its queue. Unless 0, `memory_bytes` is what it has turned out to need. */
bool store_release(store *self, const job_lease *lease, size_t memory_bytes, mrf_error *error);

/* Does the same for every job whose lease is over or whose holder is gone, but for the ids in `spared`,
 * which the caller is still running. A kill for lack of memory looks like any other, so a job fails once it
 * has lost JOB_MAX_LOST_ATTEMPTS without getting further. */
bool store_recover(store *self, const char *spared, mrf_error *error);

/* Notes that a job's own work crashed a daemon, and fails it the JOB_MAX_CRASHES-th time. */
bool store_blame(store *self, const char *id, const char *signal_name, mrf_error *error);

#endif
