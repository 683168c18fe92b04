#include "core/train/survey_lesson.h"

#include "core/noise/outliers.h"

#include <string.h>

/* What each finding counts, beside the stages' loss. */
#define LEVEL_WEIGHT 0.5F
#define SPECTRUM_WEIGHT 0.25F
#define SHARES_WEIGHT 0.4F
#define SLOPE_WEIGHT 0.1F
#define CHOICE_WEIGHT 0.1F
#define FAULT_WEIGHT 0.3F
#define LEVEL_KNEE 0.1F /* where the level's loss turns from a square into a distance */
/* Texture that is taken for noise is lost, while noise that is taken for texture only stays. So a level of
 * over twice the truth costs this much more. */
#define EXCESS_WEIGHT 1.0F

static size_t lay_out(mrf_survey_lesson *lesson, int side, void *memory) {
    mrf_arena arena = {memory, 0};
    mrf_survey *survey = &lesson->survey;
    *survey = mrf_survey_take(&arena, side, side, true);
    const size_t count = (size_t)survey->across * survey->down;
    survey->blocks = mrf_arena_take(&arena, count, sizeof(mrf_block));
    survey->suspects = mrf_arena_take(&arena, count, sizeof(mrf_block_marks));
    survey->findings = mrf_arena_take(&arena, count, sizeof(mrf_finding));
    lesson->d_findings = mrf_arena_take(&arena, count, sizeof(mrf_finding));
    lesson->powers = mrf_arena_take(&arena, count, sizeof(float[MRF_BLOCK_POWERS]));
    lesson->scratch = mrf_arena_take(&arena, mrf_survey_gradient_bytes(side, side), 1);
    return arena.used;
}

size_t mrf_survey_lesson_bytes(int side) {
    return lay_out(&(mrf_survey_lesson){0}, side, NULL);
}

static mrf_source source_of(const mrf_upload *upload, const float *samples) {
    return mrf_array_source(samples, upload->side, upload->side, upload->channels);
}

void mrf_survey_lesson_begin(mrf_survey_lesson *lesson, const float *weights, const mrf_upload *upload,
                             mrf_isa isa, void *memory) {
    *lesson = (mrf_survey_lesson){.weights = weights, .upload = upload, .isa = isa};
    lay_out(lesson, upload->side, memory);
    const mrf_survey *survey = &lesson->survey;
    const mrf_source source = source_of(upload, upload->observed);
    mrf_survey_run(weights, &source, &upload->tones, isa, survey, NULL, NULL);
    lesson->map = (mrf_noise_map){
        upload->channels, survey->across,   survey->down,     upload->tones,
        survey->blocks,   survey->findings, survey->suspects, .is_clipped_low = upload->is_clipped_low};
    memset(lesson->d_findings, 0, (size_t)survey->across * survey->down * sizeof(mrf_finding));
}

/* Each of these adds a loss's derivative to `slope`, and returns the loss. */

static float huber(float value, float truth, float knee, float weight, float *slope) {
    const float error = value - truth, held = mrf_clamp(error, -knee, knee);
    *slope += weight * held / knee;
    return weight * held * (error - held / 2) / knee;
}

/* The Gaussian likelihood of a variance, whose optimum is unbiased however few samples each ratio has. Beyond
 * a factor of 4 it goes on straight. */
static float variance_loss(float log_deviation, float variance, float weight, float *slope) {
    const float log_ratio = logf(variance) - 2 * log_deviation, held = fminf(log_ratio, logf(4)),
                ratio = expf(held);
    *slope += weight * (1 - ratio);
    return weight * (ratio * (1 + log_ratio - held) - 1 - log_ratio) / 2;
}

static float logistic(float log_odds, bool truth, float weight, float *slope) {
    const float against = truth ? -log_odds : log_odds;
    *slope += (truth ? -weight : weight) / (1 + expf(-against));
    return weight * (fmaxf(against, 0) + log1pf(expf(-fabsf(against))));
}

/* The noise that one block really has. */
typedef struct {
    float variance, by_channel[3], slope;
} block_truth;

static block_truth measure(const mrf_survey_lesson *lesson, size_t block) {
    enum { CELLS = MRF_BLOCK / MRF_CELL };
    const mrf_upload *upload = lesson->upload;
    const size_t channels = (size_t)upload->channels, side = (size_t)upload->side;
    const float floor = upload->least_level * upload->least_level,
                each = 1 / (float)(MRF_CELL * MRF_CELL * channels);
    block_truth truth = {0};
    float tones = 0, tone_squares = 0, logs = 0, products = 0;
    for (size_t cell = 0; cell < (size_t)CELLS * CELLS; cell++) {
        const size_t top = block / lesson->map.across * MRF_BLOCK + cell / CELLS * MRF_CELL,
                     left = block % lesson->map.across * MRF_BLOCK + cell % CELLS * MRF_CELL;
        float mean = 0, variance = 0;
        for (size_t c = 0; c < channels; c++) {
            float sum = 0, squares = 0;
            for (size_t i = 0; i < (size_t)MRF_CELL * MRF_CELL; i++) {
                const size_t at = ((top + i / MRF_CELL) * side + left + i % MRF_CELL) * channels + c;
                sum += upload->observed[at];
                squares += upload->noise[at] * upload->noise[at];
            }
            mean += each * sum;
            variance += each * squares;
            truth.by_channel[c] += squares / (MRF_BLOCK * MRF_BLOCK);
        }
        truth.variance += variance / (CELLS * CELLS);
        const float tone =
            mrf_cell_tone(&lesson->map.blocks[block], (mean - upload->tones.low) / upload->tones.span);
        const float log_level = 0.5F * logf(variance + floor);
        tones += tone;
        tone_squares += tone * tone;
        logs += log_level;
        products += tone * log_level;
    }
    truth.slope = (products - tones * logs / (CELLS * CELLS)) / (tone_squares + 1);
    return truth;
}

static float grade_block(const mrf_survey_lesson *lesson, size_t block, float share) {
    const mrf_upload *upload = lesson->upload;
    const mrf_finding *found = &lesson->map.findings[block];
    mrf_finding *d_found = &lesson->d_findings[block];
    const block_truth truth = measure(lesson, block);
    const float variance = fmaxf(truth.variance, upload->least_level * upload->least_level);
    const float added = variance - truth.variance + 0.005F * variance, channels = (float)upload->channels;
    const float level = logf(sqrtf(variance) / upload->tones.span);
    float loss = huber(found->level, level, LEVEL_KNEE, share * LEVEL_WEIGHT, &d_found->level);
    loss += huber(found->level, fminf(found->level, level + logf(2)), LEVEL_KNEE, share * EXCESS_WEIGHT,
                  &d_found->level);
    loss += huber(found->slope, mrf_clamp(truth.slope, -MRF_STEEPEST_SLOPE, MRF_STEEPEST_SLOPE), 0.3F,
                  share * SLOPE_WEIGHT, &d_found->slope);
    for (int c = 0; c < upload->channels; c++) {
        const float *powers = lesson->powers + block * MRF_BLOCK_POWERS + (size_t)c * MRF_NOISE_BANDS;
        loss += variance_loss(found->shares[c], (truth.by_channel[c] + added) / variance,
                              share * SHARES_WEIGHT / channels, &d_found->shares[c]);
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            loss += variance_loss(found->spectrum[c][band], (powers[band] + added) / variance,
                                  share * SPECTRUM_WEIGHT / (channels * MRF_NOISE_BANDS),
                                  &d_found->spectrum[c][band]);
    }
    const float on_pile = fminf(10 * lesson->map.blocks[block].low_share, 1);
    return loss +
           logistic(found->is_clipped, upload->is_clipped_low, share * on_pile * CHOICE_WEIGHT,
                    &d_found->is_clipped) +
           logistic(found->is_mosaic, upload->is_mosaic, share * CHOICE_WEIGHT, &d_found->is_mosaic);
}

typedef struct {
    const mrf_upload *upload;
    mrf_finding *d_found;
    float share, loss;
} suspect_grading;

static bool is_fault(const mrf_upload *upload, int x, int y, int channel) {
    const size_t at = ((size_t)y * upload->side + x) * upload->channels + channel;
    return upload->observed[at] != upload->sound[at];
}

static void grade_suspect(void *owner, const mrf_suspect *suspect) {
    suspect_grading *grading = owner;
    float slope = 0;
    grading->loss +=
        logistic(suspect->log_odds, is_fault(grading->upload, suspect->x, suspect->y, suspect->channel),
                 grading->share, &slope);
    for (int i = 0; i < MRF_FAULT_SIGNS; i++)
        grading->d_found->fault_weights[i] += slope * suspect->signs[i];
}

/* The weights matter wherever the block is looked at, rightly or not. */
static float grade_faults(const mrf_survey_lesson *lesson, size_t block, float share) {
    const mrf_noise_map *map = &lesson->map;
    const int left = (int)(block % map->across) * MRF_BLOCK, top = (int)(block / map->across) * MRF_BLOCK;
    int suspects = 0;
    bool has_faults = false;
    for (int i = 0; i < map->channels * MRF_BLOCK; i++) {
        for (unsigned marks = map->faults[block].rows[i / MRF_BLOCK][i % MRF_BLOCK]; marks;
             marks &= marks - 1, suspects++)
            has_faults |=
                is_fault(lesson->upload, left + __builtin_ctz(marks), top + i % MRF_BLOCK, i / MRF_BLOCK);
    }
    suspect_grading grading = {lesson->upload, &lesson->d_findings[block],
                               share * FAULT_WEIGHT / sqrtf((float)suspects + 1), 0};
    const mrf_source source = source_of(lesson->upload, lesson->upload->observed);
    if (has_faults || map->findings[block].has_faults > MRF_LEAST_FAULT_ODDS)
        mrf_visit_suspects(map, &source, block, grade_suspect, &grading);
    return grading.loss + logistic(map->findings[block].has_faults, has_faults, share * FAULT_WEIGHT,
                                   &grading.d_found->has_faults);
}

double mrf_survey_lesson_end(mrf_survey_lesson *lesson, float *gradient) {
    const mrf_survey *survey = &lesson->survey;
    const mrf_source noise = source_of(lesson->upload, lesson->upload->noise);
    for (int row = 0; row < survey->down; row++)
        mrf_block_kernels_for(lesson->isa)
            ->powers(&noise, row, lesson->powers + (size_t)row * survey->across * MRF_BLOCK_POWERS);
    const size_t count = (size_t)survey->across * survey->down;
    double loss = 0;
    for (size_t block = 0; block < count; block++)
        loss += grade_block(lesson, block, 1 / (float)count) + grade_faults(lesson, block, 1 / (float)count);
    mrf_survey_gradient(lesson->weights, survey, lesson->d_findings, gradient, lesson->scratch);
    return loss;
}
