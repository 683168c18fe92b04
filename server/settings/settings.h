/* Every setting. One table in settings.c drives the file, the environment, the flags and the help. */
#ifndef SERVER_SETTINGS_SETTINGS_H
#define SERVER_SETTINGS_SETTINGS_H

#include "server/image/picture.h"
#include "server/support/fields.h"
#include "server/work/pool.h"

typedef struct {
    int workers;
    int isa; /* 0 for the best, else an mrf_isa plus one */
    char *models_dir;
    int64_t memory_budget;
    int64_t max_pixels;
    int max_pages, max_jpeg_scans;

    char *host;
    int port;
    char *data_dir;
    char *database;

    char *api_key;
    json_t *api_keys;
    char *api_keys_file;
    bool allow_unauthenticated;
    json_t *allowed_hosts, *allowed_origins;
    char *tls_certificate, *tls_key;

    int64_t max_upload_bytes, max_json_bytes, max_model_bytes;
    double max_work_seconds;
    int max_queue, max_connections;
    int idle_seconds;
    double upload_seconds, grace_seconds;
    bool log_requests;

    int max_queued_jobs, max_archive_entries;
    int64_t max_stored_bytes, max_unpacked_bytes;
    double result_ttl_seconds, lease_seconds, checkpoint_seconds;
} settings;

extern const field_table settings_table;

/* The first rows of the table: those that matter without a daemon too. */
extern const field_table computing_settings_table;

/* Reads the defaults, then the file if there is one, then the environment. Flags come next, and then
 * settings_complete. Call settings_free afterwards, also on failure. */
bool settings_load(settings *loaded, const char *file, char *const *environment, mrf_error *error);

/* Fills in the defaults that depend on the machine, and checks the settings against one another. */
bool settings_complete(settings *loaded, mrf_error *error);

void settings_free(settings *loaded);

pool_options settings_pool_options(const settings *chosen);
picture_limits settings_picture_limits(const settings *chosen);

#endif
