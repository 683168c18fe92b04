/* The runner's two periodic threads: heartbeat and maintenance. */
#include "server/jobs/slots.h"

#include "server/store/jobs.h"
#include "server/support/clock.h"
#include "server/support/json.h"
#include "server/support/log.h"

#include <math.h>

#define REPORT_SECONDS 0.1
#define ROUND_SECONDS 1 /* notices are hints, so the queue and the models are looked at this often too */
#define SWEEP_SECONDS 60

/* Negative if unknown. */
static double slot_eta(const job_slot *slot, double now) {
    const double gained = slot->progress - slot->first_progress, spent = now - slot->first_time;
    if (slot->first_time > 0 && gained > 0 && (gained > 0.02 || spent > 1))
        return spent / gained * (1 - slot->progress);
    return slot->expected_end > now ? slot->expected_end - now : -1;
}

static bool report_is_due(const job_slot *slot, double now) {
    const double silence = now - slot->reported_time;
    const bool has_news = slot->progress > slot->reported_progress || slot->unreported_metrics ||
                          (slot->reported_progress == 0 && slot->expected_end > now);
    return slot->is_busy && !slot->is_storing &&
           silence > (has_news ? REPORT_SECONDS : slot->runner->options.service->settings->lease_seconds / 4);
}

/* It lets go of the lock for a while, in which the slot may move on to another job. */
static void report(job_slot *slot, double now) {
    job_runner *runner = slot->runner;
    const job_lease lease = slot->lease;
    json_t *metrics = json_incref(slot->unreported_metrics);
    const job_report news = {slot->progress, slot_eta(slot, now), metrics};
    pthread_mutex_unlock(&runner->lock);
    mrf_error error;
    const bool is_renewed = store_renew(runner->store, &lease, &news, &error);
    pthread_mutex_lock(&runner->lock);
    if (slot->is_busy && slot->lease.token == lease.token &&
        strcmp(slot->lease.id.text, lease.id.text) == 0) {
        if (is_renewed) {
            slot->reported_time = now;
            slot->reported_progress = news.progress;
        } else if (error.status == MRF_CANCELLED) {
            pool_cancel(runner->options.service->pool, &slot->work);
        }
        if (is_renewed && slot->unreported_metrics == metrics) {
            json_decref(slot->unreported_metrics);
            slot->unreported_metrics = NULL;
        }
    }
    json_decref(metrics);
}

/* A training loses nothing by stopping, and another job gains nothing by running until it is cut off. */
static void stop_what_cannot_end(job_runner *runner, double now) {
    for (job_slot *slot = runner->slots; slot < runner->slots + runner->slot_count; slot++)
        if (slot->is_busy &&
            (slot->lane == LANE_TRAINING || now + fmax(slot_eta(slot, now), 0) >= runner->drain_end))
            pool_cancel(runner->options.service->pool, &slot->work);
}

/* Also the place where the log learns that the store has gone or come back. */
static void recover_jobs(job_runner *runner, bool *is_reachable) {
    char running[MAX_SLOTS * sizeof(store_id)] = "", *end = running;
    for (const job_slot *slot = runner->slots; slot < runner->slots + runner->slot_count; slot++)
        if (slot->is_busy)
            end = stpcpy(end, slot->lease.id.text);
    pthread_mutex_unlock(&runner->lock);
    mrf_error error;
    const bool ok = store_recover(runner->store, running, &error);
    if (ok != *is_reachable)
        log_event(ok ? "store_recovered" : "store_failing",
                  json_pack("{so*}", "detail", ok ? NULL : json_lossy_string(error.detail)));
    *is_reachable = ok;
    pthread_mutex_lock(&runner->lock);
    runner->lacks_store = !ok && error.status == MRF_UNAVAILABLE;
    for (job_lane lane = 0; ok && lane < LANE_COUNT; lane++)
        wake_lane(runner, lane);
}

void *heartbeat_main(void *argument) {
    job_runner *runner = argument;
    double next_round = 0;
    bool is_reachable = true;
    pthread_mutex_lock(&runner->lock);
    while (!runner->is_draining || runner->live_slots > 0) {
        if (runner->is_draining)
            stop_what_cannot_end(runner, clock_seconds());
        for (job_slot *slot = runner->slots; slot < runner->slots + runner->slot_count; slot++)
            if (report_is_due(slot, clock_seconds()))
                report(slot, clock_seconds());
        if (!runner->is_draining && clock_seconds() >= next_round) {
            recover_jobs(runner, &is_reachable);
            next_round = clock_seconds() + ROUND_SECONDS;
        }
        if (!runner->is_draining || runner->live_slots > 0)
            runner_wait(runner, clock_seconds() + REPORT_SECONDS);
    }
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

/* Whatever fails here is tried again next round. */
void *maintenance_main(void *argument) {
    job_runner *runner = argument;
    const double sweep_seconds = fmin(SWEEP_SECONDS, runner->options.service->settings->result_ttl_seconds);
    double next_sweep = 0;
    pthread_mutex_lock(&runner->lock);
    while (!runner->is_draining) {
        const bool sweeps = runner->wants_sweep || clock_seconds() >= next_sweep;
        int64_t queued = runner->queued, running = runner->running;
        runner->wants_refresh = runner->wants_sweep = false;
        pthread_mutex_unlock(&runner->lock);
        mrf_error error;
        catalog_refresh(&runner->catalog, &error);
        store_count_jobs(runner->store, &queued, &running, &error);
        if (sweeps && store_sweep(runner->store, &error))
            next_sweep = clock_seconds() + sweep_seconds;
        pthread_mutex_lock(&runner->lock);
        runner->queued = queued;
        runner->running = running;
        const double next_round = clock_seconds() + ROUND_SECONDS;
        while (!runner->is_draining && !runner->wants_refresh && clock_seconds() < next_round)
            runner_wait(runner, next_round);
    }
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}
