/* What a kind of job sees while it runs, inside the pool. */
#ifndef SERVER_JOBS_JOB_H
#define SERVER_JOBS_JOB_H

#include "server/models/registry.h"
#include "server/service.h"
#include "server/store/leases.h"

#define JOB_MAX_RESULTS 8

typedef struct {
    service *service;
    const json_t *parameters;
    const json_t *inputs; /* a listing */
    const mrf_context *context;
    work_item *work;

    json_t *metrics; /* the final ones; the runner releases them */
    store_file results[JOB_MAX_RESULTS];
    size_t result_count;
    struct job_slot *slot; /* the runner's */
} running_job;

/* A job may be run any number of times, and must give the same results each time. */
typedef struct {
    const char *name;
    bool (*run)(running_job *job, mrf_error *error);
} job_kind;

/* Reads one of the inputs into an empty buffer. */
bool job_read(running_job *job, const json_t *entry, byte_buffer *contents, mrf_error *error);

/* The model as it was when the job was accepted. Release it with named_model_release. */
const named_model *job_acquire_model(running_job *job, const char *name, mrf_error *error);

/* The time that the job is expected to take, for the ETA until its progress tells better. */
void job_expect(running_job *job, double seconds);

/* What a poll shows from now on. */
void job_show_metrics(running_job *job, const json_t *metrics);

/* Fails only if the job is no longer this daemon's: work goes on through a full disk or an outage. */
bool job_save_checkpoint(running_job *job, const void *bytes, size_t size, mrf_error *error);

/* Takes over `bytes`, from malloc, and `info`, also on failure, which a NULL `info` is. The name is static.
 * The info is {"type", "headers", "is_default"}, the last two optional. */
bool job_add_result(running_job *job, const char *name, void *bytes, size_t size, json_t *info,
                    mrf_error *error);

#endif
