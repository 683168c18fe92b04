/* SQLite in the data folder. Each daemon locks the byte of a side file that its holder number names. The
 * kernel drops that lock however the process ends, so a restart knows at once which jobs were left.
 *
 * Deleting needs room in the log. So another side file holds a reserve of disk space, which is given up when
 * a write finds the disk full, and taken back when the store has shrunk. */
#include "server/store/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* More than the longest log, whose pages need room in the file before it can be emptied. */
#define MOST_RESERVED_BYTES (12 << 20)
#define ROOMY_BYTES (32 << 20)
#define SHORT_LOG_PAGES 200
#define LONG_LOG_PAGES 2000
#define BUSY_MILLISECONDS 60000

typedef struct {
    char path[PATH_MAX];
    int holders, reserve; /* the side files */
    off_t reserve_bytes;  /* when it is whole */
    int64_t holder;
    bool is_empty;         /* see begin */
    atomic_bool is_synced; /* see flush */
} sqlite_state;

static struct flock holder_byte(int64_t holder) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = holder, .l_len = 1};
}

static off_t reserved_bytes(const sqlite_state *state) {
    struct stat file;
    return fstat(state->reserve, &file) == 0 ? file.st_size : 0;
}

/* It fails while the disk is full, and is tried again after each shrinking. */
static void fill_reserve(const sqlite_state *state) {
    if (reserved_bytes(state) < state->reserve_bytes)
        posix_fallocate(state->reserve, 0, state->reserve_bytes);
}

static int open_in_folder(sqlite_state *state, const char *folder, const char *name, int flags) {
    snprintf(state->path, sizeof state->path, "%s/%s", folder, name);
    return open(state->path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0600);
}

static bool open_store(database *db, const database_options *options, mrf_error *error) {
    sqlite_state *state = db->state = calloc(1, sizeof *state);
    if (!state)
        return mrf_out_of_memory(error);
    state->holder = options->holder;
    state->reserve = open_in_folder(state, options->folder, "store.reserve", 0);
    state->holders = open_in_folder(state, options->folder, "store.lock", 0);
    struct flock own = holder_byte(state->holder);
    struct statvfs disk;
    if (state->reserve < 0 || state->holders < 0 || fcntl(state->holders, F_OFD_SETLK, &own) != 0 ||
        fstatvfs(state->holders, &disk) != 0)
        return mrf_fail(error, MRF_INVALID, "cannot lock %s: %m; set data_dir to a local, writable folder",
                        state->path);
    state->reserve_bytes =
        (off_t)fmin(MOST_RESERVED_BYTES, (double)disk.f_blocks * (double)disk.f_frsize / 6);
    fill_reserve(state);
    /* SQLite would let everyone read a file that it creates. */
    const int created = open_in_folder(state, options->folder, "store.sqlite", O_EXCL);
    if (created >= 0)
        close(created);
    return true;
}

static void close_store(database *db) {
    sqlite_state *state = db->state;
    if (state && state->holders >= 0)
        close(state->holders);
    if (state && state->reserve >= 0)
        close(state->reserve);
    free(state);
}

static void sql_now(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    (void)values;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    sqlite3_result_int64(context, (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000);
}

static void sql_is_gone(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    const sqlite_state *state = sqlite3_user_data(context);
    const int64_t holder = sqlite3_value_int64(values[0]);
    struct flock probe = holder_byte(holder);
    sqlite3_result_int(context, holder != state->holder && fcntl(state->holders, F_OFD_GETLK, &probe) == 0 &&
                                    probe.l_type == F_UNLCK);
}

static bool fail(db_connection *connection, int code, mrf_error *error) {
    const sqlite_state *state = connection->db->state;
    const int cause = code == SQLITE_IOERR ? sqlite3_system_errno(connection->handle) : 0;
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
        connection->may_retry = reserved_bytes(state) > 0 && ftruncate(state->reserve, 0) == 0;
        return db_disk_is_full(error);
    }
    if (code == SQLITE_NOMEM)
        return mrf_out_of_memory(error);
    if (code == SQLITE_BUSY)
        return mrf_fail(error, MRF_UNAVAILABLE, "another process keeps the store locked; try again later");
    return mrf_fail(error, MRF_INTERNAL, "the store %s failed: %s", state->path,
                    sqlite3_errmsg(connection->handle));
}

static bool run_script(db_connection *connection, const char *script, mrf_error *error) {
    const int code = sqlite3_exec(connection->handle, script, NULL, NULL, NULL);
    return code == SQLITE_OK || fail(connection, code, error);
}

/* A new file lacks these modes, and so does one that was restored from a dump or from VACUUM INTO. Two
 * daemons that set them at once would fail rather than wait for one another. */
static bool set_file_modes(db_connection *connection, mrf_error *error) {
    sqlite_state *state = connection->db->state;
    int64_t pages = 0, vacuum_mode;
    flock(state->holders, LOCK_EX);
    bool ok = db_number(connection, SQL("PRAGMA page_count"), &pages, error) &&
              db_number(connection, SQL("PRAGMA auto_vacuum"), &vacuum_mode, error);
    if (ok && pages <= 1) {
        state->is_empty = true;
        ok = run_script(connection, "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL", error);
    } else if (ok && vacuum_mode == 0) {
        ok = run_script(connection, "PRAGMA auto_vacuum = INCREMENTAL; VACUUM", error);
    }
    ok = ok && run_script(connection, "PRAGMA journal_mode = WAL", error);
    flock(state->holders, LOCK_UN);
    return ok;
}

/* New bytes lie in the log and in the file at once, for a while. */
static bool has_room(database *db, int64_t bytes) {
    const sqlite_state *state = db->state;
    struct statvfs disk;
    return fstatvfs(state->holders, &disk) != 0 ||
           (double)disk.f_bavail * (double)disk.f_frsize >=
               2.1 * (double)bytes + (double)(state->reserve_bytes - reserved_bytes(state));
}

/* A checkpoint holds up all writers, so they are rare, except when a long log would take the last room. */
static int checkpoint_if_due(void *db, sqlite3 *handle, const char *name, int pages) {
    if (pages >= LONG_LOG_PAGES || (pages >= SHORT_LOG_PAGES && !has_room(db, ROOMY_BYTES)))
        sqlite3_wal_checkpoint(handle, name);
    return SQLITE_OK;
}

static bool connect_store(db_connection *connection, mrf_error *error) {
    sqlite_state *state = connection->db->state;
    sqlite3 *handle = NULL;
    int code = sqlite3_open_v2(state->path, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    connection->handle = handle;
    if (code == SQLITE_OK)
        code = sqlite3_create_function(handle, "mrfd_now", 0, SQLITE_UTF8, NULL, sql_now, NULL, NULL);
    if (code == SQLITE_OK)
        code =
            sqlite3_create_function(handle, "mrfd_is_gone", 1, SQLITE_UTF8, state, sql_is_gone, NULL, NULL);
    if (code != SQLITE_OK)
        return fail(connection, code, error);
    sqlite3_busy_timeout(handle, BUSY_MILLISECONDS);
    sqlite3_wal_hook(handle, checkpoint_if_due, connection->db);
    /* Debian's default overwrites deleted pages, which would need room in the log for all of them. */
    return set_file_modes(connection, error) &&
           run_script(connection,
                      "PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY;"
                      "PRAGMA cache_size = -512;"
                      "PRAGMA journal_size_limit = 8388608",
                      error);
}

/* A launch does not wait for the disk: a new store's schema is written unsynced, which risks nothing. */
static bool begin(db_connection *connection, db_mode mode, mrf_error *error) {
    (void)mode;
    sqlite_state *state = connection->db->state;
    const bool was_empty = state->is_empty;
    state->is_empty = false;
    return run_script(connection,
                      was_empty ? "BEGIN IMMEDIATE" : "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE", error);
}

/* Through SQLite's own descriptor, since closing another would drop its locks. */
static bool sync_file(db_connection *connection, int which) {
    sqlite3_file *file = NULL;
    return sqlite3_file_control(connection->handle, NULL, which, (void *)&file) == SQLITE_OK &&
           file->pMethods && file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) == SQLITE_OK;
}

/* The sync of the log that synchronous = FULL would make, but after the writer's turn, so that commits
 * wait for the disk side by side. The first also covers the file that the launch made. */
static bool flush(db_connection *connection, mrf_error *error) {
    sqlite_state *state = connection->db->state;
    if (!state->is_synced && sync_file(connection, SQLITE_FCNTL_FILE_POINTER))
        state->is_synced = true;
    return (state->is_synced && sync_file(connection, SQLITE_FCNTL_JOURNAL_POINTER)) ||
           mrf_fail(error, MRF_INTERNAL, "cannot write %s to the disk: %m", state->path);
}

static void disconnect_store(db_connection *connection) {
    for (int i = 0; i < DB_MAX_STATEMENTS; i++)
        sqlite3_finalize(connection->prepared[i].handle);
    sqlite3_close(connection->handle);
}

/* Respells $1 as ?1, which SQLite numbers as written, and drops the row locks. */
static int prepare(sqlite3 *handle, db_prepared *prepared) {
    static const char row_locks[] = "FOR UPDATE SKIP LOCKED";
    char *sql = strdup(prepared->sql);
    if (!sql)
        return SQLITE_NOMEM;
    for (char *at = sql; (at = strchr(at, '$'));)
        *at = '?';
    for (char *at = sql; (at = strstr(at, row_locks));)
        memset(at, ' ', sizeof row_locks - 1);
    sqlite3_stmt *statement = NULL;
    const int code = sqlite3_prepare_v3(handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL);
    prepared->handle = statement;
    free(sql);
    return code;
}

static int bind_value(sqlite3_stmt *statement, int place, const db_value *value) {
    switch (value->type) {
    case DB_INTEGER:
        return sqlite3_bind_int64(statement, place, value->integer);
    case DB_REAL:
        return sqlite3_bind_double(statement, place, value->real);
    case DB_TEXT:
        return sqlite3_bind_text64(statement, place, value->data, value->size, SQLITE_STATIC, SQLITE_UTF8);
    default:
        return sqlite3_bind_blob64(statement, place, value->data, value->size, SQLITE_STATIC);
    }
}

static db_value column_value(sqlite3_stmt *statement, int column) {
    const int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return (db_value){.type = DB_NULL};
    if (type == SQLITE_INTEGER)
        return db_integer(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        return db_real(sqlite3_column_double(statement, column));
    db_value value = {.type = type == SQLITE_TEXT ? DB_TEXT : DB_BYTES};
    value.data = type == SQLITE_TEXT ? (const void *)sqlite3_column_text(statement, column)
                                     : sqlite3_column_blob(statement, column);
    value.size = (size_t)sqlite3_column_bytes(statement, column);
    return value;
}

static bool read_row(sqlite3_stmt *statement, db_row_reader *reader, void *argument, mrf_error *error) {
    db_value columns[DB_MAX_VALUES];
    int count = 0;
    for (; count < sqlite3_column_count(statement) && count < DB_MAX_VALUES; count++) {
        columns[count] = column_value(statement, count);
        columns[count].name = sqlite3_column_name(statement, count);
        if (!columns[count].name || sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
            return mrf_out_of_memory(error);
    }
    return reader(argument, columns, count, error);
}

static bool execute(db_connection *connection, db_prepared *prepared, const db_statement *request,
                    db_row_reader *reader, void *argument, mrf_error *error) {
    int code = prepared->handle ? SQLITE_OK : prepare(connection->handle, prepared);
    sqlite3_stmt *statement = prepared->handle;
    for (int i = 0, count = db_value_count(request); code == SQLITE_OK && i < count; i++)
        code = bind_value(statement, i + 1, &request->values[i]);
    bool ok = code == SQLITE_OK || fail(connection, code, error);
    while (ok && (code = sqlite3_step(statement)) != SQLITE_DONE)
        ok =
            code == SQLITE_ROW ? read_row(statement, reader, argument, error) : fail(connection, code, error);
    sqlite3_reset(statement);
    return ok;
}

static bool run_as_writer(db_connection *connection, const char *script, mrf_error *error) {
    pthread_mutex_lock(&connection->db->writer_lock);
    const bool ok = run_script(connection, script, error);
    pthread_mutex_unlock(&connection->db->writer_lock);
    usleep(200); /* mutexes are not fair */
    return ok;
}

/* In small steps, so that neither the log nor other writers' waits grow long. The file shrinks at the
 * checkpoint, and on a tight disk the log does too. */
static bool shrink(db_connection *connection, void *argument, mrf_error *error) {
    (void)argument;
    database *db = connection->db;
    int64_t free_pages;
    bool ok = db_number(connection, SQL("PRAGMA freelist_count"), &free_pages, error);
    for (int64_t left = free_pages; ok && left > 0 && !atomic_load(&db->is_abandoned); left -= 128)
        ok = run_as_writer(connection, "PRAGMA synchronous = NORMAL; PRAGMA incremental_vacuum(128)", error);
    if (ok && free_pages > 0)
        ok = run_as_writer(
            connection,
            has_room(db, ROOMY_BYTES) ? "PRAGMA wal_checkpoint" : "PRAGMA wal_checkpoint(TRUNCATE)", error);
    if (ok)
        fill_reserve(db->state);
    return ok;
}

const db_driver sqlite_driver = {
    .open = open_store,
    .close = close_store,
    .connect = connect_store,
    .disconnect = disconnect_store,
    .run_script = run_script,
    .begin = begin,
    .flush = flush,
    .execute = execute,
    .has_room = has_room,
    .shrink = shrink,
    .has_one_writer = true,
    .before_schema = "",
    .after_schema = "",
};
