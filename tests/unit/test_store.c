/* Tests named store_* run on both databases. */
#include "core/base/numbers.h"
#include "server/store/datasets.h"
#include "server/store/internal.h"
#include "server/store/leases.h"
#include "server/store/models.h"
#include "tests/unit/harness.h"
#include "tests/unit/stores.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define PLAIN ((job_submission){0})
#define OK(call) CHECK_OK(call, error)
#define FAILS(call, expected) CHECK(!(call) && error.status == (expected))

static _Thread_local mrf_error error;

static bool try_claim(store *jobs, int owner_limit, job_lease *lease) {
    json_t *job;
    OK(store_claim(jobs, 0, owner_limit, lease, &job, &error));
    const bool is_claimed = job;
    json_decref(job);
    return is_claimed;
}

static job_lease claim(store *jobs, store_id expected) {
    job_lease lease;
    CHECK(try_claim(jobs, 0, &lease) && strcmp(lease.id.text, expected.text) == 0);
    return lease;
}

static bool finish(store *jobs, job_lease lease, const char *result) {
    const store_file file = {"", result, strlen(result), NULL};
    return store_finish(jobs, &lease, &(job_outcome){.results = &file, .result_count = 1}, &error);
}

static int64_t count_bytes(store *jobs) {
    OK(store_sweep(jobs, &error));
    return store_bytes(jobs);
}

static void add_to_dataset(store *jobs, const char *owner, const char *name, const char *text) {
    store_upload upload = {0};
    OK(store_stage(jobs, &upload, owner, &(store_file){name, text, strlen(text), NULL}, &error));
    OK(store_commit_upload(jobs, &upload, owner, "cells", &error));
}

TEST(store_keeps_a_job_from_submission_to_deletion) {
    store *first = test_store_open(test_store_options());
    const store_id id = test_submit(first, PLAIN, "noisy");
    store_close(first);

    store *jobs = test_store_open(test_store_options());
    CHECK(test_job_is(jobs, id, "queued"));
    const job_lease lease = claim(jobs, id);
    CHECK(test_job_is(jobs, id, "running"));
    CHECK(test_holds(jobs, store_job_inputs(jobs, id.text, &error), "image", "noisy"));
    OK(finish(jobs, lease, "cleaned"));
    CHECK(test_job_is(jobs, id, "succeeded"));
    CHECK(test_holds(jobs, store_job_results(jobs, id.text, &error), "", "cleaned"));
    CHECK(count_bytes(jobs) == (int64_t)strlen("cleaned"));

    FAILS(store_job(jobs, "bob", id.text, &error), MRF_NOT_FOUND);
    FAILS(store_delete_job(jobs, "bob", id.text, &error), MRF_NOT_FOUND);
    FAILS(store_job(jobs, "ann", "\xff'--", &error), MRF_NOT_FOUND);
    OK(store_delete_job(jobs, "ann", id.text, &error));
    FAILS(store_job(jobs, "ann", id.text, &error), MRF_NOT_FOUND);
    CHECK(count_bytes(jobs) == 0);
    store_close(jobs);
}

static void check_round_trip(store *jobs, size_t size) {
    uint32_t *words = malloc(size + 4);
    CHECK(words);
    for (size_t i = 0; i <= size / 4; i++)
        words[i] = (uint32_t)i * 2654435761U;
    const store_file file = {"image", words, size, NULL};
    const store_id id = test_submit(jobs, (job_submission){.inputs = &file, .input_count = 1}, NULL);
    json_t *inputs = store_job_inputs(jobs, id.text, &error);
    byte_buffer back = {0};
    OK(inputs && store_read(jobs, json_array_get(inputs, 0), &back, &error));
    CHECK(back.size == size && memcmp(back.bytes, words, size) == 0);
    OK(store_delete_job(jobs, "ann", id.text, &error));
    buffer_free(&back);
    json_decref(inputs);
    free(words);
}

TEST(store_returns_files_of_any_size_exactly) {
    const size_t sizes[] = {0, 1, 1 << 20, (2 << 20) + 1};
    store *jobs = test_store_open(test_store_options());
    for (size_t i = 0; i < MRF_COUNT(sizes); i++)
        check_round_trip(jobs, sizes[i]);
    store_close(jobs);
}

TEST(slow_store_returns_a_file_past_the_databases_own_limit) {
    store *jobs = test_store_open(test_store_options());
    check_round_trip(jobs, ((size_t)1 << 30) + 1);
    store_close(jobs);
}

TEST(store_fences_off_a_holder_whose_lease_is_over) {
    store *paused = test_store_open(test_store_options()), *other = test_store_open(test_store_options());
    const store_id id = test_submit(other, PLAIN, "noisy");
    const job_lease stale = claim(paused, id);
    OK(store_recover(other, "", &error));
    CHECK(test_job_is(other, id, "running"));

    paused->lease_micros = -1;
    OK(store_renew(paused, &stale, &(job_report){.progress = 0.5}, &error));
    OK(store_recover(paused, id.text, &error));
    CHECK(test_job_is(other, id, "running"));
    OK(store_recover(other, "", &error));
    const job_lease fresh = claim(other, id);
    CHECK(fresh.token > stale.token);

    FAILS(store_renew(paused, &stale, &(job_report){.progress = 0.9}, &error), MRF_CANCELLED);
    FAILS(store_checkpoint(paused, &stale, "old", 3, &error), MRF_CANCELLED);
    FAILS(finish(paused, stale, "late"), MRF_CANCELLED);
    OK(store_release(paused, &stale, 0, &error));
    OK(store_renew(other, &fresh, &(job_report){.progress = 0.1}, &error));
    json_t *job = store_job(other, "ann", id.text, &error);
    CHECK(json_number_value(json_object_get(job, "progress")) == 0.5);
    json_decref(job);

    OK(finish(other, fresh, "right"));
    FAILS(finish(other, fresh, "twice"), MRF_CANCELLED);
    CHECK(test_holds(other, store_job_results(other, id.text, &error), "", "right"));
    store_close(paused);
    store_close(other);
}

TEST(sqlite_requeues_the_jobs_of_a_daemon_that_has_gone_at_once) {
    store *next = test_store_open(test_store_options());
    const store_id id = test_submit(next, PLAIN, "noisy");
    for (int restart = 0; restart < 2 * JOB_MAX_CRASHES; restart++) {
        store *gone = test_store_open(test_store_options());
        claim(gone, id);
        store_close(gone);
        OK(store_recover(next, "", &error));
        CHECK(test_job_is(next, id, "queued"));
    }
    store_close(next);
}

static void lose_attempts(store *next, int count, double progress) {
    for (int attempt = 0; attempt < count; attempt++) {
        store *gone = test_store_open(test_store_options());
        gone->memory_limit = 100;
        gone->lease_micros = -1;
        for (job_lease lease; try_claim(gone, 0, &lease);)
            OK(store_renew(gone, &lease, &(job_report){.progress = progress}, &error));
        store_close(gone);
        OK(store_recover(next, "", &error));
    }
}

TEST(store_fails_the_largest_of_the_jobs_that_never_get_further) {
    store *jobs = test_store_open(test_store_options());
    const store_id large = test_submit(jobs, (job_submission){.memory_bytes = 100}, "a");
    const store_id small = test_submit(jobs, (job_submission){.memory_bytes = 1}, "b");
    lose_attempts(jobs, 2, 0.1);
    lose_attempts(jobs, JOB_MAX_LOST_ATTEMPTS - 1, 0.2);
    CHECK(test_job_is(jobs, large, "queued"));
    lose_attempts(jobs, 1, 0.2);
    CHECK(test_job_is(jobs, large, "failed") && test_job_is(jobs, small, "queued"));
    store_close(jobs);
}

TEST(store_cancels_one_job_alone) {
    store *jobs = test_store_open(test_store_options());
    const store_id running = test_submit(jobs, PLAIN, "a"), queued = test_submit(jobs, PLAIN, "b");
    const store_id spared = test_submit(jobs, PLAIN, "c");
    const job_lease lease = claim(jobs, running);
    FAILS(store_cancel(jobs, "bob", running.text, &error), MRF_NOT_FOUND);
    OK(store_cancel(jobs, "ann", running.text, &error) && store_cancel(jobs, "ann", queued.text, &error));
    FAILS(finish(jobs, lease, "late"), MRF_CANCELLED);
    OK(finish(jobs, claim(jobs, spared), "done") && store_cancel(jobs, "ann", spared.text, &error));
    CHECK(test_job_is(jobs, running, "cancelled") && test_job_is(jobs, spared, "succeeded"));
    CHECK(count_bytes(jobs) == (int64_t)strlen("done"));
    store_close(jobs);
}

TEST(store_lets_owners_take_turns) {
    store *jobs = test_store_open(test_store_options());
    store_id anns[4], bobs[2];
    for (size_t i = 0; i < MRF_COUNT(anns); i++)
        anns[i] = test_submit(jobs, PLAIN, "a");
    for (size_t i = 0; i < MRF_COUNT(bobs); i++)
        bobs[i] = test_submit(jobs, (job_submission){.owner = "bob"}, "b");
    const store_id order[] = {anns[0], anns[1], bobs[0], anns[2]};
    for (size_t i = 0; i < MRF_COUNT(order); i++)
        claim(jobs, order[i]);
    job_lease lease;
    CHECK(try_claim(jobs, 3, &lease) && strcmp(lease.id.text, bobs[1].text) == 0);
    CHECK(!try_claim(jobs, 3, &lease));
    OK(store_release(jobs, &lease, 0, &error));
    claim(jobs, anns[3]);
    claim(jobs, bobs[1]);
    store_close(jobs);
}

TEST(store_knows_a_repeated_request_until_its_job_expires) {
    store *jobs = test_store_open(test_store_options());
    const job_submission keyed = {.idempotency_key = "\xff any bytes"};
    store_id first = test_submit(jobs, keyed, "same"), other;
    CHECK(strcmp(test_submit(jobs, keyed, "same").text, first.text) == 0);
    FAILS(test_try_submit(jobs, keyed, "other", &other, &error), MRF_UNPROCESSABLE);
    other =
        test_submit(jobs, (job_submission){.owner = "bob", .idempotency_key = keyed.idempotency_key}, "same");
    CHECK(strcmp(other.text, first.text) != 0);

    jobs->keep_micros = 0;
    OK(finish(jobs, claim(jobs, first), "result"));
    FAILS(store_job(jobs, "ann", first.text, &error), MRF_NOT_FOUND);
    CHECK(strcmp(test_submit(jobs, keyed, "other").text, first.text) != 0);
    CHECK(count_bytes(jobs) == (int64_t)(strlen("same") + strlen("other")));
    store_close(jobs);
}

TEST(store_applies_its_limits) {
    store_options options = test_store_options();
    options.max_bytes = 10;
    options.max_queued = 2;
    store *jobs = test_store_open(options);
    store_id refused;
    const store_id first = test_submit(jobs, PLAIN, "12345678");
    FAILS(test_try_submit(jobs, PLAIN, "123", &refused, &error), MRF_NO_SPACE);
    test_submit(jobs, PLAIN, "1");
    FAILS(test_try_submit(jobs, PLAIN, "1", &refused, &error), MRF_BUSY);
    test_submit(jobs, (job_submission){.owner = "bob"}, "1");
    OK(store_delete_job(jobs, "ann", first.text, &error));
    test_submit(jobs, PLAIN, "12345678");
    store_close(jobs);
}

TEST(sqlite_refuses_what_the_disk_cannot_take_and_recovers) {
    static char large[3 << 20];
    memset(large, 'x', sizeof large - 1);
    store *jobs = test_store_open(test_store_options());
    store_id before = test_submit(jobs, PLAIN, "before"), refused;
    struct rlimit usual;
    signal(SIGXFSZ, SIG_IGN);
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max}) == 0);
    FAILS(test_try_submit(jobs, PLAIN, large, &refused, &error), MRF_NO_SPACE);
    const job_lease lease = claim(jobs, before);
    FAILS(finish(jobs, lease, large), MRF_NO_SPACE);
    CHECK(test_job_is(jobs, before, "running"));
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    OK(finish(jobs, lease, large));
    CHECK(test_holds(jobs, store_job_results(jobs, before.text, &error), "", large));
    CHECK(count_bytes(jobs) == (int64_t)strlen(large));
    store_close(jobs);
}

TEST(store_gives_a_job_the_model_and_dataset_that_it_was_sent_with) {
    store *jobs = test_store_open(test_store_options());
    store_id id;
    FAILS(test_try_submit(jobs, (job_submission){.dataset = "cells"}, NULL, &id, &error), MRF_NOT_FOUND);
    OK(store_put_model(jobs, "ann", "mine", "old", false, &error));
    add_to_dataset(jobs, "ann", "a.png", "first");
    id = test_submit(jobs, (job_submission){.model = "mine", .dataset = "cells"}, NULL);
    FAILS(store_put_model(jobs, "ann", "mine", "new", false, &error), MRF_CONFLICT);
    OK(store_put_model(jobs, "ann", "mine", "new", true, &error));
    CHECK(test_holds(jobs, store_models(jobs, &error), "mine", "new"));
    OK(store_delete_model(jobs, "ann", "mine", &error) && store_delete_dataset(jobs, "ann", "cells", &error));
    CHECK(count_bytes(jobs) == (int64_t)(strlen("old") + strlen("first")));
    CHECK(test_holds(jobs, store_job_inputs(jobs, id.text, &error), JOB_MODEL_INPUT, "old"));
    CHECK(test_holds(jobs, store_job_inputs(jobs, id.text, &error), JOB_DATASET_PREFIX "a.png", "first"));
    OK(store_cancel(jobs, "ann", id.text, &error));
    CHECK(count_bytes(jobs) == 0);
    store_close(jobs);
}

TEST(store_reserves_a_trainings_name_and_publishes_its_result) {
    store *jobs = test_store_open(test_store_options());
    const job_submission training = {.new_model = "mine"};
    store_id id = test_submit(jobs, training, NULL), refused;
    FAILS(test_try_submit(jobs, training, NULL, &refused, &error), MRF_CONFLICT);
    FAILS(store_put_model(jobs, "ann", "mine", "upload", false, &error), MRF_CONFLICT);
    const job_lease lease = claim(jobs, id);
    OK(store_checkpoint(jobs, &lease, "one", 3, &error) && store_checkpoint(jobs, &lease, "two", 3, &error));
    CHECK(test_holds(jobs, store_job_inputs(jobs, id.text, &error), JOB_CHECKPOINT_INPUT, "two"));
    OK(finish(jobs, lease, "trained") && store_delete_job(jobs, "ann", id.text, &error));
    CHECK(test_holds(jobs, store_models(jobs, &error), "mine", "trained"));
    CHECK(count_bytes(jobs) == (int64_t)strlen("trained"));
    store_close(jobs);
}

TEST(store_keeps_owners_datasets_apart) {
    store *jobs = test_store_open(test_store_options());
    add_to_dataset(jobs, "lab", "a.png", "lab's");
    add_to_dataset(jobs, "lab/ann", "a.png", "ann's");
    json_t *datasets = store_datasets(jobs, "lab", &error);
    json_t *expected = json_pack("[{ss si si}]", "name", "cells", "files", 1, "bytes", 5);
    CHECK(json_equal(datasets, expected));
    FAILS(store_dataset(jobs, "bob", "cells", &error), MRF_NOT_FOUND);

    store_upload clash = {0};
    OK(store_stage(jobs, &clash, "lab", &(store_file){"a.png", "other", 5, NULL}, &error));
    FAILS(store_commit_upload(jobs, &clash, "lab", "cells", &error), MRF_CONFLICT);
    OK(store_discard_upload(jobs, &clash, &error));
    CHECK(test_holds(jobs, store_dataset(jobs, "lab", "cells", &error), "a.png", "lab's"));
    CHECK(count_bytes(jobs) == 10);
    json_decref(datasets);
    json_decref(expected);
    store_close(jobs);
}

TEST(store_refuses_a_newer_schema) {
    const store_options options = test_store_options();
    store *jobs = test_store_open(options);
    json_decref(
        database_rows(jobs->db, DB_WRITE, SQL("UPDATE mrfd_schema SET version = version + 1"), &error));
    FAILS(store_open(&options, &error), MRF_CONFLICT);
    CHECK(strstr(error.detail, "newer"));
    json_decref(
        database_rows(jobs->db, DB_WRITE, SQL("UPDATE mrfd_schema SET version = version - 1"), &error));
    store_close(jobs);
}

enum { RACERS = 4, RACED_JOBS = 20 };
static atomic_int finished_count;

static void *race(void *unused) {
    store *jobs = test_store_open(test_store_options());
    for (int i = 0; i < RACED_JOBS; i++)
        test_submit(jobs, (job_submission){.idempotency_key = (char[]){(char)('a' + i), 0}}, "noisy");
    for (job_lease lease; try_claim(jobs, 0, &lease); finished_count++)
        OK(finish(jobs, lease, "x"));
    store_close(jobs);
    return unused;
}

TEST(store_makes_and_finishes_each_job_once_among_racing_daemons) {
    pthread_t racers[RACERS];
    test_store_folder();
    for (int i = 0; i < RACERS; i++)
        CHECK(pthread_create(&racers[i], NULL, race, NULL) == 0);
    for (int i = 0; i < RACERS; i++)
        pthread_join(racers[i], NULL);
    store *jobs = test_store_open(test_store_options());
    CHECK(finished_count == RACED_JOBS && count_bytes(jobs) == RACED_JOBS);
    store_close(jobs);
}
