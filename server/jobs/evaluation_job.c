#include "server/jobs/kinds.h"

#include "server/evaluation/evaluation.h"
#include "server/jobs/examples.h"
#include "server/support/json.h"

#include <stdlib.h>

static bool evaluate(running_job *job, const named_model *model, const dataset_images *examples,
                     mrf_error *error) {
    const evaluation_request request = {.parameters = job->parameters,
                                        .model = &model->model,
                                        .model_name = model->name,
                                        .images = examples->images,
                                        .image_count = examples->count,
                                        .structures = job->service->structures};
    size_t bytes = evaluation_bytes(&request, job->service->settings->workers);
    for (const training_image *image = examples->images; image < examples->images + examples->count; image++)
        bytes += (mrf_image_row_bytes(&image->clean) + mrf_image_row_bytes(&image->noisy)) *
                 (size_t)image->clean.height;
    if (!work_claim_memory(job->work, bytes, error) ||
        !(job->metrics = evaluation_run(&request, job->context, error)))
        return false;
    char *text = json_to_text(job->metrics, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    return text ? job_add_result(job, "", text, strlen(text),
                                 json_pack("{ss sb}", "type", "application/json", "is_default", true), error)
                : mrf_out_of_memory(error);
}

static bool run_evaluation(running_job *job, mrf_error *error) {
    const named_model *model = job_acquire_model(job, row_text(job->parameters, "model"), error);
    dataset_images examples = {0};
    const bool ok =
        model && job_load_examples(job, 0, &examples, error) && evaluate(job, model, &examples, error);
    dataset_images_free(&examples);
    named_model_release(model);
    return ok;
}

const job_kind evaluation_job = {"evaluation", run_evaluation};
