/* The memory budget. Work claims its estimated need and may wait for it; uploads and replies hold what
 * they occupy, and are refused rather than kept waiting. Holders never take the room that a waiting claim
 * needs, so every claim is answered once the work before it ends. */
#include "server/support/clock.h"
#include "server/work/scheduler.h"

#define MEGABYTE ((size_t)1 << 20)

/* Work that needs more than this is not short. */
static const size_t large_bytes = 48 * MEGABYTE;
static const double longest_wait_seconds = 60;

/* Long work leaves a sixteenth of the budget to short requests. */
static size_t ceiling_for(const ticket *work) {
    const size_t budget = work->pool->options.memory_budget;
    return work->tier == WORK_SHORT ? budget : budget - budget / 16;
}

static size_t room_beside(size_t ceiling, size_t used) {
    return used < ceiling ? ceiling - used : 0;
}

static bool claim_fits(const ticket *work) {
    const work_pool *pool = work->pool;
    return work->wanted_bytes <= room_beside(ceiling_for(work), pool->claimed_bytes + pool->held_bytes);
}

bool claim_can_be_answered(const ticket *work) {
    return !work->wanted_bytes || claim_fits(work) || work->item->is_cancelled ||
           (!work->item->is_patient && clock_seconds() - work->wanted_since > longest_wait_seconds);
}

void answer_claim(ticket *work) {
    if (work->wanted_bytes && claim_fits(work)) {
        work->claimed_bytes = work->wanted_bytes;
        work->pool->claimed_bytes += work->wanted_bytes;
        /* Those behind it keep their patience while the line moves. */
        ticket *behind = work;
        while (work->tier != WORK_SHORT && (behind = TAILQ_NEXT(behind, order)))
            behind->wanted_since = clock_seconds();
    }
    work->wanted_bytes = 0;
}

static bool refuse_for_now(mrf_error *error) {
    return mrf_fail(error, MRF_BUSY, "the memory budget is taken up by other requests; try again shortly");
}

static bool refuse_for_good(size_t bytes, size_t ceiling, mrf_error *error) {
    return mrf_fail(error, MRF_TOO_LARGE,
                    "this needs about %zu MB of memory, and the budget allows %zu MB; send something "
                    "smaller, or raise the setting memory_budget",
                    bytes / MEGABYTE + 1, ceiling / MEGABYTE);
}

bool pool_could_hold(const work_pool *pool, size_t bytes, mrf_error *error) {
    const size_t ceiling = ceiling_for(&(ticket){.pool = (work_pool *)pool, .tier = WORK_LARGE});
    return bytes <= ceiling || refuse_for_good(bytes, ceiling, error);
}

static bool claim(ticket *work, size_t bytes, mrf_error *error) {
    work_pool *pool = work->pool;
    if (bytes > large_bytes)
        demote(work, WORK_LARGE);
    const size_t ceiling = ceiling_for(work);
    if (bytes > ceiling)
        return refuse_for_good(bytes, ceiling, error);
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
        pause_driver(work, TICKET_WAITING);
    if (shrinks)
        offer_seats(pool, 1);
    if (work->claimed_bytes == bytes)
        return true;
    return work->item->is_cancelled ? mrf_fail(error, MRF_CANCELLED, "the work was cancelled")
                                    : refuse_for_now(error);
}

bool work_claim_memory(work_item *item, size_t bytes, mrf_error *error) {
    work_pool *pool = item->ticket->pool;
    pthread_mutex_lock(&pool->lock);
    const bool claimed = claim(item->ticket, bytes, error);
    pthread_mutex_unlock(&pool->lock);
    return claimed;
}

static size_t room_for_holders(const work_pool *pool) {
    size_t room = room_beside(pool->options.memory_budget, pool->claimed_bytes + pool->held_bytes);
    const ticket *work = NULL;
    TAILQ_FOREACH(work, &pool->tickets, order) {
        const size_t left = room_beside(ceiling_for(work), work->wanted_bytes + pool->held_bytes);
        if (work->wanted_bytes && left < room)
            room = left;
    }
    return room;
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
        offer_seats(pool, 1);
    }
    pthread_mutex_unlock(&pool->lock);
}
