#include "server/evaluation/scoring.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/evaluate/quality.h"
#include "server/models/shipped.h"

#include <math.h>

enum { CLEAN, NOISY, RESULT, UNCERTAINTY, COPY_COUNT };

typedef struct {
    int width, height, channels;
    size_t samples;
    float *copies[COPY_COUNT];
} trial;

static trial size_trial(const scoring *how, int width, int height, int channels) {
    trial sized = {mrf_min(width, how->crop), mrf_min(height, how->crop), .channels = channels};
    sized.samples = (size_t)sized.width * (size_t)sized.height * (size_t)channels;
    return sized;
}

size_t score_picture_bytes(const scoring *how, int width, int height, int channels, int threads) {
    const trial sized = size_trial(how, width, height, channels);
    return COPY_COUNT * sizeof(float) * sized.samples + mrf_noise_map_bytes(sized.width, sized.height) +
           mrf_noise_map_working_bytes(sized.width, sized.height) +
           mrf_solve_bytes(how->solving, sized.width, sized.height, channels, false, threads);
}

static void read_middle(const mrf_source *source, const trial *work, float *pixels) {
    for (int y = 0; y < work->height; y++, pixels += (ptrdiff_t)work->width * source->channels)
        source->read(source, (source->width - work->width) / 2, (source->height - work->height) / 2 + y,
                     work->width, pixels);
}

/* A pair's noise is found as in a request. Other pictures get white noise, which the model is told. */
static bool denoise(const scoring *how, const mrf_training_picture *picture, mrf_random random,
                    const trial *work, mrf_problem problem, const mrf_context *context,
                    mrf_convergence *convergence, mrf_error *error) {
    float *noisy = work->copies[NOISY];
    if (picture->noisy.read) {
        read_middle(&picture->noisy, work, noisy);
        mrf_surveys surveys;
        return surveys_of(how->solving->model, &surveys, error) &&
               mrf_remove_noise(how->solving, mrf_default_removal(mrf_survey_for(surveys, work->channels)),
                                problem, context, convergence, error);
    }
    mrf_random_normals(&random, work->samples, noisy);
    for (size_t i = 0; i < work->samples; i++)
        noisy[i] = work->copies[CLEAN][i] + how->sigma * noisy[i];
    const mrf_noise noise = mrf_noise_white(work->channels, how->sigma);
    problem.noise = &noise;
    return mrf_solve(how->solving, &problem, context, convergence, error);
}

static double coverage(const trial *work) {
    double covered = 0;
    for (size_t i = 0; i < work->samples; i++)
        covered +=
            fabsf(work->copies[RESULT][i] - work->copies[CLEAN][i]) <= 2 * work->copies[UNCERTAINTY][i];
    return covered / (double)work->samples;
}

/* Each channel passes through the noisy copy, which is no longer needed. */
static void count_differences(const trial *work, int copy, mrf_marginal *marginal) {
    const size_t channels = (size_t)work->channels;
    float *plane = work->copies[NOISY];
    for (size_t c = 0; c < channels; c++) {
        for (size_t i = 0; i < work->samples / channels; i++)
            plane[i] = mrf_clamp(work->copies[copy][i * channels + c], 0, 255);
        mrf_marginal_add_differences(marginal, (mrf_region){plane, work->width, work->height, work->width});
    }
}

bool score_picture(const scoring *how, const mrf_training_picture *picture, mrf_random random,
                   const mrf_context *context, picture_scores *scores, mrf_marginal_pair *differences,
                   mrf_error *error) {
    trial work = size_trial(how, picture->clean.width, picture->clean.height, picture->clean.channels);
    float *clean = mrf_allocate(work.samples, COPY_COUNT * sizeof(float));
    if (!clean)
        return mrf_out_of_memory(error);
    for (size_t copy = 0; copy < COPY_COUNT; copy++)
        work.copies[copy] = clean + copy * work.samples;
    read_middle(&picture->clean, &work, clean);
    const bool is_mmse = how->solving->method == MRF_METHOD_MMSE;
    const mrf_sink image = mrf_array_sink(work.copies[RESULT], work.width, work.height, work.channels);
    const mrf_sink uncertainty =
        mrf_array_sink(work.copies[UNCERTAINTY], work.width, work.height, work.channels);
    const mrf_problem problem = {mrf_array_source(work.copies[NOISY], work.width, work.height, work.channels),
                                 .image = &image, .uncertainty = is_mmse ? &uncertainty : NULL};
    const bool is_done =
        denoise(how, picture, random, &work, problem, context, &scores->convergence, error) &&
        mrf_ssim(clean, work.copies[RESULT], work.width, work.height, work.channels, &scores->ssim, error);
    if (is_done) {
        scores->noisy_psnr = mrf_psnr(clean, work.copies[NOISY], work.samples);
        scores->psnr = mrf_psnr(clean, work.copies[RESULT], work.samples);
        scores->coverage = is_mmse ? coverage(&work) : 0;
        count_differences(&work, CLEAN, &differences->real);
        count_differences(&work, RESULT, &differences->other);
    }
    mrf_free(clean);
    return is_done;
}
