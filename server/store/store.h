/* Everything that outlives the process: jobs, their files, datasets and users' models.
 *
 * A file never changes. It is reached through links, each a name in a folder, and goes when its
 * last link does. A job links the model and the dataset that it was given, so replacing or deleting those
 * can't disturb it. Any thread may call any function here, and every call may block. */
#ifndef SERVER_STORE_STORE_H
#define SERVER_STORE_STORE_H

#include "server/store/database.h"
#include "server/support/buffer.h"

#define STORE_ID_LENGTH 32

typedef struct {
    char text[STORE_ID_LENGTH + 1];
} store_id;

/* The first character of a notice. */
enum {
    STORE_JOB_QUEUED = 'q', /* followed by the lane's digit */
    STORE_JOB_ENDED = 'e',  /* followed by the id; also when it was deleted */
    STORE_MODELS_CHANGED = 'm',
};

typedef struct {
    const char *url; /* NULL for SQLite */
    const char *folder;
    double lease_seconds;
    double keep_seconds; /* from a job's end to its expiry */
    int64_t max_bytes;
    bool is_shared;       /* between owners, none of whom may then take all of max_bytes */
    int max_queued;       /* for each owner */
    int64_t memory_limit; /* the most that a job may need on this daemon */
    db_listener *listener;
    void *owner;
} store_options;

typedef struct store store;

store *store_open(const store_options *options, mrf_error *error);

/* See database_abandon. */
void store_abandon(store *self);

/* Accepts NULL. */
void store_close(store *self);

/* Removes expired jobs and what crashes left behind, frees their space, and counts the stored bytes. */
bool store_sweep(store *self, mrf_error *error);

/* As of the last sweep, plus what this daemon has stored since. It never blocks. */
int64_t store_bytes(const store *self);

/* 128 random bits, in hexadecimal. */
bool store_new_id(store_id *id, mrf_error *error);

/* A file on its way in. */
typedef struct {
    const char *name;
    const void *bytes;
    size_t size;
    const json_t *info; /* any object, or NULL */
} store_file;

/* A listing is an array of entries, by name: {"name", "file" (its id), "size", "info"}. */
const json_t *store_entry_named(const json_t *listing, const char *name);

/* Reads an entry's file into an empty buffer. MRF_NOT_FOUND if it has gone since the listing. */
bool store_read(store *self, const json_t *entry, byte_buffer *contents, mrf_error *error);

#endif
