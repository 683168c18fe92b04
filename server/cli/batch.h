/* Works on several files at once, since one small picture cannot keep many cores busy. */
#ifndef SERVER_CLI_BATCH_H
#define SERVER_CLI_BATCH_H

#include "server/cli/command.h"
#include "server/cli/destinations.h"

typedef struct {
    const destination *files;
    size_t count;
    /* Called on the pool's threads, once for each file unless the command is interrupted. */
    void (*run)(void *data, const destination *file, work_item *work, const mrf_context *context);
    void *data;
    bool draws_progress;
} batch;

/* Returns when all that began has ended. Fails when the command is interrupted. */
bool batch_run(const batch *files, invocation *call, mrf_error *error);

#endif
