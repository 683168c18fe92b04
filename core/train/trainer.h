/* Stochastic gradient descent for any learner. Step n's examples depend only on the seed and n, and
 * gradients are summed in a fixed order, so a training gives the same bytes on any number of threads and
 * across any number of restarts. */
#ifndef MRF_TRAIN_TRAINER_H
#define MRF_TRAIN_TRAINER_H

#include "core/train/example.h"

typedef struct {
    mrf_learner *learner;
    const mrf_training_picture *pictures;
    size_t picture_count;
    mrf_example_recipe examples;
    int batch;
    float gradient_limit; /* on the norm of a batch's mean gradient */
    uint64_t seed;

    /* With the learner's parameters, all that a checkpoint must hold. */
    int step;
    float *optimiser_state;

    float *gradients;
    double *losses;
} mrf_trainer;

/* Allocates the state of a trainer whose other fields are set. */
bool mrf_trainer_start(mrf_trainer *trainer, mrf_error *error);

/* If the learner is to be narrowed, measures its gradients on some batches, narrows it, and starts anew. */
bool mrf_trainer_narrow(mrf_trainer *trainer, const mrf_context *context, mrf_error *error);

/* Releases that state. Accepts a zeroed trainer. */
void mrf_trainer_free(mrf_trainer *trainer);

/* Takes one step, and gives the batch's mean loss. A cancelled step changes nothing. Fails with
 * MRF_UNPROCESSABLE when the loss or its gradient is not finite. */
bool mrf_trainer_step(mrf_trainer *trainer, float rate, const mrf_context *context, double *loss,
                      mrf_error *error);

#endif
