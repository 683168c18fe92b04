/* One thin layer over SQLite and PostgreSQL, so that the store's SQL is written once.
 *
 * Statements number their parameters $1, $2, ... and may use these on either database:
 *     FOR UPDATE SKIP LOCKED    SQLite has one writer at a time, and needs no row locks
 *     mrfd_now()                microseconds since 1970, by the database's clock
 *     mrfd_is_gone(holder)      whether that daemon is known to have ended; PostgreSQL never knows
 * Every call may block, so HTTP threads make none. */
#ifndef SERVER_STORE_DATABASE_H
#define SERVER_STORE_DATABASE_H

#include "core/base/error.h"

#include <jansson.h>
#include <stdint.h>
#include <string.h>

typedef struct database database;
typedef struct db_connection db_connection;

typedef enum { DB_NULL, DB_INTEGER, DB_REAL, DB_TEXT, DB_BYTES } db_type;

typedef struct {
    db_type type;
    int64_t integer;
    double real;
    const void *data; /* text or bytes; NULL stands for SQL's NULL */
    size_t size;
    const char *name; /* of a result's column */
} db_value;

#define DB_MAX_VALUES 20

typedef struct {
    const char *sql;                /* a literal: its address finds the prepared statement */
    db_value values[DB_MAX_VALUES]; /* up to the first DB_NULL */
} db_statement;

#define SQL(text, ...) (&(const db_statement){text, {__VA_ARGS__}})

static inline db_value db_integer(int64_t value) {
    return (db_value){.type = DB_INTEGER, .integer = value};
}

static inline db_value db_real(double value) {
    return (db_value){.type = DB_REAL, .real = value};
}

static inline db_value db_text(const char *text) {
    return (db_value){.type = DB_TEXT, .data = text, .size = text ? strlen(text) : 0};
}

static inline db_value db_bytes(const void *bytes, size_t size) {
    return (db_value){.type = DB_BYTES, .data = bytes, .size = size};
}

/* Hears each db_notify of a committed transaction, on some thread; it must not use the database.
 * NULL means that notices may have been missed. Notices are hints: daemons that share an SQLite file
 * hear only their own. */
typedef void db_listener(void *owner, const char *notice);

typedef struct {
    const char *url;    /* postgresql://..., or NULL for SQLite */
    const char *folder; /* holds SQLite's files */
    int64_t holder;     /* this daemon's number: positive, and under 2^62 */
    double lease_seconds;
    db_listener *listener;
    void *owner;
} database_options;

database *database_open(const database_options *options, mrf_error *error);

/* Makes calls that wait for a silent server fail, now and from now on. */
void database_abandon(database *db);

void database_close(database *db);

typedef enum {
    DB_READ,         /* each statement sees its own snapshot */
    DB_WRITE,        /* one transaction, on the disk when the call returns */
    DB_WRITE_LAZILY, /* one transaction, which a power cut may undo unless a DB_WRITE followed */
} db_mode;

/* Runs again after a stale connection or a clash with another transaction, so it must start afresh. */
typedef bool db_work(db_connection *connection, void *argument, mrf_error *error);

/* Fails with MRF_UNAVAILABLE while the server is away, and with MRF_NO_SPACE when its disk is full. */
bool database_transact(database *db, db_mode mode, db_work *work, void *argument, mrf_error *error);

/* db_rows for a statement that stands alone. */
json_t *database_rows(database *db, db_mode mode, const db_statement *statement, mrf_error *error);

/* Fails with MRF_NO_SPACE if the disk is known to lack room for this many more bytes, even after shrinking.
 */
bool database_make_room(database *db, int64_t bytes, mrf_error *error);

#define db_disk_is_full(error)                                                                               \
    mrf_fail(error, MRF_NO_SPACE,                                                                            \
             "the store's disk is full, so nothing was saved; delete old jobs or datasets, or free space")

/* Returns freed space to the file system, where the database leaves that to its user. */
bool database_shrink(database *db, mrf_error *error);

/* The values last until the call returns. */
typedef bool db_row_reader(void *argument, const db_value *columns, int count, mrf_error *error);

bool db_each(db_connection *connection, const db_statement *statement, db_row_reader *reader, void *argument,
             mrf_error *error);
bool db_run(db_connection *connection, const db_statement *statement, mrf_error *error);

/* The first column of the last row, or 0 if there is none. */
bool db_number(db_connection *connection, const db_statement *statement, int64_t *number, mrf_error *error);

/* An array with an object for each row. */
json_t *db_rows(db_connection *connection, const db_statement *statement, mrf_error *error);

/* Sends a notice of under DB_NOTICE_BYTES when the transaction commits. */
#define DB_NOTICE_BYTES 64
bool db_notify(db_connection *connection, const char *notice, mrf_error *error);

/* Runs, in one transaction, those of the scripts that this database has not had, and refuses one that has had
 * more. The one row of the table mrfd_schema holds their count. */
bool database_migrate(database *db, const char *const *scripts, int count, mrf_error *error);

static inline const char *row_text(const json_t *row, const char *column) {
    return json_string_value(json_object_get(row, column));
}

static inline int64_t row_integer(const json_t *row, const char *column) {
    return json_integer_value(json_object_get(row, column));
}

#endif
