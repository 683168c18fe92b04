#include "tests/unit/stores.h"

#include "server/support/files.h"
#include "tests/unit/harness.h"

#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/mrfd-store-XXXXXX";

static void remove_folder(void) {
    path_list files = {0};
    folder_list(folder, &files, &(mrf_error){0});
    for (size_t i = 0; i < files.count; i++)
        unlink(files.paths[i]);
    path_list_free(&files);
    rmdir(folder);
}

const char *test_store_folder(void) {
    if (strstr(folder, "XXXXXX"))
        CHECK(mkdtemp(folder) && atexit(remove_folder) == 0);
    return folder;
}

store_options test_store_options(void) {
    return (store_options){.url = getenv("STORE_TEST_URL"),
                           .folder = test_store_folder(),
                           .lease_seconds = 600,
                           .keep_seconds = 600,
                           .max_bytes = INT64_MAX / 2,
                           .max_queued = 100000};
}

store *test_store_open(store_options options) {
    mrf_error error;
    store *opened = store_open(&options, &error);
    CHECK_OK(opened, error);
    return opened;
}

bool test_try_submit(store *jobs, job_submission job, const char *input, store_id *id, mrf_error *error) {
    json_t *parameters = json_pack("{si}", "sigma", 25);
    const store_file file = {"image", input, input ? strlen(input) : 0, NULL};
    job.owner = job.owner ? job.owner : "ann";
    job.kind = job.kind ? job.kind : "test";
    job.parameters = parameters;
    if (input) {
        job.inputs = &file;
        job.input_count = 1;
    }
    json_t *accepted = store_submit(jobs, &job, error);
    const bool ok = accepted;
    if (ok)
        snprintf(id->text, sizeof id->text, "%s", row_text(accepted, "id"));
    json_decref(accepted);
    json_decref(parameters);
    return ok;
}

store_id test_submit(store *jobs, job_submission job, const char *input) {
    store_id id;
    mrf_error error;
    CHECK_OK(test_try_submit(jobs, job, input, &id, &error), error);
    return id;
}

bool test_job_is(store *jobs, store_id id, const char *state) {
    mrf_error error;
    json_t *job = store_job(jobs, "ann", id.text, &error);
    CHECK_OK(job, error);
    const bool matches = strcmp(row_text(job, "state"), state) == 0;
    json_decref(job);
    return matches;
}

bool test_holds(store *jobs, json_t *listing, const char *name, const char *text) {
    const json_t *entry = store_entry_named(listing, name);
    byte_buffer contents = {0};
    const bool matches = entry && store_read(jobs, entry, &contents, &(mrf_error){0}) &&
                         contents.size == strlen(text) && memcmp(contents.bytes, text, contents.size) == 0;
    buffer_free(&contents);
    json_decref(listing);
    return matches;
}
