/* The runner's insides.
 *
 * A slot is a thread that runs one job at a time. The heartbeat thread reports their progress, which renews
 * their leases, and requeues the jobs of daemons that have gone. The maintenance thread follows the stored
 * models and sweeps; it is apart so that a long sweep costs no lease. One lock guards all, and is never held
 * across the store. */
#ifndef SERVER_JOBS_SLOTS_H
#define SERVER_JOBS_SLOTS_H

#include "server/jobs/runner.h"

#define MAX_SLOTS 16

typedef struct job_slot {
    job_runner *runner;
    job_lane lane;

    bool is_busy;
    bool is_storing; /* its own transaction holds the job's row */
    job_lease lease;
    work_item work;
    size_t held_bytes;

    double progress;
    double first_progress, first_time; /* of this run's first report; the time is 0 before it */
    double expected_end;               /* 0 if unknown */
    json_t *unreported_metrics;
    double reported_progress, reported_time;
} job_slot;

typedef struct {
    bool may_have_work;
    bool is_claiming; /* one slot asks at a time, and on success wakes the next */
    pthread_cond_t wake;
} lane_state;

struct job_runner {
    runner_options options;
    store *store;
    model_catalog catalog;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* for all but idle slots */
    lane_state lanes[LANE_COUNT];
    job_slot slots[MAX_SLOTS];
    int slot_count, live_slots;
    pthread_t threads[MAX_SLOTS + 2];
    int thread_count;

    bool is_started, is_draining, lacks_store;
    double drain_end;
    bool wants_refresh, wants_sweep;
    int64_t queued, running;
};

typedef struct {
    int most_slots, owner_limit;
    work_tier tier;
} lane_rules;

extern const lane_rules rules_of_lanes[LANE_COUNT];

/* The threads. */
void *slot_main(void *argument);
void *heartbeat_main(void *argument);
void *maintenance_main(void *argument);

/* These need the lock. */
void wake_lane(job_runner *runner, job_lane lane);
/* Until `changed` is signalled, or this time on clock_seconds. */
void runner_wait(job_runner *runner, double until);

#endif
