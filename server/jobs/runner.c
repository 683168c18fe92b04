#include "server/jobs/slots.h"

#include "core/base/numbers.h"
#include "server/jobs/crashes.h"
#include "server/support/clock.h"
#include "server/support/files.h"

#include <signal.h>
#include <stdlib.h>

/* For checkpoints and requeueing, once jobs have been stopped. */
#define LAST_WRITES_SECONDS 1

static void stop_ended_job(job_runner *runner, const char *id) {
    for (job_slot *slot = runner->slots; slot < runner->slots + runner->slot_count; slot++)
        if (slot->is_busy && !slot->is_storing && strcmp(slot->lease.id.text, id) == 0)
            pool_cancel(runner->options.service->pool, &slot->work);
}

static void hear(void *owner, const char *notice) {
    job_runner *runner = owner;
    const bool has_ended = notice && notice[0] == STORE_JOB_ENDED;
    pthread_mutex_lock(&runner->lock);
    for (job_lane lane = 0; lane < LANE_COUNT; lane++)
        if (!notice || (notice[0] == STORE_JOB_QUEUED && notice[1] == (char)('0' + lane)))
            wake_lane(runner, lane);
    if (has_ended)
        stop_ended_job(runner, notice + 1);
    if (runner->is_started && (!notice || notice[0] == STORE_MODELS_CHANGED)) {
        catalog_hear_change(&runner->catalog);
        runner->wants_refresh = true;
        pthread_cond_broadcast(&runner->changed);
    }
    if ((has_ended || !notice) && runner->is_started && runner->options.on_ended)
        runner->options.on_ended(runner->options.owner, has_ended ? notice + 1 : NULL);
    pthread_mutex_unlock(&runner->lock);
}

/* Two slots more than workers keep the pool busy while others wait for the store. */
static void lay_out(job_runner *runner) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&runner->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&runner->lock, NULL);
    for (job_lane lane = 0; lane < LANE_COUNT; lane++) {
        pthread_cond_init(&runner->lanes[lane].wake, NULL);
        const int count =
            mrf_min(runner->options.service->settings->workers + 2, rules_of_lanes[lane].most_slots);
        for (int i = 0; i < count; i++)
            runner->slots[runner->slot_count++] = (job_slot){.runner = runner, .lane = lane};
    }
}

static bool open_store(job_runner *runner, mrf_error *error) {
    const settings *chosen = runner->options.service->settings;
    if (!folder_create(chosen->data_dir, 0700, error))
        return false;
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then one more kind of full disk */
    runner->store =
        store_open(&(store_options){.url = chosen->database,
                                    .folder = chosen->data_dir,
                                    .lease_seconds = chosen->lease_seconds,
                                    .keep_seconds = chosen->result_ttl_seconds,
                                    .max_bytes = chosen->max_stored_bytes,
                                    .is_shared = chosen->api_keys || chosen->api_keys_file,
                                    .max_queued = chosen->max_queued_jobs,
                                    .memory_limit = (int64_t)pool_memory_limit(runner->options.service->pool),
                                    .listener = hear,
                                    .owner = runner},
                   error);
    return runner->store && crashes_watch(runner->store, chosen->data_dir, error) &&
           catalog_open(&runner->catalog, runner->store, runner->options.service->models, error);
}

job_runner *runner_open(const runner_options *options, mrf_error *error) {
    job_runner *runner = calloc(1, sizeof *runner);
    if (!runner) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    runner->options = *options;
    lay_out(runner);
    if (open_store(runner, error))
        return runner;
    runner_close(runner);
    return NULL;
}

static bool start_thread(job_runner *runner, void *(*body)(void *), void *argument, const char *name) {
    if (pthread_create(&runner->threads[runner->thread_count], NULL, body, argument) != 0)
        return false;
    pthread_setname_np(runner->threads[runner->thread_count++], name);
    return true;
}

bool runner_start(job_runner *runner, mrf_error *error) {
    pthread_mutex_lock(&runner->lock);
    runner->is_started = true;
    bool ok = start_thread(runner, heartbeat_main, runner, "mrfd-heartbeat") &&
              start_thread(runner, maintenance_main, runner, "mrfd-maintain");
    for (int i = 0; ok && i < runner->slot_count; i++) {
        ok = start_thread(runner, slot_main, &runner->slots[i], "mrfd-job");
        runner->live_slots += ok;
    }
    pthread_mutex_unlock(&runner->lock);
    return ok || mrf_fail(error, MRF_NO_MEMORY, "cannot start the threads for jobs");
}

void runner_drain(job_runner *runner, double seconds) {
    pthread_mutex_lock(&runner->lock);
    runner->drain_end = clock_seconds() + seconds;
    runner->is_draining = true;
    for (job_lane lane = 0; lane < LANE_COUNT; lane++)
        pthread_cond_broadcast(&runner->lanes[lane].wake);
    pthread_cond_broadcast(&runner->changed);
    pthread_mutex_unlock(&runner->lock);
}

bool runner_is_drained(job_runner *runner) {
    pthread_mutex_lock(&runner->lock);
    const bool is_drained = runner->live_slots == 0;
    pthread_mutex_unlock(&runner->lock);
    return is_drained;
}

void runner_stop(job_runner *runner) {
    if (!runner)
        return;
    runner_drain(runner, 0);
    pthread_mutex_lock(&runner->lock);
    const double end = runner->drain_end + LAST_WRITES_SECONDS;
    while (runner->live_slots > 0 && clock_seconds() < end)
        runner_wait(runner, end);
    runner->is_started = false;
    pthread_mutex_unlock(&runner->lock);
    if (runner->store)
        store_abandon(runner->store);
    while (runner->thread_count > 0)
        pthread_join(runner->threads[--runner->thread_count], NULL);
}

void runner_close(job_runner *runner) {
    if (!runner)
        return;
    runner_stop(runner);
    store_close(runner->store);
    catalog_close(&runner->catalog);
    free(runner);
}

store *runner_store(const job_runner *runner) {
    return runner->store;
}

model_catalog *runner_catalog(job_runner *runner) {
    return &runner->catalog;
}

void runner_tidy_soon(job_runner *runner) {
    pthread_mutex_lock(&runner->lock);
    runner->wants_sweep = true;
    pthread_mutex_unlock(&runner->lock);
}

runner_status runner_inspect(job_runner *runner) {
    pthread_mutex_lock(&runner->lock);
    const runner_status status = {runner->queued, runner->running, store_bytes(runner->store),
                                  !runner->lacks_store};
    pthread_mutex_unlock(&runner->lock);
    return status;
}
