#include "server/jobs/examples.h"

#include "server/datasets/contents.h"
#include "server/store/jobs.h"

static bool decode_entry(running_job *job, const json_t *entry, picture *decoded, mrf_error *error) {
    const picture_reading reading = {.limits = settings_picture_limits(job->service->settings)};
    mrf_context context = *job->context;
    context.report_progress = NULL;
    byte_buffer file = {0};
    const bool ok = mrf_keep_going(&context, error) && job_read(job, entry, &file, error) &&
                    picture_decode(file.bytes, file.size, &reading, &context, decoded, error);
    buffer_free(&file);
    return ok;
}

static bool load_example(running_job *job, const dataset_example *example, image_folder *examples,
                         mrf_error *error) {
    picture clean = {0}, noisy = {0};
    const bool ok = decode_entry(job, example->clean, &clean, error) &&
                    (!example->noisy || decode_entry(job, example->noisy, &noisy, error)) &&
                    image_folder_add(examples, &clean, &noisy, error);
    picture_free(&clean);
    picture_free(&noisy);
    return ok;
}

bool job_load_examples(running_job *job, size_t other_bytes, image_folder *examples, mrf_error *error) {
    dataset_contents contents;
    *examples = (image_folder){0};
    bool ok = dataset_sort_out(job->inputs, JOB_DATASET_PREFIX, &contents, error) &&
              dataset_check_usable(&contents, error) &&
              work_claim_memory(job->work, contents.memory_bytes + other_bytes, error);
    for (size_t i = 0; ok && i < contents.count; i++)
        ok = load_example(job, &contents.examples[i], examples, error);
    dataset_contents_free(&contents);
    return ok;
}
