/* The one table of routes is in routes.c. Each file under routes/ declares its first steps here. */
#ifndef SERVER_HTTP_ROUTES_H
#define SERVER_HTTP_ROUTES_H

#include "server/http/request.h"

typedef enum { FOR_ANYONE, FOR_KEYS, FOR_TRAINERS } route_audience;

/* Which setting limits the body. Only an upload or a model may be a form. */
typedef enum { BODY_NONE, BODY_JSON, BODY_MODEL, BODY_UPLOAD } route_body;

typedef struct {
    const char *method; /* GET serves HEAD too */
    const char *path;   /* with at most one {piece} */
    route_audience audience;
    route_body body;
    http_place place;
    http_step *step;
} route;

extern const route routes[];
extern const size_t route_count;

typedef struct {
    const route *route; /* NULL if none takes this method and path */
    size_t index;       /* in the table; route_count for none */
    char argument[128];
    char allowed[48]; /* the methods that the path takes, as the Allow header lists them */
} route_match;

void route_find(const char *method, const char *path, route_match *match);

/* routes/web.c */
http_step route_page, route_page_file, route_openapi;

/* routes/status.c */
http_step route_health, route_ready, route_metrics;

/* routes/restore.c */
http_step route_denoise, route_inpaint, route_noise;

/* routes/models.c */
http_step route_list_models, route_get_model, route_model_picture, route_model_sample;

/* routes/stored_models.c */
http_step route_put_model, route_delete_model;

/* routes/jobs.c */
http_step route_list_jobs, route_get_job, route_delete_job, route_job_result, route_cancel_job;

/* routes/datasets.c */
http_step route_list_datasets, route_get_dataset, route_add_to_dataset, route_delete_dataset;

/* routes/submissions.c */
http_step route_train, route_evaluate;

#endif
