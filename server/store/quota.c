#include "server/store/quota.h"

/* New work is refused a little before the results of old work would be. */
#define RESULT_ROOM_BYTES (1 << 20)

static bool is_within_share(store *self, const char *owner, int64_t bytes, int64_t left, mrf_error *error) {
    json_t *rows = database_rows(
        self->db, DB_READ,
        SQL("SELECT CAST(sum(size) AS BIGINT) AS bytes FROM mrfd_files WHERE owner = $1", db_text(owner)),
        error);
    if (!rows)
        return false;
    const int64_t held = row_integer(json_array_get(rows, 0), "bytes");
    json_decref(rows);
    /* Whose the reservations are is not kept, so all count as this owner's. */
    return held + self->reserved_bytes + bytes <= left ||
           mrf_fail(error, MRF_NO_SPACE,
                    "your key holds %lld bytes, and with %lld more would hold more than it leaves free for "
                    "others; delete old jobs or datasets, or raise max_stored_bytes",
                    (long long)held, (long long)bytes);
}

static bool fits(store *self, const char *owner, int64_t bytes, mrf_error *error) {
    const int64_t total = self->bytes + self->reserved_bytes + bytes, left = self->max_bytes - total;
    if (left < 0)
        return mrf_fail(error, MRF_NO_SPACE,
                        "the store is full: it holds %lld bytes, and %lld more would pass the limit of %lld; "
                        "delete old jobs or datasets, or raise max_stored_bytes",
                        (long long)(total - bytes), (long long)bytes, (long long)self->max_bytes);
    return !self->is_shared || total <= left || is_within_share(self, owner, bytes, left, error);
}

static bool try_reserve(store *self, const char *owner, int64_t bytes, mrf_error *error) {
    pthread_mutex_lock(&self->bytes_lock);
    const bool ok = fits(self, owner, bytes, error);
    if (ok)
        self->reserved_bytes += bytes;
    pthread_mutex_unlock(&self->bytes_lock);
    return ok;
}

/* The count misses deletions, so a refusal needs a fresh one. */
bool quota_reserve(store *self, const char *owner, int64_t bytes, mrf_error *error) {
    return bytes <= 0 || try_reserve(self, owner, bytes, error) ||
           (store_sweep(self, error) && try_reserve(self, owner, bytes, error));
}

/* What a transaction frees is left to the next count, which may have seen it already. */
void quota_settle(store *self, int64_t bytes, bool is_stored) {
    if (bytes <= 0)
        return;
    pthread_mutex_lock(&self->bytes_lock);
    self->reserved_bytes -= bytes;
    self->bytes += is_stored ? bytes : 0;
    pthread_mutex_unlock(&self->bytes_lock);
}

bool quota_transact(store *self, const char *owner, size_t bytes, db_mode mode, db_work *work, void *argument,
                    mrf_error *error) {
    if (!quota_reserve(self, owner, (int64_t)bytes, error))
        return false;
    const bool ok = database_make_room(self->db, (int64_t)bytes + RESULT_ROOM_BYTES, error) &&
                    database_transact(self->db, mode, work, argument, error);
    quota_settle(self, (int64_t)bytes, ok);
    return ok;
}
