/* What differs between SQLite and PostgreSQL. Only database.c and the two drivers include this. */
#ifndef SERVER_STORE_DRIVER_H
#define SERVER_STORE_DRIVER_H

#include "server/store/database.h"

#include <pthread.h>
#include <stdatomic.h>

#define DB_MAX_STATEMENTS 96
#define DB_MAX_NOTICES 16

typedef struct {
    const char *sql;
    void *handle; /* the driver's; NULL until the statement is prepared */
} db_prepared;

struct db_connection {
    database *db;
    void *handle;
    db_prepared prepared[DB_MAX_STATEMENTS];
    bool is_broken;
    bool may_retry; /* the last failure would pass on a second try */
    char notices[DB_MAX_NOTICES][DB_NOTICE_BYTES];
    int notice_count;
    db_connection *next_idle;
};

typedef struct {
    bool (*open)(database *db, const database_options *options, mrf_error *error);
    void (*close)(database *db);
    bool (*connect)(db_connection *connection, mrf_error *error);
    void (*disconnect)(db_connection *connection);
    bool (*run_script)(db_connection *connection, const char *script, mrf_error *error);
    bool (*begin)(db_connection *connection, db_mode mode, mrf_error *error);
    bool (*flush)(db_connection *connection, mrf_error *error); /* after a DB_WRITE; may be NULL */
    bool (*execute)(db_connection *connection, db_prepared *prepared, const db_statement *statement,
                    db_row_reader *reader, void *argument, mrf_error *error);
    bool (*has_room)(database *db, int64_t bytes); /* may be NULL */
    db_work *shrink;                               /* may be NULL */

    bool has_one_writer;
    const char *notify;        /* sends $1 to every daemon; without it, notices stay in the process */
    const char *before_schema; /* keeps other daemons from making the schema at the same time */
    const char *after_schema;  /* follows the first migration */
} db_driver;

struct database {
    const db_driver *driver;
    void *state; /* the driver's */
    db_listener *listener;
    void *owner;
    atomic_bool is_abandoned;
    pthread_mutex_t idle_lock;
    db_connection *idle;
    pthread_mutex_t writer_lock; /* a queue for the one writer is quicker than SQLite's sleeps */
};

extern const db_driver sqlite_driver, postgres_driver;

static inline int db_value_count(const db_statement *statement) {
    int count = 0;
    while (count < DB_MAX_VALUES && statement->values[count].type != DB_NULL)
        count++;
    return count;
}

#endif
