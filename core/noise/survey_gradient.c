/* The survey's backward pass. Names with d_ are derivatives of the loss. */
#include "core/noise/polls.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { WIDTH = MRF_SURVEY_WIDTH, JOINED = 2 * WIDTH, VOTES = MRF_SURVEY_VOTES };

typedef struct {
    const float *weights;
    const mrf_survey *survey;
    float *gradient;
    size_t count;
    float *d_joined, *d_one, *d_other;
} pass;

static size_t lay_out(pass *job, void *memory) {
    mrf_arena arena = {memory, 0};
    job->d_joined = mrf_arena_take(&arena, job->count, sizeof(float[JOINED]));
    job->d_one = mrf_arena_take(&arena, job->count, sizeof(float[WIDTH]));
    job->d_other = mrf_arena_take(&arena, job->count, sizeof(float[WIDTH]));
    return arena.used;
}

size_t mrf_survey_gradient_bytes(int width, int height) {
    const mrf_survey shape = mrf_survey_take(&(mrf_arena){0}, width, height, false);
    return lay_out(&(pass){.count = (size_t)shape.across * shape.down}, NULL);
}

typedef struct {
    float *values;
    int pitch;
} matrix;

/* Back through output = input · layer + bias. It adds to `d_input`, which may have no values. */
static void back_layer(const pass *job, int index, matrix input, matrix d_output, matrix d_input) {
    const mrf_layer layer = mrf_survey_layer(index);
    float *d_matrix = job->gradient + layer.offset, *d_bias = d_matrix + (size_t)layer.inputs * layer.outputs;
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, layer.inputs, layer.outputs, (int)job->count, 1,
                input.values, input.pitch, d_output.values, d_output.pitch, 0, d_matrix, layer.outputs);
    memset(d_bias, 0, layer.outputs * sizeof(float));
    for (size_t row = 0; row < job->count; row++)
        cblas_saxpy(layer.outputs, 1, d_output.values + row * d_output.pitch, 1, d_bias, 1);
    if (d_input.values)
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)job->count, layer.inputs, layer.outputs, 1,
                    d_output.values, d_output.pitch, job->weights + layer.offset, layer.outputs, 1,
                    d_input.values, d_input.pitch);
}

/* Back through a rectified layer and the one after it, whose output is added to z. */
static void back_pair(const pass *job, int index, matrix input, float *hidden, matrix d_input) {
    const matrix d_hidden = {memset(job->d_one, 0, job->count * sizeof(float[WIDTH])), WIDTH};
    back_layer(job, index + 1, (matrix){hidden, WIDTH}, (matrix){job->d_joined, JOINED}, d_hidden);
    for (size_t i = 0; i < job->count * WIDTH; i++)
        d_hidden.values[i] *= (float)(hidden[i] > 0);
    back_layer(job, index, input, d_hidden, d_input);
}

static void back_level(const pass *job, mrf_finding *d_findings) {
    for (size_t i = 0; i < job->count; i++) {
        const float *trust = job->survey->findings[i].trust;
        const float *results = job->survey->rounds[MRF_SURVEY_ROUNDS - 1].joined + i * JOINED + WIDTH;
        float mixed = 0;
        for (size_t poll = 0; poll < MRF_SURVEY_POLLS; poll++)
            mixed += trust[poll] * results[poll * VOTES + 1];
        for (size_t poll = 0; poll < MRF_SURVEY_POLLS; poll++) {
            d_findings[i].trust[poll] =
                d_findings[i].level * trust[poll] * (results[poll * VOTES + 1] - mixed);
            job->d_joined[i * JOINED + WIDTH + poll * VOTES + 1] = d_findings[i].level * trust[poll];
        }
    }
}

/* From the polls' results to their sums, in d_one. It clears what it has used. */
static void back_results(const pass *job, int round, const mrf_polls *polls) {
    const mrf_survey *survey = job->survey;
    for (size_t i = 0; i < job->count; i++) {
        for (size_t poll = 0; poll < MRF_SURVEY_POLLS; poll++) {
            const float *result = survey->rounds[round].joined + i * JOINED + WIDTH + poll * VOTES;
            float *d_result = job->d_joined + i * JOINED + WIDTH + poll * VOTES,
                  *d_sum = job->d_one + i * WIDTH + poll * VOTES;
            const float weight =
                expf(result[0] / MRF_CONFIDENCE_SCALE) *
                mrf_polls_voters(polls, (int)poll, (int)i / survey->across, (int)i % survey->across);
            float d_weight =
                MRF_CONFIDENCE_SCALE * d_result[0] - d_result[1] * survey->blocks[i].log_deviation;
            for (int vote = 1; vote < VOTES; vote++) {
                d_sum[vote] = d_result[vote] / weight;
                d_weight -= d_result[vote] * result[vote];
            }
            d_sum[0] = d_weight / weight;
            memset(d_result, 0, VOTES * sizeof(float));
        }
    }
}

/* From the ballots to the votes, in d_other. With s = t / √(1 + t²), ds/dt = (1 − s²)^(3/2). */
static void back_ballots(const pass *job, int round) {
    for (size_t at = 0; at < job->count * WIDTH; at += VOTES) {
        const float *ballot = job->survey->rounds[round].ballots + at;
        float *d_ballot = job->d_other + at, d_log_weight = 0;
        for (int vote = 0; vote < VOTES; vote++) {
            d_log_weight += d_ballot[vote] * ballot[vote];
            d_ballot[vote] *= ballot[0];
        }
        const float share = logf(ballot[0]) / MRF_WEIGHT_RANGE, rest = fmaxf(1 - share * share, 0);
        d_ballot[0] = d_log_weight * MRF_WEIGHT_RANGE * rest * sqrtf(rest);
    }
}

void mrf_survey_gradient(const float *weights, const mrf_survey *survey, mrf_finding *d_findings,
                         float *gradient, void *scratch) {
    pass job = {weights, survey, gradient, .count = (size_t)survey->across * survey->down};
    lay_out(&job, scratch);
    const matrix d_joined = {memset(job.d_joined, 0, job.count * sizeof(float[JOINED])), JOINED};
    back_level(&job, d_findings);
    back_layer(&job, MRF_SURVEY_LAYERS - 1, (matrix){survey->last, JOINED},
               (matrix){(float *)d_findings, MRF_FINDING_FLOATS}, d_joined);
    for (int round = MRF_SURVEY_ROUNDS - 1; round >= 0; round--) {
        const matrix joined = {survey->rounds[round].joined, JOINED};
        back_pair(&job, 3 + 3 * round, joined, survey->rounds[round].hidden, d_joined);
        mrf_polls polls;
        mrf_polls_open(&polls, survey, survey->rounds[round].ballots);
        back_results(&job, round, &polls);
        mrf_polls_open(&polls, survey, job.d_one);
        for (int row = 0; row < survey->down; row++)
            mrf_polls_sum(&polls, row, job.d_other + (size_t)row * survey->across * WIDTH, WIDTH);
        back_ballots(&job, round);
        back_layer(&job, 2 + 3 * round, joined, (matrix){job.d_other, WIDTH}, d_joined);
    }
    back_pair(&job, 0, (matrix){survey->statistics, WIDTH}, survey->first_hidden, (matrix){0});
}
