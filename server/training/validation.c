#include "server/training/validation.h"

#include "core/evaluate/quality.h"

enum { LARGEST_CROP = 160, SMALLEST_CROP = 16, FEW_SAMPLES = 64 };

bool validation_score(const mrf_model *model, const float *survey, const mrf_training_picture *pictures,
                      size_t count, float sigma, const mrf_context *context, validation_scores *scores,
                      mrf_error *error) {
    void *memory = mrf_allocate(mrf_example_bytes(&(mrf_example_recipe){.side = LARGEST_CROP}, 3), 1);
    float *result = mrf_allocate((size_t)LARGEST_CROP * LARGEST_CROP * 3, sizeof(float));
    bool ok = (memory && result) || mrf_out_of_memory(error);
    mrf_context silent = *context;
    silent.report_progress = NULL;
    const mrf_solve_options solving = {.model = model, .method = model->method, .max_samples = FEW_SAMPLES};
    *scores = (validation_scores){0};
    for (size_t i = 0; ok && i < VALIDATION_CROPS; i++) {
        const mrf_training_picture *picture = &pictures[i % count];
        /* Crops of one picture are smaller, so that they differ. */
        const int room =
            mrf_min(picture->clean.width, picture->clean.height) / (2 * count > VALIDATION_CROPS ? 1 : 2);
        const int side = mrf_max(mrf_min(LARGEST_CROP, room), SMALLEST_CROP);
        const mrf_example_recipe recipe = {
            .side = side, .sigma_low = sigma, .sigma_high = sigma, .isa = context->isa};
        const mrf_example example =
            mrf_example_draw(&recipe, picture, mrf_random_stream(UINT64_MAX, i), memory);
        const mrf_sink sink = mrf_array_sink(result, side, side, example.channels);
        const mrf_problem problem = {mrf_array_source(example.noisy, side, side, example.channels),
                                     example.noise, .image = &sink};
        ok = picture->noisy.read
                 ? mrf_remove_noise(&solving, mrf_default_removal(survey), problem, &silent, NULL, error)
                 : mrf_solve(&solving, &problem, &silent, NULL, error);
        const size_t samples = (size_t)side * side * example.channels;
        for (size_t at = 0; ok && example.weights && at < samples; at++)
            result[at] += (1 - example.weights[at / example.channels]) * (example.clean[at] - result[at]);
        scores->crops[i] = ok ? mrf_psnr(example.clean, result, samples) : 0;
        scores->noisy += mrf_psnr(example.clean, example.noisy, samples) / VALIDATION_CROPS;
        scores->denoised += scores->crops[i] / VALIDATION_CROPS;
    }
    mrf_free(memory);
    mrf_free(result);
    return ok;
}

double validation_gain_error(const validation_scores *before, const validation_scores *after) {
    double squares = 0;
    for (int i = 0; i < VALIDATION_CROPS; i++)
        squares += pow(after->crops[i] - before->crops[i] - (after->denoised - before->denoised), 2);
    return sqrt(squares / (VALIDATION_CROPS * (VALIDATION_CROPS - 1)));
}
