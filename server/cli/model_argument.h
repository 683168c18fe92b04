#ifndef SERVER_CLI_MODEL_ARGUMENT_H
#define SERVER_CLI_MODEL_ARGUMENT_H

#include "server/cli/command.h"
#include "server/models/registry.h"

/* The model that a command line names: a shipped one, one in `models_dir`, or else a JSON or `.foe` file.
 * Release it with named_model_release. */
const named_model *model_argument_open(const invocation *call, const char *name, mrf_error *error);

#endif
