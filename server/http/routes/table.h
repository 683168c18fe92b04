/* The one table of routes is in table.c. Each file beside it declares its first steps here. */
#ifndef SERVER_HTTP_ROUTES_TABLE_H
#define SERVER_HTTP_ROUTES_TABLE_H

#include "server/http/routing.h"

extern const route_table routes;

/* web.c */
http_step route_page, route_page_file, route_openapi;

/* status.c */
http_step route_health, route_ready, route_metrics;

/* pictures.c */
http_step route_denoise, route_merge, route_inpaint, route_noise;

/* models.c */
http_step route_list_models, route_get_model, route_model_picture, route_model_sample;

/* stored_models.c */
http_step route_put_model, route_delete_model;

/* jobs.c */
http_step route_list_jobs, route_get_job, route_delete_job, route_job_result, route_cancel_job;

/* datasets.c */
http_step route_list_datasets, route_get_dataset, route_dataset_file, route_add_to_dataset,
    route_delete_dataset;

/* submissions.c */
http_step route_train, route_evaluate;

#endif
