/* The sums of the survey's four polls. Each is a symmetric linear map, so it is its own transpose. */
#ifndef MRF_NOISE_POLLS_H
#define MRF_NOISE_POLLS_H

#include "core/noise/survey.h"

/* A block's weight is exp(MRF_WEIGHT_RANGE · t / √(1 + t²)) for its vote t. */
#define MRF_WEIGHT_RANGE 7.0F
#define MRF_CONFIDENCE_SCALE 0.25F

typedef struct {
    const mrf_survey *survey;
    const float *ballots;
    float by_tone[MRF_TONE_KNOTS][MRF_SURVEY_VOTES], everyone[MRF_SURVEY_VOTES];
    float voters_by_tone[MRF_TONE_KNOTS];
} mrf_polls;

/* Counts the two polls that span the picture. */
void mrf_polls_open(mrf_polls *polls, const mrf_survey *survey, const float *ballots);

/* For one row of blocks, `pitch` apart: the sum of the ballots in each poll. */
void mrf_polls_sum(const mrf_polls *polls, int row, float *sums, size_t pitch);

/* What one of those sums would be if every ballot were 1. */
float mrf_polls_voters(const mrf_polls *polls, int poll, int row, int column);

#endif
