/* A request with its defaults filled in, and checked against the model and the files' headers. */
#ifndef SERVER_RESTORE_PLAN_H
#define SERVER_RESTORE_PLAN_H

#include "core/restore/restore.h"
#include "server/image/excerpt.h"
#include "server/restore/restore.h"

typedef struct {
    const restore_request *request;
    picture_header header, mask_header;
    picture_reading reading;
    picture_writing writing;
    picture_excerpt excerpt;
    double sigma; /* NAN measures it */
    mrf_restore_options options;
} request_plan;

bool plan_request(const restore_request *request, request_plan *plan, mrf_error *error);

/* The part of it that needs only the parameters and the model. */
bool plan_solving(const restore_request *request, mrf_restore_options *options, mrf_error *error);

#endif
