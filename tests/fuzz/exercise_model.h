/* A model that loads must be safe to use, so the fuzz targets of model files also run it. */
#ifndef TESTS_FUZZ_EXERCISE_MODEL_H
#define TESTS_FUZZ_EXERCISE_MODEL_H

#include "core/base/numbers.h"
#include "core/kinds/kind.h"
#include "server/models/model_json.h"
#include "server/models/picture.h"

#include <stdlib.h>

static inline void exercise_model(const mrf_model *model, size_t variant) {
    enum { WIDTH = 5, HEIGHT = 3 };
    const int channels = model->colour ? 3 : 1;
    float pixels[3 * WIDTH * HEIGHT], result[3 * WIDTH * HEIGHT], view[WIDTH * HEIGHT];
    for (size_t i = 0; i < MRF_COUNT(pixels); i++)
        pixels[i] = (float)(i * 97 % 256);
    const mrf_noise noise = mrf_noise_white(channels, (float)(variant % 5 * 20));
    const mrf_sink image = mrf_array_sink(result, WIDTH, HEIGHT, channels),
                   weights = mrf_array_sink(view, WIDTH, HEIGHT, 1);
    const mrf_problem problem = {mrf_array_source(pixels, WIDTH, HEIGHT, channels), &noise, .image = &image,
                                 .weights = &weights};
    const mrf_solve_options options = {.model = model, .steps = 2};
    mrf_error error;
    if (!mrf_solve(&options, &problem, &(mrf_context){.isa = mrf_isa_best()}, NULL, &error))
        abort();

    mrf_image picture = {0};
    if (!model_picture(model, &picture, &error))
        abort();
    mrf_image_free(&picture);

    mrf_model copy;
    json_t *document = model_to_json(model, &error);
    if (!document || !model_from_json(document, &copy, &error))
        abort();
    mrf_model_free(&copy);
    json_decref(document);
}

#endif
