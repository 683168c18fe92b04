/* A training's state as bytes: a versioned header, the history, the parameters and the optimiser's state,
 * in the little-endian layout that x86-64 and Arm share. */
#ifndef SERVER_TRAINING_CHECKPOINT_H
#define SERVER_TRAINING_CHECKPOINT_H

#include "core/train/trainer.h"
#include "server/support/buffer.h"
#include "server/training/history.h"
#include "server/training/recipe.h"

/* Appends to `bytes`. */
bool checkpoint_write(const recipe *plan, const mrf_trainer *trainer, const training_history *history,
                      byte_buffer *bytes, mrf_error *error);

/* Refuses a damaged checkpoint, and one from other pictures or another recipe. The recipe may differ in
 * its names and texts and in when it ends. */
bool checkpoint_read(const void *bytes, size_t size, const recipe *plan, mrf_trainer *trainer,
                     training_history *history, mrf_error *error);

#endif
