/* The computing threads. Every piece of work, from the daemon or the command line, gets its mrf_context
 * here. At most `workers` threads compute at any moment: one piece of work uses all that are idle, and
 * many share them, fairly between owners, with long work giving way to short.
 *
 * Work may be paused inside mrf_parallel, mrf_progress, mrf_keep_going and the work_ functions. Hold no lock
 * across these. */
#ifndef SERVER_WORK_POOL_H
#define SERVER_WORK_POOL_H

#include "core/base/context.h"

#include <stdatomic.h>

typedef struct work_pool work_pool;

/* Work moves down this list by itself as it uses time or claims much memory. */
typedef enum {
    WORK_SHORT,      /* never paused */
    WORK_LARGE,      /* gives way to short work; first come, first served */
    WORK_BACKGROUND, /* gives way to both; takes turns with its like */
    WORK_TIERS,
} work_tier;

/* The caller owns an item, zeroes it, fills what it needs, and keeps it until it has finished. */
typedef struct work_item work_item;
struct work_item {
    const char *owner; /* the name of a key; NULL for the program itself */
    work_tier tier;
    bool is_patient;    /* waits for memory however long it takes, and is never refused as busy */
    double max_seconds; /* of computing on all threads, after which it is cancelled; 0 for no limit */
    void *data;

    /* For pool_submit. `run` is called exactly once, also when cancelled before it began. */
    void (*run)(work_item *item, const mrf_context *context);
    /* May be NULL. Called once the pool has let go of the item, so it may free it. It must not block. */
    void (*finished)(work_item *item);
    /* May be NULL. Called on the thread that does the work. */
    void (*progress)(work_item *item, double fraction);

    atomic_bool is_cancelled;  /* a signal handler may set it; others call pool_cancel */
    bool ran_too_long;         /* read it once the work has failed */
    size_t refused_bytes;      /* likewise: a claim that the budget could never hold */
    struct queue_entry *entry; /* the pool's own */
};

typedef struct {
    int workers;
    mrf_isa isa;
    size_t memory_budget;
    int max_queue; /* unfinished items of one owner beyond `workers`, patient ones not counted */
} pool_options;

work_pool *pool_create(const pool_options *options, mrf_error *error);

/* All work must have finished. Accepts NULL. */
void pool_destroy(work_pool *pool);

/* Queues an item for one of the pool's threads. Fails with MRF_BUSY when its owner's queue is full. */
bool pool_submit(work_pool *pool, work_item *item, mrf_error *error);

/* Waits for the item's turn, and makes the calling thread one that computes until pool_leave. */
bool pool_enter(work_pool *pool, work_item *item, mrf_context *context, mrf_error *error);
void pool_leave(work_item *item);

/* From inside the work and outside its loops: frees its thread's place in the pool while it waits for a
 * disk or a database. Its memory stays claimed. Between the two calls it must not use its context. */
void work_step_aside(work_item *item);
void work_step_back(work_item *item);

/* Asks an item to stop. Harmless before it is submitted and after it has finished. */
void pool_cancel(work_pool *pool, work_item *item);

/* Says, from inside the work, about how long it will compute. Long work then gives way from its start. */
void work_expect_seconds(work_item *item, double seconds);

/* Says, from inside the work and before it allocates, the most memory that it will need in all, and waits
 * until the budget has room. The claim replaces any earlier one, and ends with the work. Fails with
 * MRF_TOO_LARGE if the budget could never hold it, and with MRF_BUSY if it might later. */
bool work_claim_memory(work_item *item, size_t bytes, mrf_error *error);

/* The most that long work may claim. Past it, the second fails with MRF_TOO_LARGE as such a claim would. */
size_t pool_memory_limit(const work_pool *pool);
bool pool_could_hold(const work_pool *pool, size_t bytes, mrf_error *error);

/* Counts memory that is held outside work, such as an upload or a reply, against the budget. It never
 * waits. `held` is the holder's running total, which starts at 0. */
bool pool_hold_memory(work_pool *pool, const char *owner, size_t *held, size_t bytes, mrf_error *error);

/* Sets a holder's total without asking, for memory that exists already. 0 releases it all. */
void pool_set_held_memory(work_pool *pool, const char *owner, size_t *held, size_t bytes);

/* Call it now and then: it returns freed memory to the system, when there is much or after idle seconds. */
void pool_tidy(work_pool *pool);

typedef struct {
    int workers, busy_workers;
    int queued, started;
    size_t memory_budget, memory_in_use;
    double computed_seconds;
} pool_status;

pool_status pool_inspect(work_pool *pool);

#endif
