/* Runs a recipe. `mrfd train` and training jobs both come through here. */
#ifndef SERVER_TRAINING_TRAINING_H
#define SERVER_TRAINING_TRAINING_H

#include "core/base/context.h"
#include "core/base/image.h"
#include "core/base/model.h"

#include <jansson.h>

typedef struct {
    mrf_image clean;
    mrf_image noisy;   /* without samples, unless the dataset holds pairs */
    size_t file_pages; /* of the file that it came from, whose pages lie side by side */
    size_t track;      /* shared by those of them that follow one another in time or depth */
} training_image;

typedef struct {
    const json_t *recipe;
    const training_image *images;
    size_t image_count;
    const mrf_model *from;       /* the model that the recipe's "from" names, or NULL */
    const mrf_model *surveyor;   /* NULL, or another model, whose survey a cascade starts from */
    const json_t *from_training; /* NULL, or that model's own record, which the new one keeps */

    const void *checkpoint; /* NULL, or the last one that `save` was given */
    size_t checkpoint_bytes;
    double checkpoint_seconds; /* between calls to `save` */
    bool saves_at_end;         /* so that a longer recipe can continue */

    void *owner;
    /* Shows the step, the loss curve and the held-out PSNR before and now. */
    void (*report)(void *owner, const json_t *metrics);
    bool (*save)(void *owner, const void *checkpoint, size_t bytes, mrf_error *error);
} training_request;

/* Checks every field of a recipe. "name", "dataset", "from" and "replace" are the caller's to act on. */
bool training_check_recipe(const json_t *recipe, mrf_error *error);

/* The memory that a training needs beside its images. The recipe has passed the check. */
size_t training_bytes(const json_t *recipe, const mrf_model *from, int threads);

/* Returns the model's JSON, with the record of its training. When cancelled it saves a checkpoint first. */
json_t *training_run(const training_request *request, const mrf_context *context, mrf_error *error);

#endif
