#include "server/jobs/kinds.h"

#include "core/frames/merge.h"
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

job_input_name job_image_input(int index) {
    job_input_name name = {"image"};
    if (index > 0)
        snprintf(name.text, sizeof name.text, "image-%d", index);
    return name;
}

typedef struct {
    byte_buffer images[MRF_MOST_FRAMES], mask;
    restore_file files[MRF_MOST_FRAMES];
    int count;
} job_files;

static const json_t *image_entry(const running_job *job, int index) {
    return index < MRF_MOST_FRAMES ? store_entry_named(job->inputs, job_image_input(index).text) : NULL;
}

static bool read_files(running_job *job, job_files *read, mrf_error *error) {
    const json_t *mask_entry = store_entry_named(job->inputs, JOB_MASK_INPUT);
    if (!image_entry(job, 0))
        return mrf_fail(error, MRF_NOT_FOUND, "the job's image is gone");
    const json_t *cost = json_object_get(image_entry(job, 0), "info");
    int64_t bytes = row_integer(mask_entry, "size") + row_integer(cost, "memory_bytes");
    for (; image_entry(job, read->count); read->count++)
        bytes += row_integer(image_entry(job, read->count), "size");
    if (!work_claim_memory(job->work, (size_t)bytes, error))
        return false;
    job_expect(job,
               json_number_value(json_object_get(cost, "core_seconds")) / job->service->settings->workers);
    for (int i = 0; i < read->count; i++) {
        if (!job_read(job, image_entry(job, i), &read->images[i], error))
            return false;
        read->files[i] = (restore_file){read->images[i].bytes, read->images[i].size};
    }
    return !mask_entry || job_read(job, mask_entry, &read->mask, error);
}

static bool restore_files(running_job *job, restore_kind kind, const restore_parameters *parameters,
                          const job_files *read, mrf_error *error) {
    const named_model *model = job_acquire_model(job, restore_model_name(kind, parameters), error);
    if (!model)
        return false;
    restore_request request = {.kind = kind,
                               .parameters = parameters,
                               .model = &model->model,
                               .mask = read->mask.bytes,
                               .mask_size = read->mask.size,
                               .limits = settings_picture_limits(job->service->settings),
                               .workers = job->service->settings->workers,
                               .structures = job->service->structures,
                               .keeps_other_views = true};
    const bool ok =
        restore_take_files(&request, read->files, read->count, error) && restore(job, &request, error);
    named_model_release(model);
    return ok;
}

static bool run(running_job *job, restore_kind kind, mrf_error *error) {
    restore_parameters parameters = {0};
    job_files read = {0};
    const bool ok = fields_initialise(&restore_parameter_table, &parameters, error) &&
                    fields_set_object(&restore_parameter_table, &parameters, job->parameters, error) &&
                    read_files(job, &read, error) && restore_files(job, kind, &parameters, &read, error);
    for (int i = 0; i < read.count; i++)
        buffer_free(&read.images[i]);
    buffer_free(&read.mask);
    fields_free(&restore_parameter_table, &parameters);
    return ok;
}

static bool run_merge(running_job *job, mrf_error *error) {
    return run(job, RESTORE_MERGE, error);
}

static bool run_denoise(running_job *job, mrf_error *error) {
    return run(job, RESTORE_DENOISE, error);
}

static bool run_inpaint(running_job *job, mrf_error *error) {
    return run(job, RESTORE_INPAINT, error);
}

const job_kind denoise_job = {"denoise", run_denoise}, merge_job = {"merge", run_merge},
               inpaint_job = {"inpaint", run_inpaint};
