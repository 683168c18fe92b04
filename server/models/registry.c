#include "server/models/registry.h"

#include "server/models/model_json.h"
#include "server/support/files.h"
#include "server/support/json.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>

#define MAX_MODELS 1024

typedef struct slot {
    struct slot *next;
    char name[MODEL_NAME_BYTES];
    const embedded_file *shipped; /* or NULL */
    const named_model *model;     /* NULL while a shipped one has not been parsed */
} slot;

struct model_registry {
    pthread_mutex_t lock;
    slot *slots; /* by name */
    int count;
};

bool check_name_form(const char *noun, const char *name, mrf_error *error) {
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-");
    return (length > 0 && length < MODEL_NAME_BYTES && !name[length] && !strchr("._-", name[0])) ||
           mrf_fail(
               error, MRF_INVALID,
               "'%.80s' cannot be a %s's name; use up to 64 of a-z, 0-9, '.', '_' and '-', starting with a "
               "letter or digit",
               name, noun);
}

/* The link to the name's slot, or to where that would go. */
static slot **locate(model_registry *registry, const char *name) {
    slot **link = &registry->slots;
    while (*link && strcmp((*link)->name, name) < 0)
        link = &(*link)->next;
    return link;
}

static slot *find(model_registry *registry, const char *name) {
    slot *found = *locate(registry, name);
    return found && strcmp(found->name, name) == 0 ? found : NULL;
}

static slot *find_or_insert(model_registry *registry, const char *name, mrf_error *error) {
    slot **link = locate(registry, name), *place = find(registry, name);
    if (place)
        return place;
    if (!(place = calloc(1, sizeof *place))) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    snprintf(place->name, sizeof place->name, "%s", name);
    place->next = *link;
    registry->count++;
    return *link = place;
}

static void unlink_slot(model_registry *registry, slot **link) {
    slot *removed = *link;
    *link = removed->next;
    registry->count--;
    named_model_release(removed->model);
    free(removed);
}

static bool check_changeable(const slot *place, mrf_error *error) {
    return (!place->shipped && place->model->origin == MODEL_ADDED) ||
           mrf_fail(error, MRF_CONFLICT,
                    "the model '%s' %s, so it cannot be replaced or removed; use another name", place->name,
                    place->shipped ? "is shipped with mrfd" : "comes from a file in models_dir");
}

static bool check_free(model_registry *registry, const char *name, bool replace, mrf_error *error) {
    if (!check_name_form("model", name, error))
        return false;
    const slot *place = find(registry, name);
    if (!place)
        return registry->count < MAX_MODELS ||
               mrf_fail(error, MRF_CONFLICT, "there are already %d models, which is the limit; delete one",
                        MAX_MODELS);
    return check_changeable(place, error) &&
           (replace || mrf_fail(error, MRF_CONFLICT,
                                "the model '%s' exists; add replace=true, or use another name", name));
}

/* Takes the reference to the model, which may be NULL after a failure. */
static bool install(model_registry *registry, const char *name, const named_model *model, bool replace,
                    mrf_error *error) {
    pthread_mutex_lock(&registry->lock);
    slot *place =
        model && check_free(registry, name, replace, error) ? find_or_insert(registry, name, error) : NULL;
    named_model_release(place ? place->model : model);
    if (place)
        place->model = model;
    pthread_mutex_unlock(&registry->lock);
    return place != NULL;
}

static bool add_shipped(model_registry *registry, mrf_error *error) {
    for (const embedded_file *file = embedded_files; file->path; file++) {
        if (fnmatch("models/*.json", file->path, 0) != 0)
            continue;
        char name[MODEL_NAME_BYTES];
        model_name_of_path(file->path, name, sizeof name);
        slot *place = find_or_insert(registry, name, error);
        if (!place)
            return false;
        place->shipped = file;
    }
    return true;
}

static bool is_model_file(const char *path) {
    return fnmatch("*.recipe.json", path, FNM_CASEFOLD) != 0 &&
           (fnmatch("*.json", path, FNM_CASEFOLD) == 0 || fnmatch("*.foe", path, FNM_CASEFOLD) == 0);
}

static bool add_file(model_registry *registry, const char *path, mrf_error *error) {
    char name[2 * MODEL_NAME_BYTES];
    model_name_of_path(path, name, sizeof name);
    const named_model *model = named_model_load(path, &(mrf_context){.isa = mrf_isa_best()}, error);
    mrf_error cause = {0};
    return model && (install(registry, name, model, false, &cause) ||
                     mrf_fail(error, cause.status, "%s: %s", path, cause.detail));
}

model_registry *model_registry_new(const char *models_dir, mrf_error *error) {
    model_registry *registry = malloc(sizeof *registry);
    if (!registry) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *registry = (model_registry){.lock = PTHREAD_MUTEX_INITIALIZER};
    path_list files = {0};
    bool ok = add_shipped(registry, error) && (!models_dir || folder_list(models_dir, &files, error));
    for (size_t i = 0; ok && i < files.count; i++)
        ok = !is_model_file(files.paths[i]) || add_file(registry, files.paths[i], error);
    path_list_free(&files);
    if (ok)
        return registry;
    model_registry_free(registry);
    return NULL;
}

void model_registry_free(model_registry *registry) {
    while (registry && registry->slots)
        unlink_slot(registry, &registry->slots);
    free(registry);
}

static const named_model *model_in(slot *place, mrf_error *error) {
    if (!place->model)
        place->model = named_model_shipped(place->name, place->shipped, error);
    return place->model;
}

static bool fail_not_found(const model_registry *registry, const char *name, mrf_error *error) {
    char names[320] = "";
    const slot *place = registry->slots;
    for (size_t used = 0; place && used + MODEL_NAME_BYTES + 2 < sizeof names; place = place->next)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", place->name);
    return mrf_fail(error, MRF_NOT_FOUND, "there is no model '%.80s'; there are: %s%s", name, names,
                    place ? " and more" : "");
}

const named_model *model_registry_acquire(model_registry *registry, const char *name, mrf_error *error) {
    pthread_mutex_lock(&registry->lock);
    slot *place = find(registry, name);
    const named_model *model = place ? model_in(place, error) : NULL;
    if (model)
        named_model_retain(model);
    else if (!place)
        fail_not_found(registry, name, error);
    pthread_mutex_unlock(&registry->lock);
    return model;
}

bool model_registry_check_name(model_registry *registry, const char *name, bool replace, mrf_error *error) {
    pthread_mutex_lock(&registry->lock);
    const bool ok = check_free(registry, name, replace, error);
    pthread_mutex_unlock(&registry->lock);
    return ok;
}

bool model_registry_put(model_registry *registry, const char *name, const json_t *document, bool replace,
                        mrf_error *error) {
    return install(registry, name, named_model_new(name, MODEL_ADDED, document, error), replace, error);
}

bool model_registry_remove(model_registry *registry, const char *name, mrf_error *error) {
    pthread_mutex_lock(&registry->lock);
    slot **link = locate(registry, name);
    const bool exists = *link && strcmp((*link)->name, name) == 0;
    const bool ok = exists ? check_changeable(*link, error) : fail_not_found(registry, name, error);
    if (exists && ok)
        unlink_slot(registry, link);
    pthread_mutex_unlock(&registry->lock);
    return ok;
}

static json_t *summary_of(const named_model *named) {
    static const char *const origins[] = {"shipped", "models_dir", "added"};
    json_t *methods = mrf_table_of(&named->model)->is_generative ? json_pack("[ss]", "map", "mmse")
                                                                 : json_pack("[s]", "map");
    return json_pack("{ss ss so ss ss}", "name", named->name, "kind", model_kind_name(named->model.kind),
                     "methods", methods, "origin", origins[named->origin], "description", named->description);
}

json_t *model_registry_list(model_registry *registry, mrf_error *error) {
    json_t *list = json_array();
    bool ok = list || mrf_out_of_memory(error);
    pthread_mutex_lock(&registry->lock);
    for (slot *place = registry->slots; ok && place; place = place->next)
        ok = model_in(place, error) &&
             (json_array_append_new(list, summary_of(place->model)) == 0 || mrf_out_of_memory(error));
    pthread_mutex_unlock(&registry->lock);
    if (ok)
        return list;
    json_decref(list);
    return NULL;
}
