#include "core/train/trainer.h"

#include "core/base/memory.h"
#include "core/train/optimiser.h"

#include <cblas.h>
#include <math.h>

enum { MEASURED_STEPS = 40 };

bool mrf_trainer_start(mrf_trainer *trainer, mrf_error *error) {
    const mrf_learner *learner = trainer->learner;
    trainer->optimiser_state = mrf_allocate_zeroed(mrf_optimiser_floats(learner), sizeof(float));
    trainer->gradients = mrf_allocate(learner->parameter_count * trainer->batch, sizeof(float));
    trainer->losses = mrf_allocate((size_t)trainer->batch, sizeof(double));
    return (trainer->optimiser_state && trainer->gradients && trainer->losses) || mrf_out_of_memory(error);
}

void mrf_trainer_free(mrf_trainer *trainer) {
    mrf_free(trainer->optimiser_state);
    mrf_free(trainer->gradients);
    mrf_free(trainer->losses);
    trainer->optimiser_state = trainer->gradients = NULL;
    trainer->losses = NULL;
    trainer->step = 0;
}

typedef struct {
    const mrf_trainer *trainer;
    const mrf_context *context;
} batch_job;

static void learn_example(void *argument, size_t index, void *scratch) {
    const batch_job *job = argument;
    const mrf_trainer *trainer = job->trainer;
    const mrf_learner *learner = trainer->learner;
    mrf_random random = mrf_random_stream(trainer->seed, (uint64_t)trainer->step * trainer->batch + index);
    const mrf_training_picture *picture =
        &trainer->pictures[mrf_random_bits(&random) % trainer->picture_count];
    mrf_example example = mrf_example_draw(&trainer->examples, picture, random, scratch);
    example.context = job->context;
    trainer->losses[index] =
        learner->gradient(learner, &example, trainer->gradients + index * learner->parameter_count,
                          (char *)scratch + mrf_example_bytes(&trainer->examples, example.channels));
}

bool mrf_trainer_step(mrf_trainer *trainer, float rate, const mrf_context *context, double *loss,
                      mrf_error *error) {
    mrf_learner *learner = trainer->learner;
    const size_t scratch_bytes =
        mrf_example_bytes(&trainer->examples, learner->channels) + learner->scratch_bytes;
    learner->prepare(learner);
    batch_job job = {trainer, context};
    if (!mrf_parallel(context, (mrf_loop){(size_t)trainer->batch, scratch_bytes, learn_example, &job}, error))
        return false;

    const int count = (int)learner->parameter_count;
    float *sum = trainer->gradients;
    *loss = trainer->losses[0] / trainer->batch;
    for (size_t i = 1; i < (size_t)trainer->batch; i++) {
        *loss += trainer->losses[i] / trainer->batch;
        cblas_saxpy(count, 1, trainer->gradients + i * count, 1, sum, 1);
    }
    if (learner->finish_gradient)
        learner->finish_gradient(learner, sum);
    const float norm = sqrtf(cblas_sdot(count, sum, 1, sum, 1)) / (float)trainer->batch;
    if (!isfinite(*loss) || !isfinite(norm))
        return mrf_fail(error, MRF_UNPROCESSABLE, "the training diverged at step %d; lower its \"rate\"",
                        trainer->step + 1);
    cblas_sscal(count, fminf(1, trainer->gradient_limit / norm) / (float)trainer->batch, sum, 1);
    if (!mrf_optimiser_step(learner, trainer->optimiser_state, sum, trainer->step + 1, rate, context, error))
        return false;
    trainer->step++;
    return true;
}

bool mrf_trainer_narrow(mrf_trainer *trainer, const mrf_context *context, mrf_error *error) {
    mrf_learner *learner = trainer->learner;
    if (!learner->narrow)
        return true;
    for (double loss = 0; trainer->step < MEASURED_STEPS;)
        if (!mrf_trainer_step(trainer, 0, context, &loss, error))
            return false;
    const bool ok = learner->narrow(learner, trainer->optimiser_state + learner->parameter_count, error);
    mrf_trainer_free(trainer);
    return ok && mrf_trainer_start(trainer, error);
}
