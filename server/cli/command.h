/* A command of the program. Define one beside this file, and add it to the table in server/main.c. */
#ifndef SERVER_CLI_COMMAND_H
#define SERVER_CLI_COMMAND_H

#include "core/frames/merge.h"
#include "server/settings/settings.h"

#define COMMAND_MAX_OPERANDS MRF_MOST_FRAMES
#define COMMAND_MAX_TABLES 3

/* A command line, parsed. */
typedef struct {
    const char *operands[COMMAND_MAX_OPERANDS];
    int operand_count;
    void *options[COMMAND_MAX_TABLES]; /* one record for each of the command's tables */
    settings settings;

    /* For a command that computes: all the workers, cancelled by SIGINT or SIGTERM. To show progress, set
     * work.progress and work.data. More items may be submitted to the pool. */
    mrf_context context;
    work_item work;
    work_pool *pool;
} invocation;

typedef struct {
    const char *name;
    const char *usage; /* what follows the name: "IN OUT [OPTION...]" */
    const char *summary;
    int operand_count;
    bool takes_more_operands;
    /* Its own flags. Unused entries stay zero. */
    struct {
        const field_table *table;
        size_t record_bytes;
    } options[COMMAND_MAX_TABLES];
    /* It gets a context, and takes the computing settings as flags. Other commands take all settings. */
    bool computes;
    /* On failure the caller prints the error, and exits with 2 for MRF_INVALID and otherwise 1. */
    bool (*run)(invocation *call, mrf_error *error);
} command;

/* Runs a command on the arguments that follow its name, and returns the exit status. */
int command_run(const command *chosen, char **arguments);

#endif
