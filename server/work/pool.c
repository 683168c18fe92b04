/* How work enters and leaves the pool. */
#include "core/base/memory.h"
#include "server/support/clock.h"
#include "server/work/machine.h"
#include "server/work/scheduler.h"

#include <stdlib.h>

static const double tidy_after_seconds = 2;

work_pool *pool_create(const pool_options *options, mrf_error *error) {
    work_pool *pool = malloc(sizeof *pool);
    worker *workers = calloc((size_t)options->workers, sizeof *workers);
    if (!pool || !workers) {
        free(pool);
        free(workers);
        return mrf_out_of_memory(error), NULL;
    }
    *pool = (work_pool){.options = *options,
                        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                        .workers = workers,
                        .thread_main = thread_main};
    TAILQ_INIT(&pool->entries);
    bool started = true;
    pthread_mutex_lock(&pool->lock);
    for (int i = 0; started && i < options->workers; i++) {
        workers[i].next_free = pool->free_workers;
        pool->free_workers = &workers[i];
        started = start_thread(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    if (started)
        return pool;
    pool_destroy(pool);
    mrf_error_set(error, MRF_NO_MEMORY, "cannot start %d threads; lower the setting workers",
                  options->workers);
    return NULL;
}

void pool_destroy(work_pool *pool) {
    if (!pool)
        return;
    stop_threads(pool);
    for (int i = 0; i < pool->options.workers; i++)
        mrf_free(pool->workers[i].scratch);
    while (pool->accounts) {
        account *closed = pool->accounts;
        pool->accounts = closed->next;
        free(closed);
    }
    free(pool->workers);
    free(pool);
}

static bool has_room(const work_pool *pool, const account *owner, mrf_error *error) {
    if (owner->impatient_items < pool->options.workers + pool->options.max_queue)
        return true;
    return mrf_fail(error, MRF_BUSY,
                    "the queue is full at %d requests; try again shortly, or send fewer at once",
                    pool->options.max_queue);
}

static queue_entry *admit(work_pool *pool, work_item *item, bool is_guest, mrf_error *error) {
    account *owner = account_of(pool, item->owner);
    if (owner && !item->is_patient && !has_room(pool, owner, error))
        return NULL;
    queue_entry *work = owner ? malloc(sizeof *work) : NULL;
    if (!work)
        return mrf_out_of_memory(error), NULL;
    *work = (queue_entry){.pool = pool,
                          .item = item,
                          .account = owner,
                          .tier = item->tier,
                          .state = is_guest ? ENTRY_WAITING : ENTRY_QUEUED,
                          .driver = is_guest ? &work->guest : NULL,
                          .guest.wake = PTHREAD_COND_INITIALIZER};
    item->entry = work;
    owner->impatient_items += !item->is_patient;
    TAILQ_INSERT_TAIL(&pool->entries, work, order);
    offer_workers(pool, 1);
    return work;
}

bool pool_submit(work_pool *pool, work_item *item, mrf_error *error) {
    pthread_mutex_lock(&pool->lock);
    const bool admitted = admit(pool, item, false, error) != NULL;
    pthread_mutex_unlock(&pool->lock);
    return admitted;
}

bool pool_enter(work_pool *pool, work_item *item, mrf_context *context, mrf_error *error) {
    machine_prepare_thread();
    pthread_mutex_lock(&pool->lock);
    queue_entry *work = admit(pool, item, true, error);
    if (work) {
        this_thread = &work->guest;
        await_worker(work);
        *context = context_of(work);
    }
    pthread_mutex_unlock(&pool->lock);
    return work != NULL;
}

void pool_leave(work_item *item) {
    work_pool *pool = item->entry->pool;
    pthread_mutex_lock(&pool->lock);
    retire(item->entry);
    this_thread = NULL;
    pthread_mutex_unlock(&pool->lock);
}

void work_expect_seconds(work_item *item, double seconds) {
    queue_entry *work = item->entry;
    pthread_mutex_lock(&work->pool->lock);
    demote(work, tier_for(seconds));
    work->has_estimate = true;
    if (work->tier != WORK_SHORT)
        pause_driver(work, ENTRY_WAITING);
    pthread_mutex_unlock(&work->pool->lock);
}

void pool_cancel(work_pool *pool, work_item *item) {
    pthread_mutex_lock(&pool->lock);
    item->is_cancelled = true;
    offer_workers(pool, 1);
    pthread_mutex_unlock(&pool->lock);
}

void pool_tidy(work_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    offer_workers(pool, 1); /* to claims that have waited too long */
    const bool is_due = !pool->is_tidy && clock_seconds() - pool->last_active > tidy_after_seconds;
    for (worker *spare = pool->free_workers; is_due && spare; spare = spare->next_free) {
        mrf_free(spare->scratch);
        spare->scratch = NULL;
    }
    pool->is_tidy |= is_due;
    const size_t counted_bytes = pool->claimed_bytes + pool->held_bytes;
    const bool is_busy = !pool->is_tidy;
    pthread_mutex_unlock(&pool->lock);
    if (is_due || (is_busy && machine_resident_bytes() > counted_bytes + MOST_KEPT_BYTES))
        machine_release_memory();
}

pool_status pool_inspect(work_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool_status status = {.workers = pool->options.workers,
                          .busy_workers = pool->options.workers,
                          .memory_budget = pool->options.memory_budget,
                          .memory_in_use = pool->claimed_bytes + pool->held_bytes,
                          .computed_seconds = pool->computed_seconds};
    for (const worker *spare = pool->free_workers; spare; spare = spare->next_free)
        status.busy_workers--;
    const queue_entry *work = NULL;
    TAILQ_FOREACH(work, &pool->entries, order) {
        const bool is_queued = work->state == ENTRY_QUEUED || work->wanted_bytes;
        status.queued += is_queued;
        status.started += !is_queued && work == work->item->entry;
    }
    pthread_mutex_unlock(&pool->lock);
    return status;
}
