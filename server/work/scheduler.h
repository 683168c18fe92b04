/* The pool's insides.
 *
 * There are `workers` seats, and only a thread with a seat computes. Each started piece of work keeps a
 * thread of its own, its driver, so it can be paused between two tasks by taking its seat away, however
 * many others there are. A seat that no driver needs goes to a helper, which takes tasks from open loops.
 *
 * Seats are shared by weighted fair queueing. Each owner has one flow for each tier, a flow is charged for
 * the time that its work holds seats, longer tiers at a higher rate, and the least charged flow goes first.
 * So a training gets every idle seat, gives way at once to a short request, and still never starves.
 *
 * One lock guards all of it. Tasks are taken without the lock. */
#ifndef SERVER_WORK_SCHEDULER_H
#define SERVER_WORK_SCHEDULER_H

#include "server/work/pool.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct account {
    struct account *next;
    double charged[WORK_TIERS];
    int impatient_items;
    size_t held_bytes;
    char owner[];
} account;

typedef struct seat {
    struct seat *next_free;
    void *scratch;
    size_t scratch_bytes;
    double charged_until;
    unsigned seen_epoch;
    bool owes_review; /* it was charged inside a task, where only shorter work is let past */
} seat;

/* A thread as the scheduler sees it. */
typedef struct runner {
    pthread_cond_t wake;
    seat *seat;
    struct runner *next_idle;
} runner;

typedef struct {
    const mrf_loop *loop;
    atomic_size_t next;
    atomic_int helpers;
    bool is_closed; /* to further helpers */
} open_loop;

typedef enum {
    TICKET_QUEUED,  /* has no driver yet */
    TICKET_RUNNING, /* its driver has a seat */
    TICKET_WAITING, /* its driver wants one */
    TICKET_JOINING, /* its driver sleeps until the helpers finish */
    TICKET_ASIDE,   /* its driver waits for something outside the pool */
} ticket_state;

typedef struct ticket {
    TAILQ_ENTRY(ticket) order;
    work_pool *pool;
    work_item *item;
    account *account;
    work_tier tier;
    ticket_state state;
    runner *driver;
    runner guest; /* the driver, when the work came by pool_enter */
    open_loop *loop;
    double used_seconds, turn_began;
    bool has_estimate;
    size_t claimed_bytes, wanted_bytes;
    double wanted_since;
} ticket;

struct work_pool {
    pool_options options;
    pthread_mutex_t lock;
    atomic_uint epoch; /* moves when there is something new for a seat to do */
    TAILQ_HEAD(, ticket) tickets;
    account *accounts;
    double highest_charge, computed_seconds, last_active;
    _Atomic double last_short_work; /* when some was last charged */
    seat *seats, *free_seats;
    struct pool_thread *threads;
    runner *idle;
    int searching; /* threads that have a seat and are about to choose */
    size_t claimed_bytes, held_bytes;
    bool is_tidy, is_stopping;
};

/* NULL on a thread that does no work of the pool's. */
extern _Thread_local runner *this_runner;

/* All of these need the lock. */

/* fairness.c */
account *account_of(work_pool *pool, const char *owner);
/* The work that deserves the next seat, or NULL. `but` is left out. */
ticket *most_deserving(const work_pool *pool, const ticket *but, bool drivers_only);
/* Charges a ticket for the time that it has had a seat. */
void charge(ticket *work, seat *used);
bool is_in_the_way_of_shorter(const ticket *work);
bool should_give_way(ticket *work);
void demote(ticket *work, work_tier tier);

/* seats.c */
/* Announces new work for up to `wanted` seats. */
void offer_seats(work_pool *pool, int wanted);
/* Gives up the driver's seat, and sleeps in the given state until it has one again. */
void pause_driver(ticket *work, ticket_state state);
void await_seat(ticket *work);
void release_seat(work_pool *pool, runner *thread);
bool start_thread(work_pool *pool);
/* Takes the lock itself. */
void stop_threads(work_pool *pool);

/* loops.c */
mrf_context context_of(ticket *work);
/* Takes tasks from the work's loop for a while, without the lock. */
void help(ticket *work);
/* Without the lock: one round of a wait that is too short to sleep for. */
void relax(void);

/* budget.c */
bool claim_can_be_answered(const ticket *work);
/* Called as the work's driver gets a seat. */
void answer_claim(ticket *work);

/* pool.c: forgets a ticket whose work has ended. It lets go of the lock for a while. */
void retire(ticket *work);

#endif
