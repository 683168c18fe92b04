/* The pool's threads, and how seats pass between them. */
#include "server/support/clock.h"
#include "server/work/machine.h"
#include "server/work/scheduler.h"

#include <stdlib.h>

/* A helper waits this long for the next loop of the same work: the gaps are shorter than a sleep. */
static const double linger_seconds = 100e-6;

_Thread_local runner *this_runner;

typedef struct pool_thread {
    runner runner;
    work_pool *pool;
    pthread_t handle;
    struct pool_thread *next;
} pool_thread;

static seat *take_free_seat(work_pool *pool) {
    seat *taken = pool->free_seats;
    pool->free_seats = taken->next_free;
    return taken;
}

static void put_free_seat(work_pool *pool, runner *thread) {
    thread->seat->next_free = pool->free_seats;
    pool->free_seats = thread->seat;
    thread->seat = NULL;
}

static void seat_driver(ticket *work, seat *given) {
    work->state = TICKET_RUNNING;
    work->turn_began = given->charged_until = clock_seconds();
    work->driver->seat = given;
    answer_claim(work);
    pthread_cond_signal(&work->driver->wake);
}

static bool wake_searcher(work_pool *pool) {
    if (!pool->idle && !start_thread(pool))
        return false;
    runner *thread = pool->idle;
    pool->idle = thread->next_idle;
    thread->seat = take_free_seat(pool);
    pool->searching++;
    pthread_cond_signal(&thread->wake);
    return true;
}

/* A searcher that finds work calls this in turn, so no seat stays free while there is a use for it. */
static void fill_seats(work_pool *pool, int wanted) {
    bool drivers_only = false;
    while (pool->free_seats) {
        ticket *work = most_deserving(pool, NULL, drivers_only);
        if (work && work->state == TICKET_WAITING)
            seat_driver(work, take_free_seat(pool));
        else if (!work || pool->searching >= wanted)
            return;
        else
            drivers_only = !wake_searcher(pool);
    }
}

void offer_seats(work_pool *pool, int wanted) {
    pool->epoch++;
    fill_seats(pool, wanted);
}

void release_seat(work_pool *pool, runner *thread) {
    put_free_seat(pool, thread);
    fill_seats(pool, 1);
}

void await_seat(ticket *work) {
    while (!work->driver->seat)
        pthread_cond_wait(&work->driver->wake, &work->pool->lock);
}

void pause_driver(ticket *work, ticket_state state) {
    charge(work, work->driver->seat);
    work->state = state;
    release_seat(work->pool, work->driver);
    await_seat(work);
}

void work_step_aside(work_item *item) {
    ticket *work = item->ticket;
    pthread_mutex_lock(&work->pool->lock);
    charge(work, work->driver->seat);
    work->state = TICKET_ASIDE;
    release_seat(work->pool, work->driver);
    pthread_mutex_unlock(&work->pool->lock);
}

void work_step_back(work_item *item) {
    ticket *work = item->ticket;
    pthread_mutex_lock(&work->pool->lock);
    work->state = TICKET_WAITING;
    offer_seats(work->pool, 0);
    await_seat(work);
    pthread_mutex_unlock(&work->pool->lock);
}

static void drive(ticket *work, runner *self) {
    work_pool *pool = work->pool;
    work->driver = self;
    seat_driver(work, self->seat);
    fill_seats(pool, 1);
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
static ticket *search(work_pool *pool, work_tier helped) {
    const double until = helped < WORK_TIERS ? clock_seconds() + linger_seconds : 0;
    ticket *work = most_deserving(pool, NULL, false);
    while ((!work || work->tier > helped) && clock_seconds() < until) {
        spin_for_news(pool, until);
        work = most_deserving(pool, NULL, false);
    }
    pool->searching--;
    return work;
}

/* Does whatever deserves it most, until the seat is better used by another thread or by none. */
static void use_seat(work_pool *pool, runner *self) {
    work_tier helped = WORK_TIERS;
    for (ticket *work = NULL; (work = search(pool, helped)); pool->searching++) {
        if (work->state == TICKET_WAITING && claim_can_be_answered(work))
            break;
        helped = work->state == TICKET_QUEUED ? WORK_TIERS : work->tier;
        if (work->state == TICKET_QUEUED) {
            drive(work, self);
        } else {
            fill_seats(pool, 1);
            help(work);
        }
    }
    release_seat(pool, self);
}

static void go_idle(work_pool *pool, runner *thread) {
    thread->next_idle = pool->idle;
    pool->idle = thread;
}

static void *thread_main(void *argument) {
    pool_thread *self = argument;
    work_pool *pool = self->pool;
    machine_prepare_thread();
    this_runner = &self->runner;
    pthread_mutex_lock(&pool->lock);
    while (self->runner.seat || !pool->is_stopping) {
        if (self->runner.seat) {
            use_seat(pool, &self->runner);
            go_idle(pool, &self->runner);
        } else {
            pthread_cond_wait(&self->runner.wake, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool start_thread(work_pool *pool) {
    pool_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return false;
    *thread = (pool_thread){.runner.wake = PTHREAD_COND_INITIALIZER, .pool = pool, .next = pool->threads};
    if (pthread_create(&thread->handle, NULL, thread_main, thread)) {
        free(thread);
        return false;
    }
    pthread_setname_np(thread->handle, "mrfd-worker");
    pool->threads = thread;
    go_idle(pool, &thread->runner);
    return true;
}

void stop_threads(work_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    for (pool_thread *thread = pool->threads; thread; thread = thread->next)
        pthread_cond_signal(&thread->runner.wake);
    pthread_mutex_unlock(&pool->lock);
    for (pool_thread *thread = pool->threads; thread; thread = thread->next)
        pthread_join(thread->handle, NULL);
    while (pool->threads) {
        pool_thread *thread = pool->threads;
        pool->threads = thread->next;
        free(thread);
    }
}
