/* The models by name: those built into the program, those in `models_dir`, and those added while it runs.
 * Any thread may call any function. A model that has been acquired stays whole until it is released, even
 * if its name is replaced or removed meanwhile. */
#ifndef SERVER_MODELS_REGISTRY_H
#define SERVER_MODELS_REGISTRY_H

#include "server/models/named_model.h"

typedef struct model_registry model_registry;

/* Reads every NAME.json and NAME.foe in `models_dir`, which may be NULL, and fails with the name of a bad
 * one. Shipped models are parsed when first used. */
model_registry *model_registry_new(const char *models_dir, mrf_error *error);

/* Accepts NULL. Acquired models outlive it. */
void model_registry_free(model_registry *registry);

/* Fails with MRF_NOT_FOUND, and the names that exist. Release the model by named_model_release. */
const named_model *model_registry_acquire(model_registry *registry, const char *name, mrf_error *error);

/* Fails with MRF_INVALID unless the name fits [a-z0-9][a-z0-9._-]{0,63}. `noun` says what it names. */
bool check_name_form(const char *noun, const char *name, mrf_error *error);

/* Whether a model could be put under `name` now: MRF_INVALID for a malformed name, MRF_CONFLICT for one
 * that is shipped, comes from `models_dir`, or exists while `replace` is false. */
bool model_registry_check_name(model_registry *registry, const char *name, bool replace, mrf_error *error);

/* Checks the name likewise, validates the document, and adds its model. */
bool model_registry_put(model_registry *registry, const char *name, const json_t *document, bool replace,
                        mrf_error *error);

/* Removes an added model: MRF_NOT_FOUND if there is none, and MRF_CONFLICT for the other origins. */
bool model_registry_remove(model_registry *registry, const char *name, mrf_error *error);

/* An array, by name, of {"name", "kind", "methods", "origin", "description"}. */
json_t *model_registry_list(model_registry *registry, mrf_error *error);

#endif
