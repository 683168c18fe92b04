/* These wait for events and never for times, so a scheduler that starves anything hangs, and the alarm
 * ends the test. */
#include "core/base/numbers.h"
#include "server/work/pool.h"
#include "tests/unit/harness.h"

#include <float.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define MEGABYTE ((size_t)1 << 20)

static mrf_error failure;
static atomic_int finished, computing, most_computing;

static work_pool *open_pool(int workers, int max_queue) {
    alarm(120);
    finished = computing = most_computing = 0;
    work_pool *pool =
        pool_create(&(pool_options){workers, mrf_isa_best(), 160 * MEGABYTE, max_queue}, &failure);
    CHECK_OK(pool, failure);
    return pool;
}

static void await(atomic_int *counter, int value) {
    while (*counter < value)
        usleep(200);
}

static void count_finished(work_item *item) {
    (void)item;
    finished++;
}

typedef struct {
    work_item item;
    atomic_int tasks;
    int place; /* in the order of starting */
    mrf_error error;
} job;

static void submit(work_pool *pool, job *work, void (*run)(work_item *, const mrf_context *)) {
    work->item.run = run;
    work->item.finished = count_finished;
    work->item.data = work;
    CHECK_OK(pool_submit(pool, &work->item, &failure), failure);
}

static void raise_to(atomic_int *most, int value) {
    for (int seen = *most; value > seen && !atomic_compare_exchange_weak(most, &seen, value);)
        continue;
}

static void nap(void *work, size_t index, void *scratch) {
    raise_to(&most_computing, ++computing);
    memset(scratch, (int)index, 64);
    usleep(300);
    CHECK(((unsigned char *)scratch)[63] == (unsigned char)index);
    computing--;
    ((job *)work)->tasks++;
}

static void run_ten_loops(work_item *item, const mrf_context *context) {
    job *work = item->data;
    for (int loop = 1; loop <= 10; loop++) {
        CHECK_OK(mrf_parallel(context, (mrf_loop){7, 64 * (size_t)loop, nap, work}, &work->error),
                 work->error);
        CHECK(work->tasks == 7 * loop);
    }
}

static void run_until_cancelled(work_item *item, const mrf_context *context) {
    job *work = item->data;
    CHECK(!mrf_parallel(context, (mrf_loop){SIZE_MAX / 2, 64, nap, work}, &work->error));
    CHECK(work->error.status == MRF_CANCELLED);
}

TEST(pool_runs_every_task_once_on_no_more_than_its_workers) {
    for (int workers = 1; workers <= 5; workers += 2) {
        work_pool *pool = open_pool(workers, 64);
        job jobs[12] = {0};
        for (size_t i = 0; i < MRF_COUNT(jobs); i++) {
            jobs[i].item.owner = i % 2 ? "ada" : "bob";
            jobs[i].item.tier = (work_tier)(i % WORK_TIERS);
            submit(pool, &jobs[i], run_ten_loops);
        }
        await(&finished, MRF_COUNT(jobs));
        pool_destroy(pool);
        CHECK(most_computing == workers);
    }
}

static void meet_and_underflow(void *products, size_t index, void *scratch) {
    (void)scratch;
    computing++;
    await(&computing, 4);
    volatile float smallest = FLT_MIN;
    ((float *)products)[index] = smallest * 0.5F;
}

TEST(pool_gives_one_loop_every_worker_and_all_flush_denormals) {
    work_pool *pool = open_pool(4, 0);
    work_item item = {0};
    mrf_context context;
    uint32_t bits[4] = {1, 1, 1, 1};
    float products[4];
    CHECK_OK(pool_enter(pool, &item, &context, &failure), failure);
    CHECK_OK(mrf_parallel(&context, (mrf_loop){4, 0, meet_and_underflow, products}, &failure), failure);
    pool_leave(&item);
    pool_destroy(pool);
    memcpy(bits, products, sizeof bits);
    CHECK((bits[0] | bits[1] | bits[2] | bits[3]) == 0);
}

TEST(pool_lets_short_work_past_more_long_work_than_workers) {
    work_pool *pool = open_pool(1, 64);
    job endless[3] = {0}, brief = {0};
    for (size_t i = 0; i < MRF_COUNT(endless); i++) {
        endless[i].item.tier = WORK_BACKGROUND;
        submit(pool, &endless[i], run_until_cancelled);
    }
    for (size_t i = 0; i < MRF_COUNT(endless); i++)
        await(&endless[i].tasks, 1);
    submit(pool, &brief, run_ten_loops);
    await(&finished, 1);
    for (size_t i = 0; i < MRF_COUNT(endless); i++)
        pool_cancel(pool, &endless[i].item);
    await(&finished, 4);
    pool_destroy(pool);
    CHECK(brief.tasks == 70 && most_computing == 1);
}

static void hold_scratch_until_cancelled(void *argument, size_t index, void *scratch) {
    const mrf_context *context = argument;
    mrf_error error;
    *(size_t *)scratch = index + 1000;
    while (mrf_keep_going(context, &error)) {
        raise_to(&most_computing, ++computing);
        usleep(200);
        computing--;
    }
    CHECK(*(size_t *)scratch == index + 1000);
}

static void run_two_endless_tasks(work_item *item, const mrf_context *context) {
    mrf_parallel(context, (mrf_loop){2, 64, hold_scratch_until_cancelled, (void *)context},
                 &((job *)item->data)->error);
}

TEST(pool_pauses_long_tasks_where_they_ask_whether_to_go_on) {
    work_pool *pool = open_pool(2, 64);
    job endless = {.item.tier = WORK_BACKGROUND}, brief[3] = {0};
    submit(pool, &endless, run_two_endless_tasks);
    await(&most_computing, 2);
    for (size_t i = 0; i < MRF_COUNT(brief); i++)
        submit(pool, &brief[i], run_ten_loops);
    await(&finished, 3);
    pool_cancel(pool, &endless.item);
    await(&finished, 4);
    pool_destroy(pool);
    CHECK(most_computing == 2);
}

TEST(pool_demotes_work_that_turns_out_long_and_stops_it_at_its_limit) {
    work_pool *pool = open_pool(1, 64);
    job endless = {0}, limited = {.item.max_seconds = 0.01};
    submit(pool, &endless, run_until_cancelled);
    submit(pool, &limited, run_until_cancelled);
    await(&finished, 1);
    pool_cancel(pool, &endless.item);
    await(&finished, 2);
    pool_destroy(pool);
    CHECK(limited.item.ran_too_long && !endless.item.ran_too_long);
}

static void take_a_place(work_item *item, const mrf_context *context) {
    (void)context;
    ((job *)item->data)->place = finished;
    usleep(500);
}

TEST(pool_keeps_one_owner_from_filling_the_queue_of_another) {
    work_pool *pool = open_pool(1, 20);
    work_item gate = {.owner = "greedy"};
    mrf_context context;
    CHECK_OK(pool_enter(pool, &gate, &context, &failure), failure);
    job greedy[20] = {0}, modest = {.item.owner = "modest"};
    for (size_t i = 0; i < MRF_COUNT(greedy); i++) {
        greedy[i].item.owner = "greedy";
        submit(pool, &greedy[i], take_a_place);
    }
    CHECK(!pool_submit(pool, &(work_item){.owner = "greedy"}, &failure) && failure.status == MRF_BUSY);
    submit(pool, &modest, take_a_place);
    CHECK(pool_inspect(pool).queued == 21);
    pool_leave(&gate);
    await(&finished, 21);
    pool_destroy(pool);
    CHECK(modest.place == 0);
    for (int i = 0; i < 20; i++)
        CHECK(greedy[i].place == i + 1);
}

static void claim_sixty_megabytes(work_item *item, const mrf_context *context) {
    job *work = item->data;
    if (work_claim_memory(item, 60 * MEGABYTE, &work->error) && mrf_keep_going(context, &work->error))
        nap(work, 0, (char[64]){0});
}

TEST(pool_admits_work_by_its_memory) {
    work_pool *pool = open_pool(4, 64);
    job jobs[16] = {0};
    for (size_t i = 0; i < MRF_COUNT(jobs); i++)
        submit(pool, &jobs[i], claim_sixty_megabytes);
    await(&finished, MRF_COUNT(jobs));
    pool_destroy(pool);
    CHECK(most_computing <= 2);
    for (size_t i = 0; i < MRF_COUNT(jobs); i++)
        CHECK(jobs[i].tasks == 1);
}

TEST(pool_refuses_what_cannot_fit_and_cancels_work_that_waits_for_memory) {
    work_pool *pool = open_pool(2, 64);
    work_item holder = {0};
    mrf_context context;
    CHECK_OK(pool_enter(pool, &holder, &context, &failure), failure);
    CHECK(!work_claim_memory(&holder, 160 * MEGABYTE, &failure) && failure.status == MRF_TOO_LARGE);
    CHECK_OK(work_claim_memory(&holder, 120 * MEGABYTE, &failure), failure);
    job waiter = {0};
    submit(pool, &waiter, claim_sixty_megabytes);
    pool_cancel(pool, &waiter.item);
    await(&finished, 1);
    pool_leave(&holder);
    CHECK(waiter.error.status == MRF_CANCELLED && pool_inspect(pool).memory_in_use == 0);
    pool_destroy(pool);
}

TEST(pool_leaves_room_for_the_uploads_of_another_owner) {
    work_pool *pool = open_pool(1, 0);
    size_t first = 0, second = 0, other = 0;
    CHECK_OK(pool_hold_memory(pool, "greedy", &first, 80 * MEGABYTE, &failure), failure);
    CHECK(!pool_hold_memory(pool, "greedy", &first, 1, &failure) && failure.status == MRF_TOO_LARGE);
    CHECK(!pool_hold_memory(pool, "greedy", &second, 1, &failure) && failure.status == MRF_BUSY);
    CHECK_OK(pool_hold_memory(pool, "modest", &other, 40 * MEGABYTE, &failure), failure);
    pool_set_held_memory(pool, "greedy", &first, 0);
    CHECK(first == 0 && pool_inspect(pool).memory_in_use == 40 * MEGABYTE);
    pool_destroy(pool);
}
