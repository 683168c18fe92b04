/* Denoises one picture of an evaluation, and scores the result. */
#ifndef SERVER_EVALUATION_SCORING_H
#define SERVER_EVALUATION_SCORING_H

#include "core/evaluate/generative.h"
#include "core/kinds/kind.h"
#include "core/train/example.h"

typedef struct {
    const mrf_solve_options *solving;
    float sigma; /* of the noise that is added, unless the picture is a pair */
    int crop;
} scoring;

typedef struct {
    double noisy_psnr, psnr, ssim;
    double coverage; /* for MMSE: the share of true values within two posterior standard deviations */
    mrf_convergence convergence;
} picture_scores;

/* Also counts the first differences of the truth and the result in `differences`. */
bool score_picture(const scoring *how, const mrf_training_picture *picture, mrf_random random,
                   const mrf_context *context, picture_scores *scores, mrf_marginal_pair *differences,
                   mrf_error *error);

size_t score_picture_bytes(const scoring *how, int width, int height, int channels, int threads);

#endif
