#include "server/store/models.h"

#include "server/store/shelves.h"

static bool announce(db_connection *connection, mrf_error *error) {
    return db_notify(connection, (char[]){STORE_MODELS_CHANGED, 0}, error);
}

bool model_check_unused(db_connection *connection, const char *name, mrf_error *error) {
    int64_t trainings, models;
    /* In this order, a training that ends between the two is seen by one of them. */
    if (!db_number(
            connection,
            SQL("SELECT count(*) FROM mrfd_jobs WHERE new_model = $1 AND finished IS NULL", db_text(name)),
            &trainings, error) ||
        !db_number(connection,
                   SQL("SELECT count(*) FROM mrfd_links WHERE shelf = $1 AND folder = $2",
                       db_text(SHELF_MODELS), db_text(name)),
                   &models, error))
        return false;
    return trainings + models == 0 ||
           mrf_fail(error, MRF_CONFLICT, "a model named \"%s\" %s; choose another name, or set replace=true",
                    name, models ? "exists" : "is being trained");
}

bool model_publish(db_connection *connection, shelf_place from, const char *name, mrf_error *error) {
    const shelf_place place = {SHELF_MODELS, name};
    int64_t count;
    return shelf_lock_names(connection, error) && shelf_unlink(connection, place, NULL, NULL, error) &&
           shelf_link(connection, from, place, "", &count, error) && announce(connection, error);
}

typedef struct {
    store *store;
    const char *name;
    store_file file;
    bool replace;
} model_change;

static bool put_model(db_connection *connection, void *argument, mrf_error *error) {
    const model_change *change = argument;
    const shelf_place place = {SHELF_MODELS, change->name};
    return shelf_lock_names(connection, error) &&
           (change->replace || model_check_unused(connection, change->name, error)) &&
           shelf_unlink(connection, place, NULL, NULL, error) &&
           shelf_put(change->store, connection, place, &change->file, error) && announce(connection, error);
}

bool store_put_model(store *self, const char *name, const char *text, bool replace, mrf_error *error) {
    model_change change = {self, name, {"", text, strlen(text), NULL}, replace};
    return shelf_admit(self, NULL, change.file.size, error) &&
           database_transact(self->db, DB_WRITE, put_model, &change, error);
}

static bool delete_model(db_connection *connection, void *argument, mrf_error *error) {
    const model_change *change = argument;
    int64_t count;
    return shelf_lock_names(connection, error) &&
           shelf_unlink(connection, (shelf_place){SHELF_MODELS, change->name}, NULL, &count, error) &&
           (count > 0 ||
            mrf_fail(error, MRF_NOT_FOUND, "there is no model named \"%s\"; GET /v1/models lists them",
                     change->name)) &&
           announce(connection, error);
}

bool store_delete_model(store *self, const char *name, mrf_error *error) {
    return database_transact(self->db, DB_WRITE, delete_model, &(model_change){.name = name}, error);
}

json_t *store_models(store *self, mrf_error *error) {
    return database_rows(self->db, DB_READ,
                         SQL("SELECT folder AS name, file, size FROM mrfd_links JOIN mrfd_files ON id = file "
                             "WHERE shelf = $1 ORDER BY folder",
                             db_text(SHELF_MODELS)),
                         error);
}
