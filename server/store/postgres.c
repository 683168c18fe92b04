/* PostgreSQL through libpq. Sockets never block, so that a silent server costs a timeout and can't hold
 * up a stop. Values travel in binary, and rows one at a time. */
#include "server/store/driver.h"

#include "core/base/numbers.h"
#include "server/support/clock.h"

#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SILENCE_SECONDS 60

/* From the server's catalogue, where they never change. */
enum { OID_BYTEA = 17, OID_INT8 = 20, OID_INT4 = 23, OID_TEXT = 25, OID_FLOAT8 = 701 };

typedef struct {
    char *url;
    double lease_seconds;
    int closed; /* an eventfd that wakes the listener */
    pthread_t listener;
    bool is_listening;
} postgres_state;

static bool lose_connection(db_connection *connection, mrf_error *error) {
    const char *reason = PQerrorMessage(connection->handle);
    connection->is_broken = connection->may_retry = true;
    return mrf_fail(error, MRF_UNAVAILABLE, "the database is out of reach (%.*s); try again later",
                    (int)strcspn(reason, "\n"), reason);
}

/* Sends what is pending, and reads until the next result is whole. */
static bool await_result(db_connection *connection, mrf_error *error) {
    PGconn *server = connection->handle;
    double deadline = clock_seconds() + SILENCE_SECONDS;
    for (;;) {
        const int unsent = PQflush(server);
        if (unsent < 0)
            return lose_connection(connection, error);
        if (!unsent && !PQisBusy(server))
            return true;
        struct pollfd socket = {PQsocket(server), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        if (poll(&socket, 1, 200) > 0) {
            deadline = clock_seconds() + SILENCE_SECONDS;
            if (!PQconsumeInput(server))
                return lose_connection(connection, error);
        } else if (clock_seconds() > deadline || atomic_load(&connection->db->is_abandoned)) {
            connection->is_broken = true;
            return mrf_fail(error, MRF_UNAVAILABLE, "the database does not answer; try again later");
        }
    }
}

static bool fail_with_result(db_connection *connection, const PGresult *result, mrf_error *error) {
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *reason = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    /* 25006: a failover has made this server a standby, and a new connection may find the primary. */
    if (!state || !severity || strcmp(severity, "ERROR") != 0 || strcmp(state, "25006") == 0)
        return lose_connection(connection, error);
    if (strcmp(state, "53100") == 0)
        return db_disk_is_full(error);
    /* Classes 23 and 40: a key or a lock that another transaction took first. */
    connection->may_retry = strncmp(state, "23", 2) == 0 || strncmp(state, "40", 2) == 0;
    return mrf_fail(error, MRF_UNAVAILABLE, "the database refused: %s", reason ? reason : state);
}

static db_value column_value(const PGresult *result, int row, int column) {
    const char *data = PQgetvalue(result, row, column);
    const Oid type = PQftype(result, column);
    db_value value = {.name = PQfname(result, column)};
    if (PQgetisnull(result, row, column))
        return value;
    if (type == OID_INT4) {
        uint32_t bits;
        memcpy(&bits, data, sizeof bits);
        value.type = DB_INTEGER;
        value.integer = (int32_t)be32toh(bits);
    } else if (type == OID_INT8 || type == OID_FLOAT8) {
        uint64_t bits;
        memcpy(&bits, data, sizeof bits);
        bits = be64toh(bits);
        value.type = type == OID_INT8 ? DB_INTEGER : DB_REAL;
        memcpy(type == OID_INT8 ? (void *)&value.integer : (void *)&value.real, &bits, sizeof bits);
    } else {
        value.type = type == OID_TEXT ? DB_TEXT : DB_BYTES;
        value.data = data;
        value.size = (size_t)PQgetlength(result, row, column);
    }
    return value;
}

static bool read_result(db_connection *connection, const PGresult *result, db_row_reader *reader,
                        void *argument, mrf_error *error) {
    if (PQresultStatus(result) == PGRES_FATAL_ERROR)
        return fail_with_result(connection, result, error);
    const int count = mrf_min(PQnfields(result), DB_MAX_VALUES);
    for (int row = 0; reader && row < PQntuples(result); row++) {
        db_value columns[DB_MAX_VALUES];
        for (int column = 0; column < count; column++)
            columns[column] = column_value(result, row, column);
        if (!reader(argument, columns, count, error))
            return false;
    }
    return true;
}

/* Reads to the end even after a failure, which leaves the connection ready. */
static bool read_results(db_connection *connection, bool was_sent, db_row_reader *reader, void *argument,
                         mrf_error *error) {
    if (!was_sent)
        return lose_connection(connection, error);
    bool ok = true;
    while (await_result(connection, error)) {
        PGresult *result = PQgetResult(connection->handle);
        if (!result)
            return ok;
        ok = ok && read_result(connection, result, reader, argument, error);
        PQclear(result);
    }
    return false;
}

static bool run_script(db_connection *connection, const char *script, mrf_error *error) {
    return read_results(connection, PQsendQuery(connection->handle, script), NULL, NULL, error);
}

static bool begin(db_connection *connection, db_mode mode, mrf_error *error) {
    return run_script(connection, mode == DB_WRITE ? "BEGIN" : "BEGIN; SET LOCAL synchronous_commit = off",
                      error);
}

typedef struct {
    Oid types[DB_MAX_VALUES];
    const char *values[DB_MAX_VALUES];
    int lengths[DB_MAX_VALUES], formats[DB_MAX_VALUES];
    uint64_t numbers[DB_MAX_VALUES];
} parameters;

static void set_parameter(parameters *list, int place, const db_value *value) {
    static const Oid types[] = {
        [DB_INTEGER] = OID_INT8, [DB_REAL] = OID_FLOAT8, [DB_TEXT] = OID_TEXT, [DB_BYTES] = OID_BYTEA};
    uint64_t bits = (uint64_t)value->integer;
    if (value->type == DB_REAL)
        memcpy(&bits, &value->real, sizeof bits);
    const bool is_number = value->type == DB_INTEGER || value->type == DB_REAL;
    list->numbers[place] = htobe64(bits);
    list->types[place] = types[value->type];
    list->values[place] = is_number ? (const char *)&list->numbers[place] : value->data;
    list->lengths[place] = (int)(is_number ? sizeof bits : value->size);
    list->formats[place] = 1;
}

static bool execute(db_connection *connection, db_prepared *prepared, const db_statement *statement,
                    db_row_reader *reader, void *argument, mrf_error *error) {
    PGconn *server = connection->handle;
    const int count = db_value_count(statement);
    parameters list = {0};
    for (int i = 0; i < count; i++)
        set_parameter(&list, i, &statement->values[i]);
    char name[24];
    snprintf(name, sizeof name, "s%td", prepared - connection->prepared);
    if (!prepared->handle &&
        !read_results(connection, PQsendPrepare(server, name, prepared->sql, count, list.types), NULL, NULL,
                      error))
        return false;
    prepared->handle = server;
    const bool was_sent =
        PQsendQueryPrepared(server, name, count, list.values, list.lengths, list.formats, 1);
    PQsetSingleRowMode(server);
    return read_results(connection, was_sent, reader, argument, error);
}

static void ignore_message(void *argument, const char *message) {
    (void)argument;
    (void)message;
}

static bool connect_server(db_connection *connection, mrf_error *error) {
    const postgres_state *state = connection->db->state;
    if (atomic_load(&connection->db->is_abandoned))
        return mrf_fail(error, MRF_UNAVAILABLE, "the daemon is stopping; try again once it is back");
    /* The URL comes last, so that it overrides the rest. */
    const char *const names[] = {"connect_timeout",
                                 "keepalives_idle",
                                 "tcp_user_timeout",
                                 "application_name",
                                 "target_session_attrs",
                                 "dbname",
                                 NULL};
    const char *const values[] = {"5", "15", "30000", "mrfd", "read-write", state->url, NULL};
    PGconn *server = connection->handle = PQconnectdbParams(names, values, 1);
    if (PQstatus(server) != CONNECTION_OK || PQsetnonblocking(server, 1) != 0)
        return lose_connection(connection, error);
    PQsetNoticeProcessor(server, ignore_message, NULL);
    /* A paused daemon must not keep rows locked past its lease. Plans are made while the tables are
     * small, and must still suit them when they are large. */
    char script[256];
    snprintf(script, sizeof script,
             "SET idle_in_transaction_session_timeout = %d; SET enable_seqscan = off; SET jit = off;"
             "SET client_encoding = 'UTF8'; SET default_transaction_isolation = 'read committed'",
             (int)(state->lease_seconds * 1000));
    return run_script(connection, script, error);
}

static void disconnect_server(db_connection *connection) {
    PQfinish(connection->handle);
}

/* Returns when the connection breaks or the database is closed. */
static void relay_notices(database *db, PGconn *server) {
    const postgres_state *state = db->state;
    struct pollfd events[] = {{PQsocket(server), POLLIN, 0}, {state->closed, POLLIN, 0}};
    db->listener(db->owner, NULL);
    do {
        for (PGnotify *notice; (notice = PQnotifies(server)); PQfreemem(notice))
            db->listener(db->owner, notice->extra);
        poll(events, MRF_COUNT(events), -1);
    } while (!events[1].revents && PQconsumeInput(server));
}

static void *listen_for_notices(void *argument) {
    database *db = argument;
    const postgres_state *state = db->state;
    do {
        db_connection connection = {.db = db};
        mrf_error ignored;
        if (connect_server(&connection, &ignored) && run_script(&connection, "LISTEN mrfd", &ignored))
            relay_notices(db, connection.handle);
        disconnect_server(&connection);
    } while (poll(&(struct pollfd){state->closed, POLLIN, 0}, 1, 500) <= 0);
    return NULL;
}

static bool open_server(database *db, const database_options *options, mrf_error *error) {
    /* libpq's own message would quote the URL, password included. */
    PQconninfoOption *parsed = PQconninfoParse(options->url, NULL);
    const bool is_url = parsed && strstr(options->url, "://");
    PQconninfoFree(parsed);
    if (!is_url)
        return mrf_fail(error, MRF_INVALID,
                        "database must look like postgresql://USER:PASSWORD@HOST:PORT/NAME, with special "
                        "characters percent-encoded; leave it out to use SQLite");
    postgres_state *state = db->state = malloc(sizeof *state);
    if (!state)
        return mrf_out_of_memory(error);
    *state = (postgres_state){.url = strdup(options->url),
                              .lease_seconds = options->lease_seconds,
                              .closed = eventfd(0, EFD_CLOEXEC)};
    if (!state->url || state->closed < 0)
        return mrf_out_of_memory(error);
    if (!db->listener)
        return true;
    state->is_listening = pthread_create(&state->listener, NULL, listen_for_notices, db) == 0;
    return state->is_listening || mrf_out_of_memory(error);
}

static void close_server(database *db) {
    postgres_state *state = db->state;
    if (!state)
        return;
    if (state->is_listening) {
        eventfd_write(state->closed, 1);
        pthread_join(state->listener, NULL);
    }
    if (state->closed >= 0)
        close(state->closed);
    free(state->url);
    free(state);
}

const db_driver postgres_driver = {
    .open = open_server,
    .close = close_server,
    .connect = connect_server,
    .disconnect = disconnect_server,
    .run_script = run_script,
    .begin = begin,
    .execute = execute,
    .notify = "SELECT pg_notify('mrfd', $1)",
    .before_schema = "SELECT pg_advisory_xact_lock(hashtext('mrfd_schema'))",
    /* Pictures are compressed already. */
    .after_schema = "ALTER TABLE mrfd_chunks ALTER bytes SET STORAGE EXTERNAL;"
                    "CREATE FUNCTION mrfd_now() RETURNS BIGINT STABLE LANGUAGE SQL AS"
                    " 'SELECT CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS BIGINT)';"
                    "CREATE FUNCTION mrfd_is_gone(BIGINT) RETURNS BOOLEAN IMMUTABLE LANGUAGE SQL AS"
                    " 'SELECT false'",
};
