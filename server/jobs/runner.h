/* Runs the store's jobs: claims them, computes them in the pool, keeps their leases, and tidies up. */
#ifndef SERVER_JOBS_RUNNER_H
#define SERVER_JOBS_RUNNER_H

#include "server/jobs/catalog.h"
#include "server/jobs/job.h"

/* Each lane has its own queue and threads, so that a quick job never waits for a long one to end. */
typedef enum { LANE_QUICK, LANE_LONG, LANE_TRAINING, LANE_COUNT } job_lane;

typedef struct job_runner job_runner;

typedef struct {
    service *service;             /* its settings, pool and models are used */
    const job_kind *const *kinds; /* NULL-terminated */
    /* May be NULL. Hears, on any thread, that a job has ended; or with NULL, that any may have. */
    void (*on_ended)(void *owner, const char *id);
    void *owner;
} runner_options;

/* Opens the store. Nothing runs, and on_ended is not called, before runner_start. */
job_runner *runner_open(const runner_options *options, mrf_error *error);
bool runner_start(job_runner *runner, mrf_error *error);

/* Claims no more. Jobs that can end within `seconds` do, and the rest go back to the queue. It returns at
 * once. */
void runner_drain(job_runner *runner, double seconds);
bool runner_is_drained(job_runner *runner);

/* Puts what still runs back in the queue, and gives up on a store that stays silent. After this, on_ended
 * is not called. Accepts NULL. */
void runner_stop(job_runner *runner);

/* Stops first. Accepts NULL. */
void runner_close(job_runner *runner);

store *runner_store(const job_runner *runner);
model_catalog *runner_catalog(job_runner *runner);

/* Asks that the space of something just deleted be given back soon. */
void runner_tidy_soon(job_runner *runner);

/* Of all daemons, at most a few seconds old. It never blocks. */
typedef struct {
    int64_t queued, running, stored_bytes;
    bool has_store; /* this daemon can reach it, and write to it */
} runner_status;

runner_status runner_inspect(job_runner *runner);

#endif
