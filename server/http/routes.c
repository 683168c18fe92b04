#include "server/http/routes.h"

#include "core/base/numbers.h"

#include <string.h>

const route routes[] = {
    {"GET", "/", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_page},
    {"GET", "/web/{file}", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_page_file},
    {"GET", "/openapi.json", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_openapi},
    {"GET", "/health", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_health},
    {"GET", "/ready", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_ready},
    {"GET", "/metrics", FOR_KEYS, BODY_NONE, HTTP_INLINE, route_metrics},
    {"POST", "/v1/denoise", FOR_KEYS, BODY_UPLOAD, HTTP_INLINE, route_denoise},
    {"POST", "/v1/inpaint", FOR_KEYS, BODY_UPLOAD, HTTP_INLINE, route_inpaint},
    {"POST", "/v1/noise", FOR_KEYS, BODY_UPLOAD, HTTP_INLINE, route_noise},
    {"GET", "/v1/models", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_list_models},
    {"GET", "/v1/models/{name}", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_get_model},
    {"GET", "/v1/models/{name}/picture", FOR_KEYS, BODY_NONE, HTTP_WORKER, route_model_picture},
    {"GET", "/v1/models/{name}/sample", FOR_KEYS, BODY_NONE, HTTP_WORKER, route_model_sample},
    {"PUT", "/v1/models/{name}", FOR_TRAINERS, BODY_MODEL, HTTP_WORKER, route_put_model},
    {"DELETE", "/v1/models/{name}", FOR_TRAINERS, BODY_NONE, HTTP_BLOCKING, route_delete_model},
    {"GET", "/v1/jobs", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_list_jobs},
    {"GET", "/v1/jobs/{id}", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_get_job},
    {"DELETE", "/v1/jobs/{id}", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_delete_job},
    {"GET", "/v1/jobs/{id}/result", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_job_result},
    {"POST", "/v1/jobs/{id}/cancel", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_cancel_job},
    {"GET", "/v1/datasets", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_list_datasets},
    {"GET", "/v1/datasets/{name}", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_get_dataset},
    {"POST", "/v1/datasets/{name}", FOR_KEYS, BODY_UPLOAD, HTTP_WORKER, route_add_to_dataset},
    {"DELETE", "/v1/datasets/{name}", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_delete_dataset},
    {"POST", "/v1/trainings", FOR_TRAINERS, BODY_JSON, HTTP_BLOCKING, route_train},
    {"POST", "/v1/evaluations", FOR_KEYS, BODY_JSON, HTTP_BLOCKING, route_evaluate},
};

const size_t route_count = MRF_COUNT(routes);

/* Gives the path's piece that stands where the pattern has braces. */
static bool path_matches(const char *pattern, const char *path, const char **piece, size_t *length) {
    const size_t before = strcspn(pattern, "{");
    if (!pattern[before])
        return strcmp(pattern, path) == 0;
    if (strncmp(pattern, path, before) != 0)
        return false;
    *piece = path + before;
    *length = strcspn(*piece, "/");
    return *length > 0 && strcmp(strchr(pattern, '}') + 1, *piece + *length) == 0;
}

void route_find(const char *method, const char *path, route_match *match) {
    *match = (route_match){.index = route_count};
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (size_t i = 0; i < route_count && !match->route; i++) {
        const char *piece = "";
        size_t length = 0;
        if (!path_matches(routes[i].path, path, &piece, &length))
            continue;
        const size_t used = strlen(match->allowed);
        snprintf(match->allowed + used, sizeof match->allowed - used, "%s%s", used ? ", " : "",
                 routes[i].method);
        if (strcmp(routes[i].method, method) == 0) {
            match->route = &routes[i];
            match->index = i;
            snprintf(match->argument, sizeof match->argument, "%.*s", (int)length, piece);
        }
    }
}
