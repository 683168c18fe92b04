#include "server/store/models.h"

#include "server/store/links.h"
#include "server/store/quota.h"

static bool announce(db_connection *connection, mrf_error *error) {
    return db_notify(connection, (char[]){STORE_MODELS_CHANGED, 0}, error);
}

/* A model whose owner is unknown passes for anyone. */
static bool check_owner(db_connection *connection, const char *owner, const char *name, mrf_error *error) {
    int64_t is_foreign;
    return db_number(connection,
                     SQL("SELECT count(*) FROM mrfd_links JOIN mrfd_files ON id = file "
                         "WHERE folder_kind = $1 AND folder = $2 AND owner <> $3",
                         db_text(FOLDER_MODELS), db_text(name), db_text(owner)),
                     &is_foreign, error) &&
           (!is_foreign || mrf_fail(error, MRF_FORBIDDEN,
                                    "the model \"%s\" belongs to another key, which alone can replace or "
                                    "delete it; use another name",
                                    name));
}

static bool check_unused(db_connection *connection, const char *name, mrf_error *error) {
    int64_t exists;
    return db_number(connection,
                     SQL("SELECT count(*) FROM mrfd_links WHERE folder_kind = $1 AND folder = $2",
                         db_text(FOLDER_MODELS), db_text(name)),
                     &exists, error) &&
           (!exists ||
            mrf_fail(error, MRF_CONFLICT,
                     "a model named \"%s\" exists; choose another name, or set replace=true", name));
}

/* In this order, a training that ends between the two looks is seen by one of them. */
bool model_check_name(db_connection *connection, const char *owner, const char *name, bool replace,
                      mrf_error *error) {
    int64_t trainings;
    if (!db_number(connection,
                   SQL("SELECT count(*) FROM mrfd_jobs WHERE new_model = $1 AND finished IS NULL "
                       "AND ($2 IS NULL OR owner <> $2)",
                       db_text(name), db_text(replace ? owner : NULL)),
                   &trainings, error))
        return false;
    if (trainings > 0)
        return mrf_fail(
            error, replace ? MRF_FORBIDDEN : MRF_CONFLICT, "a model named \"%s\" is being trained%s", name,
            replace ? " by another key; choose another name" : "; choose another name, or set replace=true");
    return replace ? check_owner(connection, owner, name, error) : check_unused(connection, name, error);
}

bool model_publish(db_connection *connection, const char *job, const char *name, mrf_error *error) {
    const store_folder folder = {FOLDER_MODELS, name};
    int64_t count;
    return store_lock_names(connection, error) && links_remove(connection, folder, NULL, NULL, error) &&
           links_copy(connection, (store_folder){FOLDER_RESULTS, job}, folder, "", &count, error) &&
           announce(connection, error);
}

typedef struct {
    const char *owner, *name;
    store_file file;
    bool replace;
} model_change;

static bool put_model(db_connection *connection, void *argument, mrf_error *error) {
    const model_change *change = argument;
    const store_folder folder = {FOLDER_MODELS, change->name};
    return store_lock_names(connection, error) &&
           model_check_name(connection, change->owner, change->name, change->replace, error) &&
           links_remove(connection, folder, NULL, NULL, error) &&
           links_put(connection, folder, change->owner, &change->file, error) && announce(connection, error);
}

bool store_put_model(store *self, const char *owner, const char *name, const char *text, bool replace,
                     mrf_error *error) {
    model_change change = {owner, name, {"", text, strlen(text), NULL}, replace};
    return quota_transact(self, owner, change.file.size, DB_WRITE, put_model, &change, error);
}

static bool delete_model(db_connection *connection, void *argument, mrf_error *error) {
    const model_change *change = argument;
    int64_t count;
    return store_lock_names(connection, error) &&
           check_owner(connection, change->owner, change->name, error) &&
           links_remove(connection, (store_folder){FOLDER_MODELS, change->name}, NULL, &count, error) &&
           (count > 0 ||
            mrf_fail(error, MRF_NOT_FOUND, "there is no model named \"%s\"; GET /v1/models lists them",
                     change->name)) &&
           announce(connection, error);
}

bool store_delete_model(store *self, const char *owner, const char *name, mrf_error *error) {
    return database_transact(self->db, DB_WRITE, delete_model, &(model_change){.owner = owner, .name = name},
                             error);
}

json_t *store_models(store *self, mrf_error *error) {
    return database_rows(self->db, DB_READ,
                         SQL("SELECT folder AS name, file, size, owner, created FROM mrfd_links "
                             "JOIN mrfd_files ON id = file WHERE folder_kind = $1 ORDER BY folder",
                             db_text(FOLDER_MODELS)),
                         error);
}
