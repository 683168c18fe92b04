#include "server/jobs/examples.h"

#include "server/datasets/contents.h"
#include "server/store/jobs.h"

#include <stdlib.h>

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

static mrf_image take_page(picture *decoded, int page) {
    if (page >= decoded->page_count)
        return (mrf_image){0};
    const mrf_image taken = decoded->pages[page];
    decoded->pages[page].samples = NULL;
    return taken;
}

static bool load_example(running_job *job, const dataset_example *example, size_t room,
                         image_folder *examples, mrf_error *error) {
    picture clean = {0}, noisy = {0};
    const bool ok = decode_entry(job, example->clean, &clean, error) &&
                    (!example->noisy || decode_entry(job, example->noisy, &noisy, error));
    for (int page = 0; ok && page < clean.page_count && examples->count < room; page++)
        examples->images[examples->count++] =
            (training_image){take_page(&clean, page), take_page(&noisy, page)};
    picture_free(&clean);
    picture_free(&noisy);
    return ok;
}

bool job_load_examples(running_job *job, size_t other_bytes, image_folder *examples, mrf_error *error) {
    dataset_contents contents;
    *examples = (image_folder){0};
    bool ok = dataset_sort_out(job->inputs, JOB_DATASET_PREFIX, &contents, error) &&
              dataset_check_usable(&contents, error) &&
              work_claim_memory(job->work, contents.memory_bytes + other_bytes, error) &&
              ((examples->images = calloc(contents.image_count, sizeof *examples->images)) ||
               mrf_out_of_memory(error));
    for (size_t i = 0; ok && i < contents.count; i++)
        ok = load_example(job, &contents.examples[i], contents.image_count, examples, error);
    dataset_contents_free(&contents);
    return ok;
}
