#include "server/store/driver.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_TRIES 4

static void discard(db_connection *connection) {
    while (connection) {
        db_connection *next = connection->next_idle;
        connection->db->driver->disconnect(connection);
        free(connection);
        connection = next;
    }
}

/* Connections are made on demand, so there are never more than threads that use the database. */
static db_connection *acquire(database *db, mrf_error *error) {
    pthread_mutex_lock(&db->idle_lock);
    db_connection *connection = db->idle;
    if (connection)
        db->idle = connection->next_idle;
    pthread_mutex_unlock(&db->idle_lock);
    if (connection)
        return connection;
    connection = calloc(1, sizeof *connection);
    if (!connection) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    connection->db = db;
    if (db->driver->connect(connection, error))
        return connection;
    discard(connection);
    return NULL;
}

/* What broke one connection has most likely broken the idle ones too. */
static void release(db_connection *connection) {
    database *db = connection->db;
    const bool is_broken = connection->is_broken;
    pthread_mutex_lock(&db->idle_lock);
    connection->next_idle = db->idle;
    db->idle = is_broken ? NULL : connection;
    pthread_mutex_unlock(&db->idle_lock);
    if (is_broken)
        discard(connection);
}

database *database_open(const database_options *options, mrf_error *error) {
    database *db = malloc(sizeof *db);
    if (!db) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *db = (database){.driver = options->url ? &postgres_driver : &sqlite_driver,
                     .listener = options->listener,
                     .owner = options->owner,
                     .idle_lock = PTHREAD_MUTEX_INITIALIZER,
                     .writer_lock = PTHREAD_MUTEX_INITIALIZER};
    if (db->driver->open(db, options, error))
        return db;
    database_close(db);
    return NULL;
}

void database_abandon(database *db) {
    atomic_store(&db->is_abandoned, true);
}

void database_close(database *db) {
    if (!db)
        return;
    database_abandon(db);
    discard(db->idle);
    db->driver->close(db);
    free(db);
}

static bool run_transaction(db_connection *connection, db_mode mode, db_work *work, void *argument,
                            mrf_error *error) {
    const db_driver *driver = connection->db->driver;
    if (driver->begin(connection, mode, error) && work(connection, argument, error)) {
        if (driver->run_script(connection, "COMMIT", error))
            return true;
        connection->may_retry &= !connection->is_broken; /* a commit without an answer may have happened */
    }
    mrf_error ignored;
    if (!connection->is_broken && !driver->run_script(connection, "ROLLBACK", &ignored))
        connection->is_broken = true;
    return false;
}

static bool run_writer(db_connection *connection, db_mode mode, db_work *work, void *argument,
                       mrf_error *error) {
    database *db = connection->db;
    const bool takes_turns = db->driver->has_one_writer;
    connection->notice_count = 0;
    if (takes_turns)
        pthread_mutex_lock(&db->writer_lock);
    const bool ok = run_transaction(connection, mode, work, argument, error);
    if (takes_turns)
        pthread_mutex_unlock(&db->writer_lock);
    for (int i = 0; ok && db->listener && i < connection->notice_count; i++)
        db->listener(db->owner, connection->notices[i]);
    return ok && (mode != DB_WRITE || !db->driver->flush || db->driver->flush(connection, error));
}

bool database_transact(database *db, db_mode mode, db_work *work, void *argument, mrf_error *error) {
    for (int tries = 1;; tries++) {
        db_connection *connection = acquire(db, error);
        if (!connection && error->status == MRF_NO_SPACE && tries == 1)
            continue; /* the failure has freed the reserve */
        if (!connection)
            return false;
        connection->may_retry = false;
        const bool ok = mode == DB_READ ? work(connection, argument, error)
                                        : run_writer(connection, mode, work, argument, error);
        const bool may_retry = connection->may_retry;
        release(connection);
        if (ok || !may_retry || tries == MAX_TRIES)
            return ok;
    }
}

typedef struct {
    const db_statement *statement;
    json_t *rows;
} lone_query;

static bool run_lone_query(db_connection *connection, void *argument, mrf_error *error) {
    lone_query *query = argument;
    query->rows = db_rows(connection, query->statement, error);
    return query->rows;
}

json_t *database_rows(database *db, db_mode mode, const db_statement *statement, mrf_error *error) {
    lone_query query = {statement, NULL};
    if (database_transact(db, mode, run_lone_query, &query, error))
        return query.rows;
    json_decref(query.rows);
    return NULL;
}

bool database_make_room(database *db, int64_t bytes, mrf_error *error) {
    const db_driver *driver = db->driver;
    return !driver->has_room || driver->has_room(db, bytes) ||
           (database_shrink(db, error) && (driver->has_room(db, bytes) || db_disk_is_full(error)));
}

bool database_shrink(database *db, mrf_error *error) {
    return !db->driver->shrink || database_transact(db, DB_READ, db->driver->shrink, NULL, error);
}

bool db_each(db_connection *connection, const db_statement *statement, db_row_reader *reader, void *argument,
             mrf_error *error) {
    for (int i = 0; i < DB_MAX_STATEMENTS; i++) {
        db_prepared *prepared = &connection->prepared[i];
        if (!prepared->sql)
            prepared->sql = statement->sql;
        if (prepared->sql == statement->sql)
            return connection->db->driver->execute(connection, prepared, statement, reader, argument, error);
    }
    return mrf_fail(error, MRF_INTERNAL, "the store has more statements than DB_MAX_STATEMENTS");
}

static bool read_number(void *argument, const db_value *columns, int count, mrf_error *error) {
    (void)error;
    *(int64_t *)argument = count > 0 ? columns[0].integer : 0;
    return true;
}

bool db_number(db_connection *connection, const db_statement *statement, int64_t *number, mrf_error *error) {
    *number = 0;
    return db_each(connection, statement, read_number, number, error);
}

bool db_run(db_connection *connection, const db_statement *statement, mrf_error *error) {
    int64_t ignored;
    return db_number(connection, statement, &ignored, error);
}

static json_t *json_of_value(const db_value *value) {
    switch (value->type) {
    case DB_INTEGER:
        return json_integer(value->integer);
    case DB_REAL:
        return json_real(value->real);
    case DB_TEXT:
        return json_stringn(value->data, value->size);
    default:
        return json_null();
    }
}

static bool append_row(void *rows, const db_value *columns, int count, mrf_error *error) {
    json_t *row = json_object();
    bool ok = json_array_append_new(rows, row) == 0;
    for (int i = 0; ok && i < count; i++)
        ok = json_object_set_new(row, columns[i].name, json_of_value(&columns[i])) == 0;
    return ok || mrf_out_of_memory(error);
}

json_t *db_rows(db_connection *connection, const db_statement *statement, mrf_error *error) {
    json_t *rows = json_array();
    if (rows ? db_each(connection, statement, append_row, rows, error) : mrf_out_of_memory(error))
        return rows;
    json_decref(rows);
    return NULL;
}

bool db_notify(db_connection *connection, const char *notice, mrf_error *error) {
    const char *notify = connection->db->driver->notify;
    if (notify)
        return db_run(connection, SQL(notify, db_text(notice)), error);
    if (connection->notice_count < DB_MAX_NOTICES)
        snprintf(connection->notices[connection->notice_count++], DB_NOTICE_BYTES, "%s", notice);
    return true;
}

typedef struct {
    const char *const *scripts;
    int count;
} migrations;

static bool migrate(db_connection *connection, void *argument, mrf_error *error) {
    const migrations *list = argument;
    const db_driver *driver = connection->db->driver;
    int64_t found;
    if (!driver->run_script(connection, driver->before_schema, error) ||
        !driver->run_script(connection, "CREATE TABLE IF NOT EXISTS mrfd_schema (version BIGINT NOT NULL)",
                            error) ||
        !db_number(connection, SQL("SELECT version FROM mrfd_schema"), &found, error))
        return false;
    if (found < 0 || found > list->count)
        return mrf_fail(error, MRF_CONFLICT,
                        "the store has schema version %lld, which a newer mrfd wrote; this one reads up to "
                        "version %d. Upgrade mrfd, or choose another data_dir or database",
                        (long long)found, list->count);
    for (int64_t version = found; version < list->count; version++)
        if (!driver->run_script(connection, list->scripts[version], error) ||
            (version == 0 && !driver->run_script(connection, driver->after_schema, error)))
            return false;
    return found == list->count ||
           (db_run(connection, SQL("DELETE FROM mrfd_schema"), error) &&
            db_run(connection, SQL("INSERT INTO mrfd_schema VALUES ($1)", db_integer(list->count)), error));
}

bool database_migrate(database *db, const char *const *scripts, int count, mrf_error *error) {
    return database_transact(db, DB_WRITE_LAZILY, migrate, &(migrations){scripts, count}, error);
}
