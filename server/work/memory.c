/* How work claims memory from the budget, and how uploads and replies hold it. */
#include "server/support/clock.h"
#include "server/work/scheduler.h"

#define MEGABYTE ((size_t)1 << 20)

/* Work that needs more than this is not short. */
static const size_t large_bytes = 48 * MEGABYTE;

static bool refuse_for_now(mrf_error *error) {
    return mrf_fail(error, MRF_BUSY, "the memory budget is taken up by other requests; try again shortly");
}

static bool refuse_for_good(size_t bytes, size_t ceiling, mrf_error *error) {
    return mrf_fail(error, MRF_TOO_LARGE,
                    "this needs about %zu MB of memory, and the budget allows %zu MB; send something "
                    "smaller, or raise the setting memory_budget",
                    bytes / MEGABYTE + 1, ceiling / MEGABYTE);
}

size_t pool_memory_limit(const work_pool *pool) {
    return ceiling_for(pool, WORK_LARGE);
}

bool pool_could_hold(const work_pool *pool, size_t bytes, mrf_error *error) {
    const size_t ceiling = pool_memory_limit(pool);
    return bytes <= ceiling || refuse_for_good(bytes, ceiling, error);
}

static bool claim(queue_entry *work, size_t bytes, mrf_error *error) {
    work_pool *pool = work->pool;
    if (bytes > large_bytes)
        demote(work, WORK_LARGE);
    const size_t ceiling = ceiling_for(pool, work->tier);
    if (bytes > ceiling) {
        work->item->refused_bytes = bytes;
        return refuse_for_good(bytes, ceiling, error);
    }
    if (!work->item->is_patient && bytes > room_beside(ceiling, pool->held_bytes))
        return refuse_for_now(error);

    const bool shrinks = bytes < work->claimed_bytes;
    pool->claimed_bytes -= work->claimed_bytes;
    work->claimed_bytes = 0;
    work->wanted_bytes = bytes;
    work->wanted_since = clock_seconds();
    if (claim_fits(work))
        answer_claim(work);
    else
        pause_driver(work, ENTRY_WAITING);
    if (shrinks)
        offer_workers(pool, 1);
    if (work->claimed_bytes == bytes)
        return true;
    return work->item->is_cancelled ? mrf_fail(error, MRF_CANCELLED, "the work was cancelled")
                                    : refuse_for_now(error);
}

bool work_claim_memory(work_item *item, size_t bytes, mrf_error *error) {
    work_pool *pool = item->entry->pool;
    pthread_mutex_lock(&pool->lock);
    const bool claimed = claim(item->entry, bytes, error);
    pthread_mutex_unlock(&pool->lock);
    return claimed;
}

/* An owner may hold as much as all holders leave free: half the budget alone, a third beside one as
 * greedy, and so on. There is always room for a newcomer. */
static bool hold(work_pool *pool, account *holder, size_t *held, size_t bytes, mrf_error *error) {
    const size_t budget = pool->options.memory_budget;
    if (bytes > room_beside(budget / 2, *held))
        return refuse_for_good(*held + bytes, budget / 2, error);
    if (bytes > room_for_holders(pool) ||
        holder->held_bytes + bytes > room_beside(budget, pool->held_bytes + bytes))
        return refuse_for_now(error);
    *held += bytes;
    holder->held_bytes += bytes;
    pool->held_bytes += bytes;
    return true;
}

bool pool_hold_memory(work_pool *pool, const char *owner, size_t *held, size_t bytes, mrf_error *error) {
    pthread_mutex_lock(&pool->lock);
    account *holder = account_of(pool, owner);
    const bool granted = holder ? hold(pool, holder, held, bytes, error) : mrf_out_of_memory(error);
    pthread_mutex_unlock(&pool->lock);
    return granted;
}

void pool_set_held_memory(work_pool *pool, const char *owner, size_t *held, size_t bytes) {
    if (bytes == *held)
        return;
    pthread_mutex_lock(&pool->lock);
    account *holder = account_of(pool, owner);
    if (holder) {
        holder->held_bytes += bytes - *held;
        pool->held_bytes += bytes - *held;
        *held = bytes;
        pool->last_active = clock_seconds();
        pool->is_tidy = false;
        offer_workers(pool, 1);
    }
    pthread_mutex_unlock(&pool->lock);
}
