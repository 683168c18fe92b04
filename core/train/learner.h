/* What the one training loop needs from each kind of model: a vector of parameters, and the gradient of
 * a loss on one example. The loop draws the examples, adds the noise, runs the optimiser and validates. */
#ifndef MRF_TRAIN_LEARNER_H
#define MRF_TRAIN_LEARNER_H

#include "core/base/context.h"
#include "core/base/model.h"
#include "core/base/random.h"
#include "core/noise/noise.h"
#include "core/simulate/upload.h"

/* A square patch, as interleaved floats from 0 to 255. */
typedef struct {
    int side, channels;
    const float *clean, *noisy;
    const mrf_noise *noise;     /* what a learner is told, unless there is an upload */
    float sigma;                /* the noise's overall standard deviation */
    mrf_random random;          /* for a learner that samples */
    const mrf_context *context; /* may be NULL */
    const mrf_upload *upload;   /* NULL, or the picture around the patch, in which to find the noise */
    const float *weights;       /* NULL, or how much each pixel's error counts */
    float least_error;          /* that is worth lowering */
} mrf_example;

/* A gradient outlasts a small request many times over, so a learner calls this between its sweeps or
 * stages: asking whether to go on is where work is paused for more urgent work. */
static inline void mrf_example_give_way(const mrf_example *example) {
    if (example->context && example->context->is_cancelled)
        example->context->is_cancelled(example->context->owner);
}

/* A row-major matrix among the parameters. The optimiser preconditions these (SOAP), and gives every
 * other parameter Adam's step. Either way a step moves a parameter by about the learning rate. */
typedef struct {
    size_t offset;
    int rows, columns;
} mrf_matrix_block;

/* The first member of each kind's own struct. All that training changes lies in `parameters`, so a
 * checkpoint needs nothing else from a learner. */
typedef struct mrf_learner mrf_learner;
struct mrf_learner {
    int channels;     /* of the examples */
    bool finds_noise; /* so its examples may come with an upload */
    size_t parameter_count;
    size_t first_version_count; /* the leading parameters that checkpoints of version 1 hold; 0 for all */
    float *parameters;
    int matrix_count;
    const mrf_matrix_block *matrices; /* in the order of their offsets */
    size_t scratch_bytes;

    /* Called once the parameters have changed, before any gradient or model is asked for. */
    void (*prepare)(mrf_learner *learner);
    /* Overwrites `gradient` and returns the loss. It runs as a task, beside others. */
    double (*gradient)(const mrf_learner *learner, const mrf_example *example, float *gradient,
                       void *scratch);
    /* May be NULL. A linear map that every gradient needs, applied once to the sum of a batch. */
    void (*finish_gradient)(const mrf_learner *learner, float *gradient);
    /* NULL, unless it is to shed parameters before its training. It is given their mean square gradients. */
    bool (*narrow)(mrf_learner *learner, const float *squares, mrf_error *error);
    /* Builds the model that the parameters stand for. */
    bool (*build_model)(const mrf_learner *learner, mrf_model *model, mrf_error *error);
    void (*free)(mrf_learner *learner);
};

#endif
