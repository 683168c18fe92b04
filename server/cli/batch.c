#include "server/cli/batch.h"

#include "server/support/clock.h"

#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

/* A file is read before its memory is claimed, so few bytes may be under way. A larger file goes alone. */
#define MOST_OPEN_BYTES ((size_t)16 << 20)
#define SLOTS_A_WORKER 2
#define REDRAW_SECONDS 0.1

typedef struct batch_state batch_state;

typedef struct {
    work_item work;
    batch_state *state;
    const destination *file; /* NULL while the slot is free */
    atomic_bool has_ended;
    _Atomic double fraction;
} slot;

struct batch_state {
    const batch *batch;
    invocation *call;
    sem_t endings;
    slot *slots;
    size_t slot_count;
    size_t begun, ended, open_bytes;
    double drawn_at;
};

static void run_slot(work_item *work, const mrf_context *context) {
    const slot *own = work->data;
    const batch *files = own->state->batch;
    if (!work->is_cancelled)
        files->run(files->data, own->file, work, context);
}

static void note_progress(work_item *work, double fraction) {
    ((slot *)work->data)->fraction = fraction;
}

static void note_ending(work_item *work) {
    slot *own = work->data;
    sem_t *endings = &own->state->endings;
    own->has_ended = true;
    sem_post(endings);
}

static bool fill_slots(batch_state *state, mrf_error *error) {
    for (slot *own = state->slots; own < state->slots + state->slot_count; own++) {
        const destination *next = &state->batch->files[state->begun];
        if (state->begun == state->batch->count ||
            (state->begun > state->ended && state->open_bytes + next->input_bytes > MOST_OPEN_BYTES))
            break;
        if (own->file)
            continue;
        *own = (slot){{.is_patient = true,
                       .data = own,
                       .run = run_slot,
                       .finished = note_ending,
                       .progress = note_progress},
                      state,
                      .file = next};
        if (!pool_submit(state->call->pool, &own->work, error))
            return false;
        state->begun++;
        state->open_bytes += next->input_bytes;
    }
    return true;
}

/* Gives up after a moment, so that the caller can redraw and notice a signal. */
static void await_ending(batch_state *state) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    const long nanoseconds = until.tv_nsec + (long)(REDRAW_SECONDS * 1e9);
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    if (sem_timedwait(&state->endings, &until) != 0)
        return;
    slot *own = state->slots;
    while (!own->has_ended)
        own++;
    state->ended++;
    state->open_bytes -= own->file->input_bytes;
    *own = (slot){0};
}

static void draw_progress(batch_state *state) {
    if (clock_seconds() < state->drawn_at + REDRAW_SECONDS)
        return;
    state->drawn_at = clock_seconds();
    double done = (double)state->ended;
    for (size_t i = 0; i < state->slot_count; i++)
        done += state->slots[i].fraction;
    fprintf(stderr, "%3.0f%%\r", 100 * done / (double)state->batch->count);
}

bool batch_run(const batch *files, invocation *call, mrf_error *error) {
    batch_state state = {files, call, .slot_count = SLOTS_A_WORKER * (size_t)call->settings.workers,
                         .drawn_at = clock_seconds()};
    if (!(state.slots = calloc(state.slot_count, sizeof(slot))))
        return mrf_out_of_memory(error);
    sem_init(&state.endings, 0, 0);
    work_step_aside(&call->work);
    bool ok = true;
    while (state.ended < (ok ? files->count : state.begun)) {
        ok = ok && (!call->work.is_cancelled || mrf_fail(error, MRF_CANCELLED, "the work was cancelled")) &&
             fill_slots(&state, error);
        for (size_t i = 0; !ok && i < state.slot_count; i++)
            pool_cancel(call->pool, &state.slots[i].work);
        await_ending(&state);
        if (files->draws_progress)
            draw_progress(&state);
    }
    work_step_back(&call->work);
    sem_destroy(&state.endings);
    free(state.slots);
    return ok;
}
