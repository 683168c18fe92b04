/* A survey's part in one training example. The stages teach it its codes. Where the noise was simulated, all
 * else that it finds is held against the truth. */
#ifndef MRF_TRAIN_SURVEY_LESSON_H
#define MRF_TRAIN_SURVEY_LESSON_H

#include "core/noise/map.h"
#include "core/simulate/upload.h"

typedef struct {
    mrf_noise_map map;
    mrf_finding *d_findings; /* the loss's derivatives, which start as zeros */

    const float *weights;
    const mrf_upload *upload;
    mrf_isa isa;
    mrf_survey survey;
    float *powers;
    void *scratch;
} mrf_survey_lesson;

size_t mrf_survey_lesson_bytes(int side);

/* Surveys the upload. */
void mrf_survey_lesson_begin(mrf_survey_lesson *lesson, const float *weights, const mrf_upload *upload,
                             mrf_isa isa, void *memory);

/* Adds the loss against the truth, returns it, and overwrites the survey's gradient. */
double mrf_survey_lesson_end(mrf_survey_lesson *lesson, float *gradient);

#endif
