/* /v1/jobs: following, fetching and ending jobs. */
#include "server/http/routes/jobs.h"

#include "core/base/numbers.h"
#include "server/http/routes/common.h"
#include "server/http/routes/result_headers.h"
#include "server/http/routes/table.h"
#include "server/restore/parameters.h"
#include "server/store/jobs.h"
#include "server/support/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Between looks during a long poll, in case a notice was missed. */
#define RECHECK_SECONDS 2

static json_t *view_of(const json_t *job) {
    const mrf_status failure = (mrf_status)row_integer(job, "failure");
    const json_t *eta = json_object_get(job, "eta");
    const bool has_succeeded = strcmp(row_text(job, "state"), "succeeded") == 0;
    return json_pack(
        "{ss ss sO ss sf so sO sO so so so so so}", "id", row_text(job, "id"), "kind", row_text(job, "kind"),
        "file_name", json_object_get(job, "file_name"), "state", row_text(job, "state"), "progress",
        json_number_value(json_object_get(job, "progress")), "eta_seconds",
        json_is_number(eta) || has_succeeded ? json_real(round(json_number_value(eta) * 1000) / 1000)
                                             : json_null(),
        "parameters", json_object_get(job, "parameters"), "metrics", json_object_get(job, "metrics"), "error",
        failure ? http_problem(http_status_for(failure), row_text(job, "detail")) : json_null(), "created_at",
        time_of(job, "created"), "started_at", time_of(job, "started"), "finished_at",
        time_of(job, "finished"), "expires_at", time_of(job, "expires"));
}

bool reply_with_job(http_request *request, int status, json_t *job, mrf_error *error) {
    if (!job)
        return false;
    char location[64];
    snprintf(location, sizeof location, "/v1/jobs/%s", row_text(job, "id"));
    json_t *view = view_of(job);
    json_decref(job);
    return http_reply_json(request, status, view, error) &&
           (status != 202 || http_add_header(request, "Location", location, error));
}

static json_t *find_job(const http_request *request, mrf_error *error) {
    return store_job(store_of(request), request->caller.name, request->argument, error);
}

static bool poll_job(http_request *request, mrf_error *error) {
    const double left = *(const double *)request->state - clock_seconds();
    http_watch(request, request->argument);
    json_t *job = find_job(request, error);
    if (job && !store_job_has_ended(job) && left > 0 && http_may_wait(request)) {
        json_decref(job);
        return http_wait(request, fmin(left, RECHECK_SECONDS), poll_job);
    }
    /* Whoever learns here that a training is done may use its model here next. */
    if (job && store_job_has_ended(job) && strcmp(row_text(job, "kind"), "training") == 0)
        catalog_refresh(runner_catalog(request->service->jobs), &(mrf_error){0});
    return reply_with_job(request, 200, job, error);
}

bool route_get_job(http_request *request, mrf_error *error) {
    static const field fields[] = {
        {"wait", FIELD_NUMBER, 0, "0", 0, 86400, .help = "Seconds to wait for the job's end."}};
    double *deadline = request->state = malloc(sizeof *deadline);
    request->release = free;
    if (!deadline)
        return mrf_out_of_memory(error);
    if (!read_parameters(request, &(field_table){"parameter", fields, 1}, deadline, error))
        return false;
    *deadline += clock_seconds();
    return poll_job(request, error);
}

typedef struct {
    int limit, state, kind;
    char *after;
} list_parameters;

static const char *const state_names[] = {"queued", "running", "succeeded", "failed", "cancelled", NULL};
static const char *const kind_names[] = {"denoise", "merge", "inpaint", "training", "evaluation", NULL};

static const field list_fields[] = {
    {"limit", FIELD_INT, offsetof(list_parameters, limit), "100", 1, 1000, .help = "Jobs on a page."},
    {"after", FIELD_TEXT, offsetof(list_parameters, after), .help = "The \"next\" of the page before."},
    {"state", FIELD_CHOICE, offsetof(list_parameters, state), .choices = state_names, .help = "Only these."},
    {"kind", FIELD_CHOICE, offsetof(list_parameters, kind), .choices = kind_names, .help = "Only these."},
};
static const field_table list_table = {"parameter", list_fields, MRF_COUNT(list_fields)};

/* A cursor is the last job's time and id, so it outlives that job. */
static bool read_cursor(const char *cursor, job_page *page, mrf_error *error) {
    if (!cursor)
        return true;
    char *end;
    page->before_created = strtoll(cursor, &end, 10);
    page->before_id = end + 1;
    return (*end == '-' && strlen(end + 1) == STORE_ID_LENGTH) ||
           mrf_fail(error, MRF_INVALID, "the parameter 'after' must be the \"next\" of an earlier page");
}

/* `jobs` has one more than `limit` if there is another page. */
static json_t *page_of(const json_t *jobs, size_t limit) {
    json_t *views = json_array();
    for (size_t i = 0; i < json_array_size(jobs) && i < limit; i++) {
        if (json_array_append_new(views, view_of(json_array_get(jobs, i)))) {
            json_decref(views);
            return NULL;
        }
    }
    const json_t *last = json_array_size(jobs) > limit ? json_array_get(jobs, limit - 1) : NULL;
    return json_pack("{so so}", "jobs", views, "next",
                     last ? json_sprintf("%" PRId64 "-%s", row_integer(last, "created"), row_text(last, "id"))
                          : json_null());
}

bool route_list_jobs(http_request *request, mrf_error *error) {
    list_parameters chosen = {0};
    job_page page = {0};
    json_t *jobs = NULL;
    if (read_parameters(request, &list_table, &chosen, error) && read_cursor(chosen.after, &page, error)) {
        page.limit = chosen.limit + 1;
        page.state = chosen.state == FIELD_UNSET ? NULL : state_names[chosen.state];
        page.kind = chosen.kind == FIELD_UNSET ? NULL : kind_names[chosen.kind];
        jobs = store_jobs(store_of(request), request->caller.name, &page, error);
    }
    const bool ok = jobs && http_reply_json(request, 200, page_of(jobs, (size_t)chosen.limit), error);
    json_decref(jobs);
    fields_free(&list_table, &chosen);
    return ok;
}

bool route_cancel_job(http_request *request, mrf_error *error) {
    return store_cancel(store_of(request), request->caller.name, request->argument, error) &&
           reply_with_job(request, 200, find_job(request, error), error);
}

bool route_delete_job(http_request *request, mrf_error *error) {
    if (!store_delete_job(store_of(request), request->caller.name, request->argument, error))
        return false;
    runner_tidy_soon(request->service->jobs);
    return http_reply_static(request, 204, NULL, NULL, 0, error);
}

static bool check_succeeded(const json_t *job, mrf_error *error) {
    const char *state = row_text(job, "state"), *detail = row_text(job, "detail");
    if (!store_job_has_ended(job))
        return mrf_fail(error, MRF_CONFLICT, "the job is still %s; GET /v1/jobs/%s?wait=60 waits for its end",
                        state, row_text(job, "id"));
    return strcmp(state, "succeeded") == 0 ||
           mrf_fail(error, MRF_CONFLICT, "the job has no result, since it %s%.450s",
                    detail ? "failed: " : "was cancelled", detail ? detail : "");
}

static const json_t *choose_result(const json_t *results, int output, mrf_error *error) {
    char names[128] = "";
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *entry = json_array_get(results, i);
        if (output == FIELD_UNSET
                ? json_is_true(json_object_get(json_object_get(entry, "info"), "is_default"))
                : strcmp(row_text(entry, "name"), restore_output_names[output]) == 0)
            return entry;
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 row_text(entry, "name"));
    }
    mrf_error_set(error, MRF_NOT_FOUND,
                  "the job did not store that output (it has: %s); send a new request that asks for it",
                  names[0] ? names : "none");
    return NULL;
}

static bool add_headers(http_request *request, const json_t *job, const json_t *info, mrf_error *error) {
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(info, "headers"), name, value) {
        if (!http_add_header(request, name, json_string_value(value), error))
            return false;
    }
    double decode, solve, encode;
    if (json_unpack(json_object_get(job, "metrics"), "{sF sF sF}", "decode_seconds", &decode, "solve_seconds",
                    &solve, "encode_seconds", &encode))
        return true;
    const double queue = 1e-6 * (double)(row_integer(job, "started") - row_integer(job, "created"));
    return add_server_timing(request, queue, decode, solve, encode, error);
}

bool route_job_result(http_request *request, mrf_error *error) {
    static const field fields[] = {{"output", FIELD_CHOICE, .choices = restore_output_names,
                                    .help = "Another view that the job stored."}};
    int output;
    if (!read_parameters(request, &(field_table){"parameter", fields, 1}, &output, error))
        return false;
    json_t *job = find_job(request, error);
    json_t *results = job && check_succeeded(job, error)
                          ? store_job_results(store_of(request), request->argument, error)
                          : NULL;
    const json_t *entry = results ? choose_result(results, output, error) : NULL;
    const json_t *info = json_object_get(entry, "info");
    const bool ok = entry && reply_with_stored_file(request, entry, row_text(info, "type"), error) &&
                    add_headers(request, job, info, error) &&
                    add_result_name(request, row_text(job, "file_name"), row_text(job, "kind"),
                                    row_text(entry, "name"), row_text(info, "type"), error);
    json_decref(results);
    json_decref(job);
    return ok;
}
