#include "server/cli/model_argument.h"

#include <string.h>
#include <unistd.h>

const named_model *model_argument_open(const invocation *call, const char *name, mrf_error *error) {
    if (strchr(name, '/'))
        return named_model_load(name, &call->context, error);
    model_registry *registry = model_registry_new(call->settings.models_dir, error);
    if (!registry)
        return NULL;
    const named_model *model = model_registry_acquire(registry, name, error);
    model_registry_free(registry);
    return model || access(name, F_OK) != 0 ? model : named_model_load(name, &call->context, error);
}
