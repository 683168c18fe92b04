/* The pool's insides.
 *
 * A worker stands for one processor, and a thread computes only while it has one. Each started piece of work
 * keeps a thread of its own, its driver, so it can be paused between two tasks by taking its worker away,
 * however many others there are. A worker that no driver needs goes to a helper, a thread that takes tasks
 * from open loops.
 *
 * Workers are shared by weighted fair queueing. Each owner has one flow for each tier, a flow is charged for
 * the time that its work holds workers, longer tiers at a higher rate, and the least charged flow goes first.
 * So a training gets every idle worker, gives way at once to a short request, and still never starves.
 *
 * One lock guards all of it. Tasks are taken without the lock. */
#ifndef SERVER_WORK_SCHEDULER_H
#define SERVER_WORK_SCHEDULER_H

#include "server/work/pool.h"

#include <pthread.h>
#include <sys/queue.h>

/* Freed memory is kept for the next request, but no more than this: the budget has lost sight of it. */
#define MOST_KEPT_BYTES ((size_t)128 << 20)

typedef struct account {
    struct account *next;
    double charged[WORK_TIERS];
    int impatient_items;
    size_t held_bytes;
    char owner[];
} account;

typedef struct worker {
    struct worker *next_free;
    void *scratch;
    size_t scratch_bytes;
    double charged_until;
    unsigned seen_epoch;
    bool owes_review; /* it was charged inside a task, where only shorter work is let past */
} worker;

/* A thread as the scheduler sees it. */
typedef struct pool_thread {
    pthread_cond_t wake;
    worker *worker;
    struct pool_thread *next_idle;
    /* Only the pool's own threads have these, and not one that came by pool_enter. */
    work_pool *pool;
    pthread_t handle;
    struct pool_thread *next;
} pool_thread;

typedef struct {
    const mrf_loop *loop;
    atomic_size_t next;
    atomic_int helpers;
    bool is_closed; /* to further helpers */
} open_loop;

typedef enum {
    ENTRY_QUEUED,  /* has no driver yet */
    ENTRY_RUNNING, /* its driver has a worker */
    ENTRY_WAITING, /* its driver wants one */
    ENTRY_JOINING, /* its driver sleeps until the helpers finish */
    ENTRY_ASIDE,   /* its driver waits for something outside the pool */
} entry_state;

typedef struct queue_entry {
    TAILQ_ENTRY(queue_entry) order;
    work_pool *pool;
    work_item *item;
    account *account;
    work_tier tier;
    entry_state state;
    pool_thread *driver;
    pool_thread guest; /* the driver, when the work came by pool_enter */
    open_loop *loop;
    double used_seconds, turn_began;
    bool has_estimate;
    size_t claimed_bytes, wanted_bytes;
    double wanted_since;
} queue_entry;

struct work_pool {
    pool_options options;
    pthread_mutex_t lock;
    atomic_uint epoch; /* moves when there is something new for a worker to do */
    TAILQ_HEAD(, queue_entry) entries;
    account *accounts;
    double highest_charge, computed_seconds, last_active;
    _Atomic double last_short_work; /* when some was last charged */
    worker *workers, *free_workers;
    pool_thread *threads, *idle;
    void *(*thread_main)(void *thread);
    int searching; /* threads that have a worker and are about to choose */
    size_t claimed_bytes, held_bytes;
    bool is_tidy, is_stopping;
};

/* NULL on a thread that does no work of the pool's. */
extern _Thread_local pool_thread *this_thread;

/* These need the lock. A file calls only those above its own, and pool.c and memory.c call any. */

/* budget.c */
size_t ceiling_for(const work_pool *pool, work_tier tier);
size_t room_beside(size_t ceiling, size_t used);
size_t room_for_holders(const work_pool *pool);
bool claim_fits(const queue_entry *work);
bool claim_can_be_answered(const queue_entry *work);
/* Called as the work's driver gets a worker. */
void answer_claim(queue_entry *work);

/* fairness.c */
work_tier tier_for(double seconds);
account *account_of(work_pool *pool, const char *owner);
/* The work that deserves the next worker, or NULL. `but` is left out. */
queue_entry *most_deserving(const work_pool *pool, const queue_entry *but, bool drivers_only);
/* Charges an entry for the time that it has had a worker. */
void charge(queue_entry *work, worker *used);
bool is_in_the_way_of_shorter(const queue_entry *work);
bool should_give_way(queue_entry *work);
void demote(queue_entry *work, work_tier tier);

/* workers.c */
/* Puts up to `wanted` free workers to use. The second also tells busy ones that there is new work. */
void fill_workers(work_pool *pool, int wanted);
void offer_workers(work_pool *pool, int wanted);
/* Gives up the driver's worker, and sleeps in the given state until it has one again. */
void pause_driver(queue_entry *work, entry_state state);
void resume_driver(queue_entry *work, worker *given);
void await_worker(queue_entry *work);
void release_worker(work_pool *pool, pool_thread *thread);
void go_idle(work_pool *pool, pool_thread *thread);
bool start_thread(work_pool *pool);
/* Takes the lock itself. */
void stop_threads(work_pool *pool);

/* loops.c */
mrf_context context_of(queue_entry *work);
/* Takes tasks from the work's loop for a while, without the lock. */
void help(queue_entry *work);
/* Without the lock: one round of a wait that is too short to sleep for. */
void relax(void);

/* threads.c */
/* Takes the lock itself. */
void *thread_main(void *argument);
/* Forgets an entry whose work has ended. It lets go of the lock for a while. */
void retire(queue_entry *work);

#endif
