/* How workers pass between threads, which are started as they are needed. */
#include "server/support/clock.h"
#include "server/work/scheduler.h"

#include <stdlib.h>

_Thread_local pool_thread *this_thread;

static worker *take_free_worker(work_pool *pool) {
    worker *taken = pool->free_workers;
    pool->free_workers = taken->next_free;
    return taken;
}

static void put_free_worker(work_pool *pool, pool_thread *thread) {
    thread->worker->next_free = pool->free_workers;
    pool->free_workers = thread->worker;
    thread->worker = NULL;
}

void resume_driver(queue_entry *work, worker *given) {
    work->state = ENTRY_RUNNING;
    work->turn_began = given->charged_until = clock_seconds();
    work->driver->worker = given;
    answer_claim(work);
    pthread_cond_signal(&work->driver->wake);
}

static bool wake_searcher(work_pool *pool) {
    if (!pool->idle && !start_thread(pool))
        return false;
    pool_thread *thread = pool->idle;
    pool->idle = thread->next_idle;
    thread->worker = take_free_worker(pool);
    pool->searching++;
    pthread_cond_signal(&thread->wake);
    return true;
}

/* A searcher that finds work calls this in turn, so no worker stays free while there is a use for it. */
void fill_workers(work_pool *pool, int wanted) {
    bool drivers_only = false;
    while (pool->free_workers) {
        queue_entry *work = most_deserving(pool, NULL, drivers_only);
        if (work && work->state == ENTRY_WAITING)
            resume_driver(work, take_free_worker(pool));
        else if (!work || pool->searching >= wanted)
            return;
        else
            drivers_only = !wake_searcher(pool);
    }
}

void offer_workers(work_pool *pool, int wanted) {
    pool->epoch++;
    fill_workers(pool, wanted);
}

void release_worker(work_pool *pool, pool_thread *thread) {
    put_free_worker(pool, thread);
    fill_workers(pool, 1);
}

void await_worker(queue_entry *work) {
    while (!work->driver->worker)
        pthread_cond_wait(&work->driver->wake, &work->pool->lock);
}

void pause_driver(queue_entry *work, entry_state state) {
    charge(work, work->driver->worker);
    work->state = state;
    release_worker(work->pool, work->driver);
    await_worker(work);
}

void work_step_aside(work_item *item) {
    queue_entry *work = item->entry;
    pthread_mutex_lock(&work->pool->lock);
    charge(work, work->driver->worker);
    work->state = ENTRY_ASIDE;
    release_worker(work->pool, work->driver);
    pthread_mutex_unlock(&work->pool->lock);
}

void work_step_back(work_item *item) {
    queue_entry *work = item->entry;
    pthread_mutex_lock(&work->pool->lock);
    work->state = ENTRY_WAITING;
    offer_workers(work->pool, 0);
    await_worker(work);
    pthread_mutex_unlock(&work->pool->lock);
}

void go_idle(work_pool *pool, pool_thread *thread) {
    thread->next_idle = pool->idle;
    pool->idle = thread;
}

bool start_thread(work_pool *pool) {
    pool_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return false;
    *thread = (pool_thread){.wake = PTHREAD_COND_INITIALIZER, .pool = pool, .next = pool->threads};
    if (pthread_create(&thread->handle, NULL, pool->thread_main, thread)) {
        free(thread);
        return false;
    }
    pthread_setname_np(thread->handle, "mrfd-worker");
    pool->threads = thread;
    go_idle(pool, thread);
    return true;
}

void stop_threads(work_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    for (pool_thread *thread = pool->threads; thread; thread = thread->next)
        pthread_cond_signal(&thread->wake);
    pthread_mutex_unlock(&pool->lock);
    for (pool_thread *thread = pool->threads; thread; thread = thread->next)
        pthread_join(thread->handle, NULL);
    while (pool->threads) {
        pool_thread *thread = pool->threads;
        pool->threads = thread->next;
        free(thread);
    }
}
