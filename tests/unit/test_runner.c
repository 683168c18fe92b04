/* Daemons in child processes, with kinds of job that bring them down. */
#include "server/jobs/runner.h"
#include "tests/unit/harness.h"
#include "tests/unit/stores.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int started[2];    /* a pipe, written when the innocent job runs */
static sem_t has_witness; /* holds the crash back until then */

static void abort_task(void *argument, size_t index, void *scratch) {
    (void)argument;
    (void)scratch;
    if (index == 1 && sem_wait(&has_witness) == 0)
        abort();
    pause();
}

/* Its own thread stays in the first task, so that the crash comes on a helper. */
static bool run_guilty(running_job *job, mrf_error *error) {
    return mrf_parallel(job->context, (mrf_loop){.count = 2, .task = abort_task}, error);
}

static bool run_innocent(running_job *job, mrf_error *error) {
    CHECK(write(started[1], "", 1) == 1 && sem_post(&has_witness) == 0);
    while (mrf_keep_going(job->context, error))
        usleep(1000);
    return false;
}

static const job_kind guilty = {"guilty", run_guilty}, innocent = {"innocent", run_innocent};

/* Returns once the innocent job runs. */
static pid_t start_daemon(void) {
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child > 0) {
        CHECK(read(started[0], &(char){0}, 1) == 1);
        return child;
    }
    alarm(60);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    mrf_error error;
    settings chosen;
    CHECK_OK(settings_load(&chosen, NULL, (char *[]){NULL}, &error), error);
    chosen.workers = 3;
    chosen.data_dir = (char *)test_store_folder();
    CHECK_OK(settings_complete(&chosen, &error), error);
    const pool_options options = settings_pool_options(&chosen);
    service parts = {.settings = &chosen,
                     .pool = pool_create(&options, &error),
                     .models = model_registry_new(NULL, &error)};
    const job_kind *const kinds[] = {&guilty, &innocent, NULL};
    job_runner *runner = runner_open(&(runner_options){.service = &parts, .kinds = kinds}, &error);
    CHECK_OK(runner && runner_start(runner, &error), error);
    for (;;)
        pause();
}

static void await_death(pid_t daemon) {
    int status;
    CHECK(waitpid(daemon, &status, 0) == daemon && status != 0);
    CHECK(!WIFSIGNALED(status) || WTERMSIG(status) != SIGALRM);
}

/* SQLite's connections must not cross a fork, so each look opens the store anew. */
static store_id submit(const char *kind) {
    store *jobs = test_store_open(test_store_options());
    const store_id id = test_submit(jobs, (job_submission){.kind = kind}, NULL);
    store_close(jobs);
    return id;
}

static bool has_failed(store_id id, const char *reason) {
    store *jobs = test_store_open(test_store_options());
    json_t *job = store_job(jobs, "ann", id.text, &(mrf_error){0});
    CHECK(job);
    const char *detail = row_text(job, "detail");
    const bool matches = detail && strstr(detail, reason);
    json_decref(job);
    store_close(jobs);
    return matches;
}

TEST(runner_fails_only_the_job_that_crashes_the_daemon) {
    CHECK(pipe(started) == 0 && sem_init(&has_witness, 0, 0) == 0);
    const store_id bystander = submit("innocent");
    const int outside_signals[] = {SIGKILL, SIGABRT, SIGILL};
    for (int i = 0; i < 3 * JOB_MAX_CRASHES; i++) {
        const pid_t daemon = start_daemon();
        kill(daemon, outside_signals[i % 3]);
        await_death(daemon);
    }
    const store_id culprit = submit("guilty");
    for (int i = 0; i < JOB_MAX_CRASHES; i++) {
        CHECK(!has_failed(culprit, ""));
        await_death(start_daemon());
    }
    const pid_t daemon = start_daemon();
    kill(daemon, SIGKILL);
    await_death(daemon);
    CHECK(has_failed(culprit, "crashed the daemon 3 times, last with SIGABRT"));
    CHECK(!has_failed(bystander, ""));
}
