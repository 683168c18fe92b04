/* The parts of a running daemon. server/cli/serve.c opens and closes them, and routes reach them here. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include "server/settings/settings.h"
#include "server/work/pool.h"

typedef struct {
    const settings *settings;
    work_pool *pool;
    struct model_registry *models;
    struct mrf_structure_cache *structures;
    struct http_server *http;
    struct job_runner *jobs;
    atomic_llong pixels; /* restored so far, for /metrics */
} service;

#endif
