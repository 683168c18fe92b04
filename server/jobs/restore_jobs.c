#include "server/jobs/kinds.h"

#include "server/restore/restore.h"

static json_t *info_of(const restore_view *view, bool is_default) {
    json_t *headers = json_object();
    for (int i = 0; i < view->header_count; i++) {
        if (json_object_set_new(headers, view->headers[i].name, json_string(view->headers[i].value))) {
            json_decref(headers);
            return NULL;
        }
    }
    return json_pack("{ss so sb}", "type", view->content_type, "headers", headers, "is_default", is_default);
}

static bool restore(running_job *job, const restore_request *request, mrf_error *error) {
    restore_result result;
    bool ok = restore_run(request, job->context, &result, error) &&
              ((job->metrics = restore_metrics(&result)) || mrf_out_of_memory(error));
    job->service->pixels += result.pixels;
    for (int i = 0; ok && i < result.view_count; i++) {
        restore_view *view = &result.views[i];
        ok = job_add_result(job, restore_output_names[view->output], view->file.data, view->file.size,
                            info_of(view, i == 0), error);
        view->file.data = NULL;
    }
    restore_result_free(&result);
    return ok;
}

static bool read_files(running_job *job, byte_buffer *image, byte_buffer *mask, mrf_error *error) {
    const json_t *image_entry = store_entry_named(job->inputs, JOB_IMAGE_INPUT);
    const json_t *mask_entry = store_entry_named(job->inputs, JOB_MASK_INPUT);
    if (!image_entry)
        return mrf_fail(error, MRF_NOT_FOUND, "the job's image is gone");
    const json_t *cost = json_object_get(image_entry, "info");
    const int64_t bytes = row_integer(image_entry, "size") + row_integer(mask_entry, "size") +
                          row_integer(cost, "memory_bytes");
    if (!work_claim_memory(job->work, (size_t)bytes, error))
        return false;
    job_expect(job,
               json_number_value(json_object_get(cost, "core_seconds")) / job->service->settings->workers);
    return job_read(job, image_entry, image, error) &&
           (!mask_entry || job_read(job, mask_entry, mask, error));
}

static bool run(running_job *job, restore_kind kind, mrf_error *error) {
    restore_parameters parameters = {0};
    byte_buffer image = {0}, mask = {0};
    const named_model *model = NULL;
    const bool ok = fields_initialise(&restore_parameter_table, &parameters, error) &&
                    fields_set_object(&restore_parameter_table, &parameters, job->parameters, error) &&
                    read_files(job, &image, &mask, error) &&
                    (model = job_acquire_model(job, restore_model_name(kind, &parameters), error)) &&
                    restore(job,
                            &(restore_request){.kind = kind,
                                               .parameters = &parameters,
                                               .model = &model->model,
                                               .file = image.bytes,
                                               .file_size = image.size,
                                               .mask = mask.bytes,
                                               .mask_size = mask.size,
                                               .limits = settings_picture_limits(job->service->settings),
                                               .workers = job->service->settings->workers,
                                               .structures = job->service->structures,
                                               .keeps_other_views = true},
                            error);
    named_model_release(model);
    buffer_free(&image);
    buffer_free(&mask);
    fields_free(&restore_parameter_table, &parameters);
    return ok;
}

static bool run_denoise(running_job *job, mrf_error *error) {
    return run(job, RESTORE_DENOISE, error);
}

static bool run_inpaint(running_job *job, mrf_error *error) {
    return run(job, RESTORE_INPAINT, error);
}

const job_kind denoise_job = {"denoise", run_denoise}, inpaint_job = {"inpaint", run_inpaint};
