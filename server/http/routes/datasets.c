/* /v1/datasets. */
#include "server/datasets/contents.h"
#include "server/datasets/intake.h"
#include "server/datasets/names.h"
#include "server/http/routes/common.h"
#include "server/http/routes/table.h"

static bool check_request(const http_request *request, mrf_error *error) {
    const char *name = json_object_iter_key(json_object_iter(request->parameters));
    return check_name_form("dataset", request->argument, error) &&
           (!name ||
            mrf_fail(error, MRF_INVALID,
                     "a dataset takes no parameter '%.60s'; send files, as curl -F image=@FILE does", name));
}

/* Clients drop the folders from a file's name, so a field called noisy or clean stands in for one. */
static bool add_form_file(dataset_intake *intake, const http_file *file, mrf_error *error) {
    const bool is_half = strcmp(file->field, "noisy") == 0 || strcmp(file->field, "clean") == 0;
    return intake_add(intake, is_half ? file->field : "", file->file_name, file->bytes, file->size, error);
}

static bool add_upload(dataset_intake *intake, const http_request *request, mrf_error *error) {
    bool ok =
        request->body.size == 0 || intake_add(intake, "", "", request->body.bytes, request->body.size, error);
    for (size_t i = 0; ok && i < request->file_count; i++)
        ok = add_form_file(intake, &request->files[i], error);
    return ok;
}

bool route_add_to_dataset(http_request *request, mrf_error *error) {
    if (!check_request(request, error))
        return false;
    if (request->body.size == 0 && request->file_count == 0)
        return mrf_fail(error, MRF_INVALID, "there is nothing to add; send a zip or tar, or 'image' fields");
    const settings *chosen = request->service->settings;
    dataset_intake intake = {.store = store_of(request),
                             .owner = request->caller.name,
                             .dataset = request->argument,
                             .limits = settings_picture_limits(chosen),
                             .quota = {chosen->max_archive_entries, chosen->max_unpacked_bytes, .entries = 0},
                             .work = request->work,
                             .context = request->context};
    json_t *reply = intake_begin(&intake, error) && add_upload(&intake, request, error)
                        ? intake_commit(&intake, error)
                        : NULL;
    intake_end(&intake);
    return reply && http_reply_json(request, intake.is_new ? 201 : 200, reply, error);
}

bool route_get_dataset(http_request *request, mrf_error *error) {
    json_t *listing = check_request(request, error)
                          ? store_dataset(store_of(request), request->caller.name, request->argument, error)
                          : NULL;
    json_t *description = listing ? dataset_describe(request->argument, listing, error) : NULL;
    json_decref(listing);
    return description && http_reply_json(request, 200, description, error);
}

bool route_dataset_file(http_request *request, mrf_error *error) {
    static const field fields[] = {{"path", FIELD_TEXT, .help = "A file's name in the dataset."}};
    static const field_table table = {"parameter", fields, 1};
    char *path = NULL;
    json_t *entry =
        check_name_form("dataset", request->argument, error) &&
                read_parameters(request, &table, (void *)&path, error) &&
                (path ||
                 mrf_fail(error, MRF_INVALID,
                          "the parameter 'path' is required; give the name of one of the dataset's files"))
            ? store_dataset_file(store_of(request), request->caller.name, request->argument, path, error)
            : NULL;
    const bool ok = entry && reply_with_stored_file(request, entry, "application/octet-stream", error);
    json_decref(entry);
    fields_free(&table, (void *)&path);
    return ok;
}

bool route_list_datasets(http_request *request, mrf_error *error) {
    json_t *datasets = store_datasets(store_of(request), request->caller.name, error);
    return datasets && http_reply_json(request, 200, json_pack("{so}", "datasets", datasets), error);
}

bool route_delete_dataset(http_request *request, mrf_error *error) {
    if (!check_request(request, error) ||
        !store_delete_dataset(store_of(request), request->caller.name, request->argument, error))
        return false;
    runner_tidy_soon(request->service->jobs);
    return http_reply_static(request, 204, NULL, NULL, 0, error);
}
