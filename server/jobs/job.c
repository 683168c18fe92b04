#include "server/jobs/slots.h"

#include "server/store/jobs.h"
#include "server/support/clock.h"
#include "server/support/json.h"
#include "server/support/log.h"

#include <stdlib.h>

bool job_read(running_job *job, const json_t *entry, byte_buffer *contents, mrf_error *error) {
    work_step_aside(job->work);
    const bool ok = store_read(job->slot->runner->store, entry, contents, error);
    work_step_back(job->work);
    return ok;
}

const named_model *job_acquire_model(running_job *job, const char *name, mrf_error *error) {
    const json_t *entry = store_entry_named(job->inputs, JOB_MODEL_INPUT);
    if (!entry)
        return model_registry_acquire(job->service->models, name, error);
    const named_model *model =
        catalog_acquire_current(&job->slot->runner->catalog, name, row_text(entry, "file"));
    byte_buffer text = {0};
    if (!model && job_read(job, entry, &text, error))
        model = catalog_parse(name, &text, error);
    buffer_free(&text);
    return model;
}

void job_expect(running_job *job, double seconds) {
    pthread_mutex_lock(&job->slot->runner->lock);
    job->slot->expected_end = clock_seconds() + seconds;
    pthread_mutex_unlock(&job->slot->runner->lock);
}

void job_show_metrics(running_job *job, const json_t *metrics) {
    json_t *copy = json_deep_copy(metrics);
    pthread_mutex_lock(&job->slot->runner->lock);
    json_decref(job->slot->unreported_metrics);
    job->slot->unreported_metrics = copy;
    pthread_mutex_unlock(&job->slot->runner->lock);
}

bool job_save_checkpoint(running_job *job, const void *bytes, size_t size, mrf_error *error) {
    mrf_error cause;
    work_step_aside(job->work);
    const bool is_saved = store_checkpoint(job->slot->runner->store, &job->slot->lease, bytes, size, &cause);
    work_step_back(job->work);
    if (!is_saved && cause.status == MRF_CANCELLED) {
        *error = cause;
        return false;
    }
    if (!is_saved)
        log_event("checkpoint_skipped", json_pack("{ss so}", "id", job->slot->lease.id.text, "detail",
                                                  json_lossy_string(cause.detail)));
    return true;
}

bool job_add_result(running_job *job, const char *name, void *bytes, size_t size, json_t *info,
                    mrf_error *error) {
    job->results[job->result_count++] = (store_file){name, bytes, size, info};
    return info || mrf_out_of_memory(error);
}
