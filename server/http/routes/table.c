#include "server/http/routes/table.h"

#include "core/base/numbers.h"

static const route rows[] = {
    {"GET", "/", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_page},
    {"GET", "/web/{file}", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_page_file},
    {"GET", "/openapi.json", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_openapi},
    {"GET", "/health", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_health},
    {"GET", "/ready", FOR_ANYONE, BODY_NONE, HTTP_INLINE, route_ready},
    {"GET", "/metrics", FOR_KEYS, BODY_NONE, HTTP_INLINE, route_metrics},
    {"POST", "/v1/denoise", FOR_KEYS, BODY_UPLOAD, HTTP_INLINE, route_denoise},
    {"POST", "/v1/merge", FOR_KEYS, BODY_UPLOAD, HTTP_INLINE, route_merge},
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
    {"GET", "/v1/datasets/{name}/file", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_dataset_file},
    {"POST", "/v1/datasets/{name}", FOR_KEYS, BODY_UPLOAD, HTTP_WORKER, route_add_to_dataset},
    {"DELETE", "/v1/datasets/{name}", FOR_KEYS, BODY_NONE, HTTP_BLOCKING, route_delete_dataset},
    {"POST", "/v1/trainings", FOR_TRAINERS, BODY_JSON, HTTP_BLOCKING, route_train},
    {"POST", "/v1/evaluations", FOR_KEYS, BODY_JSON, HTTP_BLOCKING, route_evaluate},
};

const route_table routes = {rows, MRF_COUNT(rows)};
