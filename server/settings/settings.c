#include "server/settings/settings.h"

#include "core/base/numbers.h"
#include "server/support/json.h"
#include "server/work/machine.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MEGABYTE (1 << 20)
#define PETABYTE 1e15
#define DAY 86400
#define SPELLED(number) #number
#define TEXT_OF(macro) SPELLED(macro)
#define SETTING(member, kind) .name = #member, .type = FIELD_##kind, .offset = offsetof(settings, member)

static const char *const isa_names[] = {"auto",       "baseline",   "avx2", "avx512",
                                        "avx512vnni", "avx512bf16", NULL};

enum { COMPUTING_SETTINGS = 7 };

static const field rows[] = {
    {SETTING(workers, INT), "auto", 1, 1024, .unset_word = "auto",
     .help = "How many threads compute at once; auto is the processors that affinity and quota allow."},
    {SETTING(isa, CHOICE), "auto", .choices = isa_names, .help = "The widest vector instructions to use."},
    {SETTING(models_dir, TEXT), .help = "A folder of further models, as NAME.json."},
    {SETTING(memory_budget, SIZE), "auto", MEGABYTE, PETABYTE, .unset_word = "auto",
     .help = "Memory for uploads, work and replies; auto is three quarters of the machine's or container's."},
    {SETTING(max_pixels, SIZE), TEXT_OF(PICTURE_DEFAULT_MAX_PIXELS), 1, 2e9,
     .help = "The most pixels in a picture, all pages together."},
    {SETTING(max_pages, INT), TEXT_OF(PICTURE_DEFAULT_MAX_PAGES), 1, 1e6,
     .help = "The most pages in a TIFF."},
    {SETTING(max_jpeg_scans, INT), TEXT_OF(PICTURE_DEFAULT_MAX_JPEG_SCANS), 1, 1e4,
     .help = "The most scans in a progressive JPEG."},

    {SETTING(host, TEXT), "127.0.0.1",
     .help = "The address to listen on. Anything but loopback needs a key."},
    {SETTING(port, INT), "8080", 0, 65535, .help = "The port to listen on; 0 takes a free one."},
    {SETTING(data_dir, TEXT),
     .help = "Where jobs, datasets and trained models are kept; by default mrfd in the XDG data folder."},
    {SETTING(database, TEXT), .help = "A postgresql:// URL to share with other daemons, in place of SQLite."},

    {SETTING(api_key, TEXT), .help = "A key with all rights, under the name default."},
    {SETTING(api_keys, JSON), .help = "Named keys: [{\"name\": ..., \"key\": ..., \"can_train\": false}]."},
    {SETTING(api_keys_file, TEXT), .help = "A JSON file of more named keys, in the same form."},
    {SETTING(allow_unauthenticated, BOOL), "false",
     .help = "Serve beyond loopback without a key, behind a gateway that checks callers."},
    {SETTING(allowed_hosts, LIST),
     .help = "Names that the Host header may have beside localhost, for a proxy."},
    {SETTING(allowed_origins, LIST),
     .help = "Web origins that may call the API, such as https://app.example."},
    {SETTING(tls_certificate, TEXT), .help = "A PEM file with the certificate chain, to serve HTTPS."},
    {SETTING(tls_key, TEXT), .help = "A PEM file with the certificate's private key."},

    {SETTING(max_upload_bytes, SIZE), "1GB", 1, PETABYTE,
     .help = "The largest body of pictures or archives."},
    {SETTING(max_json_bytes, SIZE), "1MB", 1, PETABYTE, .help = "The largest JSON request, models apart."},
    {SETTING(max_model_bytes, SIZE), "32MB", 1, PETABYTE, .help = "The largest model that can be uploaded."},
    {SETTING(max_work_seconds, NUMBER), "3600", 0.001, 365 * DAY,
     .help = "The most computing, on all threads together, that a synchronous request may take."},
    {SETTING(max_queue, INT), "64", 0, 1e4,
     .help = "The most synchronous requests of one key that may wait."},
    {SETTING(max_connections, INT), "4096", 1, 1e6, .help = "The most open connections."},
    {SETTING(idle_seconds, INT), "60", 1, DAY, .help = "How long a connection may stay silent."},
    {SETTING(upload_seconds, NUMBER), "900", 0.1, DAY,
     .help = "How long a whole request may take to arrive."},
    {SETTING(grace_seconds, NUMBER), "8", 0, DAY, .help = "How long running work may go on after SIGTERM."},
    {SETTING(log_requests, BOOL), "true", .help = "Write one JSON line for each request to standard error."},

    {SETTING(max_queued_jobs, INT), "10000", 1, 1e6, .help = "The most jobs of one key that may wait."},
    {SETTING(max_stored_bytes, SIZE), "50GB", 1, PETABYTE,
     .help = "Past this much in jobs, results, datasets and models, new ones are refused."},
    {SETTING(max_archive_entries, INT), "100000", 1, 1e7, .help = "The most entries in an uploaded archive."},
    {SETTING(max_unpacked_bytes, SIZE), "4GB", 1, PETABYTE,
     .help = "The most that an uploaded archive may unpack to."},
    {SETTING(result_ttl_seconds, NUMBER), "604800", 0.1, 3650 * DAY,
     .help = "How long a job and its result are kept after it ends."},
    {SETTING(lease_seconds, NUMBER), "15", 1, 3600,
     .help = "After this long without word from a daemon, another takes over its jobs."},
    {SETTING(checkpoint_seconds, NUMBER), "5", 0, DAY,
     .help = "The least time between two checkpoints of a training."},
};

const field_table settings_table = {"setting", rows, MRF_COUNT(rows)};
const field_table computing_settings_table = {"setting", rows, COMPUTING_SETTINGS};

static bool blame(const char *source, mrf_error *error) {
    const mrf_error cause = *error;
    return mrf_fail(error, cause.status, "%.100s: %.400s", source, cause.detail);
}

static bool read_file(settings *loaded, const char *path, mrf_error *error) {
    json_t *object = json_from_secret_file(path, MEGABYTE, error);
    if (!object)
        return false;
    const bool understood = fields_set_object(&settings_table, loaded, object, error) || blame(path, error);
    json_decref(object);
    return understood;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Kubernetes gives these to every pod beside a service called mrfd. */
static bool is_service_link(const char *variable) {
    return starts_with(variable, "MRFD_SERVICE_") || starts_with(variable, "MRFD_PORT_") ||
           starts_with(variable, "MRFD_PORT=tcp://");
}

static bool read_variable(settings *loaded, const char *variable, mrf_error *error) {
    const char *equals = strchr(variable, '=');
    if (!starts_with(variable, "MRFD_") || !equals || !equals[1] || starts_with(variable, "MRFD_CONFIG=") ||
        is_service_link(variable))
        return true;
    char spelled[80] = "", name[sizeof spelled] = "";
    snprintf(spelled, sizeof spelled, "%.*s", (int)(equals - variable), variable);
    for (size_t i = 0; spelled[i]; i++)
        name[i] = (char)tolower((unsigned char)spelled[i]);
    return fields_set_text(&settings_table, loaded, name + strlen("mrfd_"), equals + 1, error) ||
           blame(spelled, error);
}

bool settings_load(settings *loaded, const char *file, char *const *environment, mrf_error *error) {
    if (!fields_initialise(&settings_table, loaded, error) || (file && !read_file(loaded, file, error)))
        return false;
    for (; *environment; environment++)
        if (!read_variable(loaded, *environment, error))
            return false;
    return true;
}

/* Without a home there is none, which only the daemon minds. */
static bool default_data_dir(settings *loaded, mrf_error *error) {
    const char *data_home = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    const bool has_data_home = data_home && data_home[0] == '/';
    if (loaded->data_dir || (!has_data_home && !home))
        return true;
    char *path = NULL;
    if (asprintf(&path, "%s%s/mrfd", has_data_home ? data_home : home, has_data_home ? "" : "/.local/share") <
        0)
        return mrf_out_of_memory(error);
    loaded->data_dir = path;
    return true;
}

bool settings_complete(settings *loaded, mrf_error *error) {
    if (loaded->workers == FIELD_UNSET)
        loaded->workers = machine_cpu_count();
    if (loaded->memory_budget == FIELD_UNSET)
        loaded->memory_budget = (int64_t)(machine_memory_bytes() / 4 * 3);
    if (!loaded->tls_certificate != !loaded->tls_key)
        return mrf_fail(error, MRF_INVALID,
                        "the settings tls_certificate and tls_key go together; give both");
    return default_data_dir(loaded, error);
}

void settings_free(settings *loaded) {
    fields_free(&settings_table, loaded);
}

pool_options settings_pool_options(const settings *chosen) {
    const int best = (int)mrf_isa_best();
    return (pool_options){.workers = chosen->workers,
                          .isa = (mrf_isa)(chosen->isa ? mrf_min(chosen->isa - 1, best) : best),
                          .memory_budget = (size_t)chosen->memory_budget,
                          .max_queue = chosen->max_queue};
}

picture_limits settings_picture_limits(const settings *chosen) {
    return (picture_limits){chosen->max_pixels, chosen->max_pages, chosen->max_jpeg_scans};
}
