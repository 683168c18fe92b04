/* Parallel loops whose tasks can fail, or give bytes. */
#ifndef SERVER_IMAGE_PIECES_H
#define SERVER_IMAGE_PIECES_H

#include "core/base/context.h"
#include "server/support/buffer.h"

typedef struct {
    size_t count, scratch_bytes;
    bool (*task)(void *argument, size_t index, void *scratch, mrf_error *error);
    void *argument;
} checked_loop;

/* Fails with the error of the lowest task that does, whatever the order in which they ran. */
bool parallel_checked(const mrf_context *context, checked_loop loop, mrf_error *error);

typedef struct {
    size_t count, scratch_bytes;
    /* Fills an empty buffer. */
    bool (*make)(void *argument, size_t index, void *scratch, byte_buffer *piece, mrf_error *error);
    void *argument;
} piece_loop;

/* Makes the pieces, a batch at a time so that few are held at once, and appends them in order. */
bool pieces_append(const mrf_context *context, piece_loop loop, byte_buffer *file, mrf_error *error);

#endif
