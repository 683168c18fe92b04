/* `mrfd serve`: opens the daemon's parts, waits for a signal, and closes them in order. */
#include "core/cholesky/cholesky.h"
#include "server/cli/command.h"
#include "server/http/routes/table.h"
#include "server/http/server.h"
#include "server/jobs/kinds.h"
#include "server/jobs/runner.h"
#include "server/models/registry.h"
#include "server/support/clock.h"
#include "server/support/log.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

/* For closing, after the grace time. */
#define CLOSING_SECONDS 1.5

static void end_long_polls(void *http, const char *job) {
    http_notify(http, job);
}

static bool start_jobs(service *parts, mrf_error *error) {
    static const job_kind *const kinds[] = {&denoise_job,  &merge_job,      &inpaint_job,
                                            &training_job, &evaluation_job, NULL};
    parts->jobs = runner_open(&(runner_options){parts, kinds, end_long_polls, parts->http}, error);
    return parts->jobs && runner_start(parts->jobs, error);
}

static bool open_service(service *parts, mrf_error *error) {
    const settings *chosen = parts->settings;
    const pool_options options = settings_pool_options(chosen);
    if (!chosen->data_dir)
        return mrf_fail(error, MRF_INVALID, "there is no home folder to keep data in; set data_dir");
    /* The cache of analyses lies beside the budget, in the share of memory that it leaves. */
    return (parts->http = http_server_create(parts, &routes, error)) &&
           (parts->models = model_registry_new(chosen->models_dir, error)) &&
           (parts->structures =
                mrf_structure_cache_new(options.memory_budget / 8, options.memory_budget, error)) &&
           (parts->pool = pool_create(&options, error)) && start_jobs(parts, error) &&
           http_server_start(parts->http, error);
}

static void close_service(service *parts) {
    runner_stop(parts->jobs);
    http_server_stop(parts->http);
    runner_close(parts->jobs);
    pool_destroy(parts->pool);
    mrf_structure_cache_free(parts->structures);
    model_registry_free(parts->models);
    http_server_free(parts->http);
}

static bool signal_comes(const sigset_t *signals, long milliseconds) {
    return sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = milliseconds * 1000000}) > 0;
}

static void exit_now(int number) {
    (void)number;
    _exit(0);
}

/* Some waits can't be cut short, such as connecting to a silent database. The store survives any exit. */
static void exit_within(double seconds) {
    signal(SIGALRM, exit_now);
    const struct timeval time = {(time_t)seconds, (suseconds_t)(fmod(seconds, 1) * 1e6)};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = time}, NULL);
}

/* Work under way has the grace time to finish. A second signal cuts it short. */
static void drain(service *parts, const sigset_t *signals) {
    double deadline = clock_seconds() + parts->settings->grace_seconds;
    http_server_drain(parts->http);
    runner_drain(parts->jobs, parts->settings->grace_seconds);
    log_event("stopping", NULL);
    while (!(http_server_is_idle(parts->http) && runner_is_drained(parts->jobs)) &&
           clock_seconds() < deadline)
        if (signal_comes(signals, 10))
            deadline = 0;
    exit_within(fmax(deadline - clock_seconds(), 0) + CLOSING_SECONDS);
}

static bool serve(invocation *call, mrf_error *error) {
    /* Blocked before any thread starts, so that only the waits below receive them. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    service parts = {.settings = &call->settings};
    const bool is_open = open_service(&parts, error);
    if (is_open) {
        while (!signal_comes(&signals, 500))
            pool_tidy(parts.pool);
        drain(&parts, &signals);
    }
    close_service(&parts);
    return is_open;
}

const command serve_command = {
    .name = "serve",
    .usage = "[SETTING...]",
    .summary = "Serves the HTTP API and the web page until SIGTERM or Ctrl-C.",
    .run = serve,
};
