#include "server/image/pieces.h"

#include <pthread.h>
#include <stdatomic.h>

#define BATCH_PIECES 128

typedef struct {
    checked_loop loop;
    pthread_mutex_t lock;
    atomic_size_t first_failure;
    mrf_error error;
} checked_run;

static void run_checked(void *argument, size_t index, void *scratch) {
    checked_run *run = argument;
    mrf_error error;
    if (index > run->first_failure || run->loop.task(run->loop.argument, index, scratch, &error))
        return;
    pthread_mutex_lock(&run->lock);
    if (index < run->first_failure) {
        run->first_failure = index;
        run->error = error;
    }
    pthread_mutex_unlock(&run->lock);
}

bool parallel_checked(const mrf_context *context, checked_loop loop, mrf_error *error) {
    checked_run run = {loop, PTHREAD_MUTEX_INITIALIZER, .first_failure = SIZE_MAX};
    if (!mrf_parallel(context, (mrf_loop){loop.count, loop.scratch_bytes, run_checked, &run}, error))
        return false;
    if (run.first_failure == SIZE_MAX)
        return true;
    *error = run.error;
    return false;
}

typedef struct {
    piece_loop loop;
    size_t first;
    byte_buffer pieces[BATCH_PIECES];
} piece_batch;

static bool make_piece(void *argument, size_t index, void *scratch, mrf_error *error) {
    piece_batch *batch = argument;
    return batch->loop.make(batch->loop.argument, batch->first + index, scratch, &batch->pieces[index],
                            error);
}

bool pieces_append(const mrf_context *context, piece_loop loop, byte_buffer *file, mrf_error *error) {
    piece_batch batch = {.loop = loop};
    bool ok = true;
    for (; ok && batch.first < loop.count; batch.first += BATCH_PIECES) {
        const size_t count =
            loop.count - batch.first < BATCH_PIECES ? loop.count - batch.first : BATCH_PIECES;
        mrf_progress(context, (double)batch.first / (double)loop.count);
        ok = parallel_checked(context, (checked_loop){count, loop.scratch_bytes, make_piece, &batch}, error);
        size_t bytes = 0;
        for (size_t index = 0; index < count; index++)
            bytes += batch.pieces[index].size;
        ok = ok && buffer_reserve(file, bytes, error);
        for (size_t index = 0; index < count; index++) {
            ok = ok && buffer_append(file, batch.pieces[index].bytes, batch.pieces[index].size, error);
            buffer_free(&batch.pieces[index]);
        }
    }
    return ok;
}
