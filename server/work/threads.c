/* What one of the pool's own threads does while it has a worker. */
#include "server/support/clock.h"
#include "server/work/machine.h"
#include "server/work/scheduler.h"

#include <stdlib.h>

/* A helper waits this long for the next loop of the same work: the gaps are shorter than a sleep. */
static const double linger_seconds = 100e-6;

void retire(queue_entry *work) {
    work_pool *pool = work->pool;
    work_item *item = work->item;
    const bool is_guest = work->driver == &work->guest, was_large = work->claimed_bytes > MOST_KEPT_BYTES;
    charge(work, work->driver->worker);
    TAILQ_REMOVE(&pool->entries, work, order);
    work->account->impatient_items -= !item->is_patient;
    item->entry = NULL;

    pthread_mutex_unlock(&pool->lock);
    if (item->finished)
        item->finished(item);
    if (was_large)
        machine_release_memory();
    pthread_mutex_lock(&pool->lock);

    pool->claimed_bytes -= work->claimed_bytes;
    if (is_guest)
        release_worker(pool, work->driver);
    free(work);
}

static void drive(queue_entry *work, pool_thread *self) {
    work_pool *pool = work->pool;
    work->driver = self;
    resume_driver(work, self->worker);
    fill_workers(pool, 1);
    pthread_mutex_unlock(&pool->lock);
    const mrf_context context = context_of(work);
    work->item->run(work->item, &context);
    pthread_mutex_lock(&pool->lock);
    retire(work);
}

static void spin_for_news(work_pool *pool, double until) {
    const unsigned epoch = pool->epoch;
    pthread_mutex_unlock(&pool->lock);
    while (pool->epoch == epoch && clock_seconds() < until)
        relax();
    pthread_mutex_lock(&pool->lock);
}

/* Chooses as a searcher. One that has just helped some tier is in no hurry to take on a longer one. */
static queue_entry *search(work_pool *pool, work_tier helped) {
    const double until = helped < WORK_TIERS ? clock_seconds() + linger_seconds : 0;
    queue_entry *work = most_deserving(pool, NULL, false);
    while ((!work || work->tier > helped) && clock_seconds() < until) {
        spin_for_news(pool, until);
        work = most_deserving(pool, NULL, false);
    }
    pool->searching--;
    return work;
}

/* Does whatever deserves it most, until the worker is better used by another thread or by none. */
static void use_worker(work_pool *pool, pool_thread *self) {
    work_tier helped = WORK_TIERS;
    for (queue_entry *work = NULL; (work = search(pool, helped)); pool->searching++) {
        if (work->state == ENTRY_WAITING && claim_can_be_answered(work))
            break;
        helped = work->state == ENTRY_QUEUED ? WORK_TIERS : work->tier;
        if (work->state == ENTRY_QUEUED) {
            drive(work, self);
        } else {
            fill_workers(pool, 1);
            help(work);
        }
    }
    release_worker(pool, self);
}

void *thread_main(void *argument) {
    pool_thread *self = argument;
    work_pool *pool = self->pool;
    machine_prepare_thread();
    this_thread = self;
    pthread_mutex_lock(&pool->lock);
    while (self->worker || !pool->is_stopping) {
        if (self->worker) {
            use_worker(pool, self);
            go_idle(pool, self);
        } else {
            pthread_cond_wait(&self->wake, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}
