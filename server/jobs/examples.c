#include "server/jobs/examples.h"

#include "server/store/jobs.h"

static bool read_entry(void *job, const json_t *entry, byte_buffer *contents, mrf_error *error) {
    return job_read(job, entry, contents, error);
}

bool job_load_examples(running_job *job, size_t other_bytes, dataset_images *examples, mrf_error *error) {
    const dataset_source source = {read_entry, job, settings_picture_limits(job->service->settings),
                                   .context = job->context};
    dataset_contents contents;
    const bool ok = dataset_sort_out(job->inputs, JOB_DATASET_PREFIX, &contents, error) &&
                    dataset_check_usable(&contents, error) &&
                    work_claim_memory(job->work, contents.memory_bytes + other_bytes, error) &&
                    dataset_read(&contents, &source, examples, error);
    dataset_contents_free(&contents);
    return ok;
}
