/* Scores a model on pictures that it has not been trained on. */
#ifndef SERVER_TRAINING_VALIDATION_H
#define SERVER_TRAINING_VALIDATION_H

#include "core/restore/removal.h"
#include "core/train/example.h"

#define VALIDATION_CROPS 16

typedef struct {
    double noisy, denoised;         /* mean PSNR, in decibels */
    double crops[VALIDATION_CROPS]; /* each one's, denoised */
} validation_scores;

/* Denoises fixed crops, taking the pictures in turn, by MAP or, for a generative prior, by a short run of
 * MMSE. Pairs are treated as a request would treat them, with `survey`. Other pictures get fixed white noise.
 */
bool validation_score(const mrf_model *model, const float *survey, const mrf_training_picture *pictures,
                      size_t count, float sigma, const mrf_context *context, validation_scores *scores,
                      mrf_error *error);

/* The standard error of the mean gain from one score to the other. */
double validation_gain_error(const validation_scores *before, const validation_scores *after);

#endif
