/* Scores a model on pictures that it has not been trained on. */
#ifndef MRF_TRAIN_VALIDATION_H
#define MRF_TRAIN_VALIDATION_H

#include "core/train/example.h"

typedef struct {
    double noisy, denoised; /* mean PSNR, in decibels */
} mrf_scores;

/* Denoises one fixed crop of each picture by MAP or, for a generative prior, by a short run of MMSE.
 * Pictures that are no pairs get fixed white noise. */
bool mrf_validate(const mrf_model *model, const mrf_training_picture *pictures, size_t count, float sigma,
                  const mrf_context *context, mrf_scores *scores, mrf_error *error);

#endif
