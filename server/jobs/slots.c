/* One job's life on a daemon: claim it, compute it, and store how it ended. */
#include "server/jobs/slots.h"

#include "server/jobs/crashes.h"
#include "server/store/jobs.h"
#include "server/support/clock.h"
#include "server/support/json.h"
#include "server/support/log.h"

#include <math.h>
#include <stdlib.h>

#define RETRY_SECONDS 0.5
#define PATIENCE_SECONDS 20

/* The limit leaves another owner a slot, however long one owner's jobs take. */
const lane_rules rules_of_lanes[LANE_COUNT] = {
    [LANE_QUICK] = {.most_slots = 8, .tier = WORK_LARGE},
    [LANE_LONG] = {.most_slots = 3, .owner_limit = 2, .tier = WORK_BACKGROUND},
    [LANE_TRAINING] = {.most_slots = 3, .owner_limit = 2, .tier = WORK_BACKGROUND},
};

void wake_lane(job_runner *runner, job_lane lane) {
    runner->lanes[lane].may_have_work = true;
    pthread_cond_signal(&runner->lanes[lane].wake);
}

void runner_wait(job_runner *runner, double until) {
    const struct timespec time = {(time_t)until, (long)((until - (double)(time_t)until) * 1e9)};
    pthread_cond_timedwait(&runner->changed, &runner->lock, &time);
}

static void note_progress(work_item *work, double fraction) {
    job_slot *slot = work->data;
    pthread_mutex_lock(&slot->runner->lock);
    if (slot->first_time == 0) {
        slot->first_time = clock_seconds();
        slot->first_progress = fraction;
    }
    /* Only a stored result makes it 1. */
    slot->progress = fmin(fmax(slot->progress, fraction), 0.999);
    pthread_mutex_unlock(&slot->runner->lock);
}

/* Waits for a job. NULL once the runner drains. */
static json_t *claim_next(job_slot *slot) {
    job_runner *runner = slot->runner;
    lane_state *lane = &runner->lanes[slot->lane];
    const lane_rules *rules = &rules_of_lanes[slot->lane];
    json_t *job = NULL;
    job_lease lease;
    pthread_mutex_lock(&runner->lock);
    while (!job && !runner->is_draining) {
        if (!lane->may_have_work || lane->is_claiming) {
            pthread_cond_wait(&lane->wake, &runner->lock);
            continue;
        }
        lane->may_have_work = false;
        lane->is_claiming = true;
        pthread_mutex_unlock(&runner->lock);
        /* The heartbeat logs an outage, and wakes the lane again. */
        store_claim(runner->store, (int)slot->lane, rules->owner_limit, &lease, &job, &(mrf_error){0});
        pthread_mutex_lock(&runner->lock);
        lane->is_claiming = false;
    }
    if (job) {
        *slot = (job_slot){.runner = runner,
                           .lane = slot->lane,
                           .is_busy = true,
                           .lease = lease,
                           .work = {.owner = slot->lease.owner,
                                    .tier = rules->tier,
                                    .is_patient = true,
                                    .data = slot,
                                    .progress = note_progress},
                           .reported_time = clock_seconds()};
        wake_lane(runner, slot->lane);
    }
    pthread_mutex_unlock(&runner->lock);
    return job;
}

static const job_kind *find_kind(const job_runner *runner, const char *name, mrf_error *error) {
    for (const job_kind *const *kind = runner->options.kinds; *kind; kind++)
        if (strcmp((*kind)->name, name) == 0)
            return *kind;
    mrf_error_set(error, MRF_UNSUPPORTED, "this mrfd can't run a job of the kind %s; upgrade it", name);
    return NULL;
}

static bool compute(job_slot *slot, const job_kind *kind, running_job *job, mrf_error *error) {
    work_pool *pool = job->service->pool;
    mrf_context context;
    if (!pool_enter(pool, &slot->work, &context, error))
        return false;
    crash_guard guard;
    const mrf_context guarded = crashes_enter(&guard, &context, slot->lease.id.text);
    job->context = &guarded;
    const bool ok = mrf_keep_going(&guarded, error) && kind->run(job, error);
    job->context = NULL;
    crashes_leave();
    size_t result_bytes = 0;
    for (size_t i = 0; i < job->result_count; i++)
        result_bytes += job->results[i].size;
    pool_set_held_memory(pool, slot->lease.owner, &slot->held_bytes, result_bytes);
    pool_leave(&slot->work);
    return ok;
}

static void set_storing(job_slot *slot, bool is_storing) {
    pthread_mutex_lock(&slot->runner->lock);
    slot->is_storing = is_storing;
    pthread_mutex_unlock(&slot->runner->lock);
}

/* False if the job is no longer wanted here. */
static bool pause_before_retry(job_slot *slot) {
    job_runner *runner = slot->runner;
    const double until = clock_seconds() + RETRY_SECONDS;
    pthread_mutex_lock(&runner->lock);
    while (!slot->work.is_cancelled && clock_seconds() < until)
        runner_wait(runner, until);
    pthread_mutex_unlock(&runner->lock);
    return !slot->work.is_cancelled;
}

/* An outage is outlasted, and so is a full disk by a job that was costly. A quick job must not keep the
 * others waiting for long, and neither must an owner who is past max_stored_bytes. */
static bool is_worth_waiting(const job_slot *slot, mrf_status obstacle, double waited_seconds) {
    return obstacle == MRF_UNAVAILABLE || (obstacle == MRF_NO_SPACE && slot->lane != LANE_QUICK) ||
           (obstacle != MRF_TOO_LARGE && waited_seconds < PATIENCE_SECONDS);
}

static bool try_to_store(job_slot *slot, const job_outcome *outcome, mrf_error *error) {
    set_storing(slot, true);
    if (store_finish(slot->runner->store, &slot->lease, outcome, error))
        return true;
    set_storing(slot, false);
    return false;
}

static bool deliver(job_slot *slot, job_outcome outcome, mrf_error *error) {
    const double began = clock_seconds();
    mrf_error unstorable;
    for (bool is_first = true; !try_to_store(slot, &outcome, error); is_first = false) {
        if (error->status == MRF_CANCELLED)
            return false;
        if (!outcome.failure && !is_worth_waiting(slot, error->status, clock_seconds() - began)) {
            mrf_error_set(&unstorable, error->status == MRF_TOO_LARGE ? MRF_NO_SPACE : error->status,
                          "the result could not be kept: %.450s", error->detail);
            outcome = (job_outcome){.failure = &unstorable};
            continue;
        }
        if (is_first)
            log_event("result_waiting", json_pack("{ss so}", "id", slot->lease.id.text, "detail",
                                                  json_lossy_string(error->detail)));
        if (!pause_before_retry(slot))
            return false;
    }
    log_event("job", json_pack("{ss ss ss so*}", "id", slot->lease.id.text, "key", slot->lease.owner, "state",
                               outcome.failure ? "failed" : "succeeded", "detail",
                               outcome.failure ? json_lossy_string(outcome.failure->detail) : NULL));
    return true;
}

/* A job that was stopped here, or could not reach the store, goes back to the queue. If its owner cancelled
 * it, or another daemon has it, that changes nothing. */
static void conclude(job_slot *slot, const running_job *job, const mrf_error *failure) {
    mrf_error error;
    const bool was_interrupted = failure && (slot->work.is_cancelled || failure->status == MRF_UNAVAILABLE);
    const job_outcome outcome = {failure, job->metrics, job->results, failure ? 0 : job->result_count};
    if (was_interrupted)
        pause_before_retry(slot);
    if (was_interrupted || !deliver(slot, outcome, &error))
        store_release(slot->runner->store, &slot->lease, 0, &error);
}

static void vacate(job_slot *slot, running_job *job) {
    job_runner *runner = slot->runner;
    for (size_t i = 0; i < job->result_count; i++) {
        free((void *)job->results[i].bytes);
        json_decref((json_t *)job->results[i].info);
    }
    json_decref(job->metrics);
    pool_set_held_memory(job->service->pool, slot->lease.owner, &slot->held_bytes, 0);
    pthread_mutex_lock(&runner->lock);
    slot->is_busy = false;
    json_decref(slot->unreported_metrics);
    if (rules_of_lanes[slot->lane].owner_limit)
        wake_lane(runner, slot->lane);
    pthread_mutex_unlock(&runner->lock);
}

/* Takes the metrics from the heartbeat's reach, so that they can be stored without the lock. */
static void keep_last_metrics(job_slot *slot, running_job *job) {
    pthread_mutex_lock(&slot->runner->lock);
    if (!job->metrics)
        job->metrics = json_incref(slot->unreported_metrics);
    pthread_mutex_unlock(&slot->runner->lock);
}

/* Some needs show only once the job runs. Then the daemon that accepted it may still have the memory. */
static bool fits_elsewhere(const json_t *claimed, size_t refused_bytes) {
    const size_t accepting_limit = (size_t)row_integer(claimed, "memory_limit");
    return refused_bytes > 0 && (accepting_limit == 0 || refused_bytes <= accepting_limit);
}

static void run_job(job_slot *slot, const json_t *claimed) {
    job_runner *runner = slot->runner;
    mrf_error error;
    const job_kind *kind = find_kind(runner, row_text(claimed, "kind"), &error);
    json_t *inputs = kind ? store_job_inputs(runner->store, slot->lease.id.text, &error) : NULL;
    running_job job = {.service = runner->options.service,
                       .parameters = json_object_get(claimed, "parameters"),
                       .inputs = inputs,
                       .work = &slot->work,
                       .slot = slot};
    const bool ok = inputs && compute(slot, kind, &job, &error);
    keep_last_metrics(slot, &job);
    if (!ok && fits_elsewhere(claimed, slot->work.refused_bytes))
        store_release(runner->store, &slot->lease, slot->work.refused_bytes, &error);
    else
        conclude(slot, &job, ok ? NULL : &error);
    vacate(slot, &job);
    json_decref(inputs);
}

void *slot_main(void *argument) {
    job_slot *slot = argument;
    job_runner *runner = slot->runner;
    for (json_t *claimed; (claimed = claim_next(slot)); json_decref(claimed))
        run_job(slot, claimed);
    pthread_mutex_lock(&runner->lock);
    runner->live_slots--;
    pthread_cond_broadcast(&runner->changed);
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}
