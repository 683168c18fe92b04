/* The pool's mrf_context: parallel loops, in which the driver takes tasks like any helper. */
#include "core/base/memory.h"
#include "server/support/clock.h"
#include "server/work/scheduler.h"

#include <sched.h>

/* How long a worker goes without being charged, when nothing new has come. */
static const double review_seconds = 2e-3;
/* How long background work yields to other threads after a short request. */
static const double yielding_seconds = 1;
/* How long a driver with nothing better to do stays awake for its helpers' last tasks. */
static const double join_spin_seconds = 200e-6;

void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool grow_scratch(worker *own, size_t bytes) {
    if (own->scratch && own->scratch_bytes >= bytes)
        return true;
    mrf_free(own->scratch);
    own->scratch = mrf_allocate(bytes, 1);
    own->scratch_bytes = bytes;
    return own->scratch != NULL;
}

static bool has_news(const work_pool *pool, const worker *own) {
    return own->seen_epoch != pool->epoch || clock_seconds() - own->charged_until > review_seconds;
}

static bool review_is_due(const work_pool *pool, const worker *own) {
    return own->owes_review || has_news(pool, own);
}

/* Runs tasks until none is left, the work is cancelled or a review is due. False without scratch memory.
 * The thread may come out of a task with another worker. */
static bool take_tasks(const queue_entry *work, open_loop *open) {
    const mrf_loop *loop = open->loop;
    if (!grow_scratch(this_thread->worker, loop->scratch_bytes))
        return false;
    while (!work->item->is_cancelled) {
        const size_t index = open->next++;
        if (index >= loop->count)
            break;
        loop->task(loop->argument, index, this_thread->worker->scratch);
        if (review_is_due(work->pool, this_thread->worker))
            break;
    }
    return true;
}

void help(queue_entry *work) {
    work_pool *pool = work->pool;
    open_loop *open = work->loop;
    open->helpers++;
    this_thread->worker->charged_until = clock_seconds();
    this_thread->worker->seen_epoch = pool->epoch;
    pthread_mutex_unlock(&pool->lock);
    const bool had_scratch = take_tasks(work, open);
    pthread_mutex_lock(&pool->lock);
    charge(work, this_thread->worker);
    open->is_closed |= !had_scratch;
    if (--open->helpers == 0 && work->state == ENTRY_JOINING) {
        work->state = ENTRY_WAITING;
        offer_workers(pool, 0);
    }
}

static void review(queue_entry *work) {
    if (!review_is_due(work->pool, work->driver->worker))
        return;
    pthread_mutex_lock(&work->pool->lock);
    charge(work, work->driver->worker);
    if (should_give_way(work))
        pause_driver(work, ENTRY_WAITING);
    pthread_mutex_unlock(&work->pool->lock);
}

static void open_to_helpers(queue_entry *work, open_loop *open) {
    work_pool *pool = work->pool;
    const size_t workers = (size_t)pool->options.workers;
    pthread_mutex_lock(&pool->lock);
    work->loop = open;
    offer_workers(pool, (int)(open->loop->count < workers ? open->loop->count : workers) - 1);
    work->driver->worker->seen_epoch++; /* its own news is none to it */
    pthread_mutex_unlock(&pool->lock);
}

static void join_helpers(queue_entry *work, open_loop *open) {
    const double until = clock_seconds() + join_spin_seconds;
    while (open->helpers > 0 && clock_seconds() < until)
        relax();
    pthread_mutex_lock(&work->pool->lock);
    work->loop = NULL;
    if (open->helpers > 0)
        pause_driver(work, ENTRY_JOINING);
    pthread_mutex_unlock(&work->pool->lock);
}

static bool run_loop(void *owner, const mrf_loop *loop, mrf_error *error) {
    queue_entry *work = owner;
    open_loop open = {.loop = loop};
    const bool is_shared = loop->count > 1 && work->pool->options.workers > 1;
    if (is_shared)
        open_to_helpers(work, &open);
    bool had_scratch = true;
    while (had_scratch && open.next < loop->count && !work->item->is_cancelled) {
        had_scratch = take_tasks(work, &open);
        review(work);
    }
    const bool took_all = atomic_exchange(&open.next, loop->count) >= loop->count;
    if (is_shared)
        join_helpers(work, &open);
    if (took_all)
        return true;
    return had_scratch ? mrf_fail(error, MRF_CANCELLED, "the work was cancelled") : mrf_out_of_memory(error);
}

/* Any thread of the work may be here, perhaps deep in a long task. It keeps its scratch memory, and a
 * stand-in for the work waits for the next worker. */
static void pause_anywhere(queue_entry *work) {
    queue_entry stand_in = {.pool = work->pool,
                            .item = work->item,
                            .account = work->account,
                            .tier = work->tier,
                            .driver = this_thread};
    const worker before = *this_thread->worker;
    this_thread->worker->scratch = NULL;
    TAILQ_INSERT_HEAD(&work->pool->entries, &stand_in, order);
    pause_driver(&stand_in, ENTRY_WAITING);
    TAILQ_REMOVE(&work->pool->entries, &stand_in, order);
    mrf_free(this_thread->worker->scratch);
    this_thread->worker->scratch = before.scratch;
    this_thread->worker->scratch_bytes = before.scratch_bytes;
}

static bool is_cancelled(void *owner) {
    queue_entry *work = owner;
    if (this_thread && this_thread->worker && has_news(work->pool, this_thread->worker)) {
        pthread_mutex_lock(&work->pool->lock);
        charge(work, this_thread->worker);
        if (is_in_the_way_of_shorter(work))
            pause_anywhere(work);
        this_thread->worker->owes_review = true;
        pthread_mutex_unlock(&work->pool->lock);
    }
    /* With every processor computing, an HTTP thread or a local client would wait for the kernel's next
     * tick, which is several times as long as a small request. Yielding costs the work its share
     * against other programs, so it stops when the requests do. */
    if (this_thread && work->item->tier == WORK_BACKGROUND &&
        clock_seconds() < work->pool->last_short_work + yielding_seconds)
        sched_yield();
    return work->item->is_cancelled;
}

static void report_progress(void *owner, double fraction) {
    queue_entry *work = owner;
    if (work->item->progress)
        work->item->progress(work->item, fraction);
    review(work);
}

mrf_context context_of(queue_entry *work) {
    return (mrf_context){.isa = work->pool->options.isa,
                         .threads = work->pool->options.workers,
                         .owner = work,
                         .run = run_loop,
                         .is_cancelled = is_cancelled,
                         .report_progress = report_progress};
}
