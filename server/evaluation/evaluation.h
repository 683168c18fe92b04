/* Measures a model on a set of pictures. `mrfd evaluate` and evaluation jobs both come through here. */
#ifndef SERVER_EVALUATION_EVALUATION_H
#define SERVER_EVALUATION_EVALUATION_H

#include "core/cholesky/cholesky.h"
#include "server/training/training.h"

typedef struct {
    const json_t *parameters;
    const mrf_model *model;
    const char *model_name;       /* which decides the default method */
    const training_image *images; /* clean ones get white noise; pairs bring their own */
    size_t image_count;
    mrf_structure_cache *structures; /* may be NULL */
} evaluation_request;

/* Checks every parameter, and that the model can do what they ask. "model" and "dataset" are the caller's
 * to act on. The images are not looked at. */
bool evaluation_check(const evaluation_request *request, mrf_error *error);

/* The memory that a run allocates beside the images. The request has passed the check. */
size_t evaluation_bytes(const evaluation_request *request, int threads);

/* Returns the metrics: {"psnr", "ssim", "noisy_psnr", "derivatives": {"kl", ...}, "images": [...], ...}. */
json_t *evaluation_run(const evaluation_request *request, const mrf_context *context, mrf_error *error);

#endif
