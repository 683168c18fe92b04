#include "core/train/validation.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/evaluate/quality.h"
#include "core/restore/solve.h"

enum { LARGEST_CROP = 160, SMALLEST_CROP = 16, FEW_SAMPLES = 64 };

bool mrf_validate(const mrf_model *model, const mrf_training_picture *pictures, size_t count, float sigma,
                  const mrf_context *context, mrf_scores *scores, mrf_error *error) {
    void *memory = mrf_allocate(mrf_example_bytes(LARGEST_CROP, 3), 1);
    float *result = mrf_allocate((size_t)LARGEST_CROP * LARGEST_CROP * 3, sizeof(float));
    bool ok = (memory && result) || mrf_out_of_memory(error);
    mrf_context silent = *context;
    silent.report_progress = NULL;
    const mrf_solve_options solving = {.model = model,
                                       .method =
                                           model->kind == MRF_KIND_GSM ? MRF_METHOD_MMSE : MRF_METHOD_MAP,
                                       .max_samples = FEW_SAMPLES};
    *scores = (mrf_scores){0};
    for (size_t i = 0; ok && i < count; i++) {
        const mrf_source *clean = &pictures[i].clean;
        const int side = mrf_max(mrf_min(LARGEST_CROP, mrf_min(clean->width, clean->height)), SMALLEST_CROP);
        const mrf_example_recipe recipe = {.side = side, .sigma_low = sigma, .sigma_high = sigma};
        const mrf_example example =
            mrf_example_draw(&recipe, &pictures[i], mrf_random_stream(UINT64_MAX, i), memory);
        const mrf_sink sink = mrf_array_sink(result, side, side, example.channels);
        const mrf_problem problem = {mrf_array_source(example.noisy, side, side, example.channels),
                                     example.noise, .image = &sink};
        ok = mrf_solve(&solving, &problem, &silent, NULL, error);
        const size_t samples = (size_t)side * side * example.channels;
        scores->noisy += mrf_psnr(example.clean, example.noisy, samples) / (double)count;
        scores->denoised += ok ? mrf_psnr(example.clean, result, samples) / (double)count : 0;
    }
    mrf_free(memory);
    mrf_free(result);
    return ok;
}
