/* The tables. Each script takes the store from the version before to its own, on either database, and a new
 * store runs them all. A script that has been released never changes. */
#include "core/base/numbers.h"
#include "server/store/internal.h"

/* Times are microseconds since 1970. */
static const char version_1[] =
    "CREATE TABLE mrfd_files (id TEXT PRIMARY KEY, size BIGINT NOT NULL, info TEXT NOT NULL);"
    "CREATE TABLE mrfd_chunks ("
    " file TEXT NOT NULL REFERENCES mrfd_files ON DELETE CASCADE, start BIGINT NOT NULL,"
    " bytes BYTEA NOT NULL, PRIMARY KEY (file, start));"
    "CREATE TABLE mrfd_links ("
    " shelf TEXT NOT NULL, folder TEXT NOT NULL, name TEXT NOT NULL,"
    " file TEXT NOT NULL REFERENCES mrfd_files, created BIGINT NOT NULL, PRIMARY KEY (shelf, folder, name));"
    "CREATE INDEX mrfd_links_by_file ON mrfd_links (file);"
    "CREATE TABLE mrfd_jobs ("
    " id TEXT PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, state TEXT NOT NULL,"
    " lane BIGINT NOT NULL, turn BIGINT NOT NULL,"
    " created BIGINT NOT NULL, started BIGINT, finished BIGINT, expires BIGINT,"
    " holder BIGINT, token BIGINT NOT NULL DEFAULT 0, lease_end BIGINT, crashes BIGINT NOT NULL DEFAULT 0,"
    " progress DOUBLE PRECISION NOT NULL DEFAULT 0, eta DOUBLE PRECISION,"
    " failure BIGINT, detail TEXT, idempotency_key TEXT, fingerprint TEXT, new_model TEXT,"
    " parameters TEXT NOT NULL, metrics TEXT NOT NULL DEFAULT '{}');"
    "CREATE INDEX mrfd_jobs_by_age ON mrfd_jobs (owner, created, id);"
    "CREATE INDEX mrfd_jobs_by_turn ON mrfd_jobs (lane, turn, created) WHERE state = 'queued';"
    "CREATE INDEX mrfd_jobs_by_owners_turn ON mrfd_jobs (owner, lane, turn) WHERE state = 'queued';"
    "CREATE INDEX mrfd_jobs_running ON mrfd_jobs (lane) WHERE state = 'running';"
    "CREATE INDEX mrfd_jobs_by_expiry ON mrfd_jobs (expires) WHERE expires IS NOT NULL;"
    "CREATE INDEX mrfd_jobs_by_new_model ON mrfd_jobs (new_model) WHERE new_model IS NOT NULL;"
    "CREATE UNIQUE INDEX mrfd_jobs_by_key ON mrfd_jobs (owner, idempotency_key)"
    " WHERE idempotency_key IS NOT NULL;";

/* Files get their owners. A dataset's folder is OWNER/NAME, from which rtrim takes NAME. A model's file is
 * the result of its training while that job is kept, and otherwise nothing tells its owner. */
static const char version_2[] =
    "ALTER TABLE mrfd_links RENAME COLUMN shelf TO folder_kind;"
    "ALTER TABLE mrfd_files ADD COLUMN owner TEXT;"
    "UPDATE mrfd_files SET owner = coalesce("
    " (SELECT min(substr(folder, 1, length(rtrim(folder, replace(folder, '/', ''))) - 1)) FROM mrfd_links"
    "  WHERE file = mrfd_files.id AND folder_kind = 'datasets'),"
    " (SELECT min(mrfd_jobs.owner) FROM mrfd_links JOIN mrfd_jobs ON mrfd_jobs.id = folder"
    "  WHERE file = mrfd_files.id AND folder_kind IN ('inputs', 'results') AND name <> 'model'));"
    "CREATE INDEX mrfd_files_by_owner ON mrfd_files (owner, size);"
    "ALTER TABLE mrfd_jobs ADD COLUMN file_name TEXT;"
    "ALTER TABLE mrfd_jobs ADD COLUMN memory_bytes BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE mrfd_jobs ADD COLUMN memory_limit BIGINT;"
    "ALTER TABLE mrfd_jobs ADD COLUMN lost_attempts BIGINT NOT NULL DEFAULT 0;";

bool store_migrate(database *db, mrf_error *error) {
    static const char *const scripts[] = {version_1, version_2};
    return database_migrate(db, scripts, MRF_COUNT(scripts), error);
}
