#include "core/noise/survey.h"

#include "core/base/numbers.h"
#include "core/matrix/product.h"
#include "core/noise/polls.h"

#include <math.h>
#include <string.h>

enum {
    WIDTH = MRF_SURVEY_WIDTH,
    JOINED = 2 * WIDTH,
    VOTES = MRF_SURVEY_VOTES,
    TASK_BLOCKS = 128,
    CHUNK = 32
};

_Static_assert(MRF_STATISTICS == WIDTH && MRF_FINDING_FLOATS % 16 == 0, "the arrays share their widths");

mrf_layer mrf_survey_layer(int index) {
    mrf_layer layer = {0};
    for (int i = 0; i <= index; i++)
        layer = (mrf_layer){layer.offset + (size_t)(layer.inputs + 1) * layer.outputs,
                            i && i % 3 == 0 ? JOINED : WIDTH,
                            i == MRF_SURVEY_LAYERS - 1 ? MRF_FINDING_FLOATS : WIDTH};
    return layer;
}

void mrf_survey_start(mrf_random *random, float *weights) {
    memset(weights, 0, mrf_survey_weight_count() * sizeof(float));
    for (int i = 0; i < MRF_SURVEY_LAYERS; i++) {
        const mrf_layer layer = mrf_survey_layer(i);
        const float gain = i % 3 == 0 || i == 1 ? 1 : i == MRF_SURVEY_LAYERS - 1 ? 0.1F : 0.3F;
        for (int j = 0; j < layer.inputs * layer.outputs; j++)
            weights[layer.offset + j] = gain / sqrtf((float)layer.inputs) * mrf_random_normal(random);
    }
}

mrf_survey mrf_survey_take(mrf_arena *arena, int width, int height, bool is_kept) {
    mrf_survey survey = {mrf_ceil_div(width, MRF_BLOCK), .down = mrf_ceil_div(height, MRF_BLOCK)};
    const size_t rows = (size_t)survey.across * survey.down + MRF_PRODUCT_SLACK;
    survey.positions = mrf_arena_take(arena, rows, sizeof(float));
    for (int i = 0; i < MRF_SURVEY_ROUNDS; i++) {
        survey.rounds[i].joined =
            is_kept || i == 0 ? mrf_arena_take(arena, rows, sizeof(float[JOINED])) : survey.rounds[0].joined;
        survey.rounds[i].ballots =
            is_kept || i == 0 ? mrf_arena_take(arena, rows, sizeof(float[WIDTH])) : survey.rounds[0].ballots;
        survey.rounds[i].hidden = is_kept ? mrf_arena_take(arena, rows, sizeof(float[WIDTH])) : NULL;
    }
    survey.statistics =
        is_kept ? mrf_arena_take(arena, rows, sizeof(float[WIDTH])) : survey.rounds[0].ballots;
    survey.first_hidden = is_kept ? mrf_arena_take(arena, rows, sizeof(float[WIDTH])) : NULL;
    survey.last = is_kept ? mrf_arena_take(arena, rows, sizeof(float[JOINED])) : survey.rounds[0].joined;
    return survey;
}

typedef struct {
    const float *weights;
    const mrf_source *source;
    const mrf_tones *tones;
    mrf_isa isa;
    const mrf_survey *survey;
    int round;
    mrf_polls polls;
    void (*step)(const void *job, int row);
    int task_rows;
} pass;

/* Up to CHUNK blocks on their way through the layers. The products overrun their rows, and so work here. */
typedef struct {
    size_t first;
    int count;
    _Alignas(MRF_ALIGNMENT) float values[CHUNK][JOINED];
} chunk;

static void load(chunk *to, const float *array, size_t pitch, size_t width) {
    for (size_t i = 0; i < (size_t)to->count; i++)
        memcpy(to->values[i], array + (to->first + i) * pitch, width * sizeof(float));
}

static void keep(const chunk *from, float *array, size_t pitch, size_t width) {
    for (size_t i = 0; array && i < (size_t)from->count; i++)
        memcpy(array + (from->first + i) * pitch, from->values[i], width * sizeof(float));
}

static void finish_sixteen(float *restrict values, const float *restrict bias, float floor) {
    for (int i = 0; i < 16; i++)
        values[i] = values[i] + bias[i] > floor ? values[i] + bias[i] : floor;
}

static void apply(const pass *job, int index, chunk *from, chunk *to, bool rectifies) {
    const mrf_layer layer = mrf_survey_layer(index);
    const float *matrix = job->weights + layer.offset, *bias = matrix + (size_t)layer.inputs * layer.outputs;
    mrf_product_kernels_for(job->isa)->multiply_exactly((mrf_columns){from->values[0], layer.inputs, JOINED},
                                                        from->count, matrix,
                                                        (mrf_columns){to->values[0], layer.outputs, JOINED});
    for (int row = 0; row < from->count; row++)
        for (int i = 0; i < layer.outputs; i += 16)
            finish_sixteen(to->values[row] + i, bias + i, rectifies ? 0 : -1e30F);
}

static void by_chunks(const pass *job, int row, void (*step)(const pass *, chunk *, chunk *)) {
    chunk one = {0}, other = {0};
    for (int x = 0; x < job->survey->across; x += CHUNK) {
        one.first = other.first = (size_t)row * job->survey->across + x;
        one.count = other.count = mrf_min(CHUNK, job->survey->across - x);
        step(job, &one, &other);
    }
}

static void embed(const pass *job, chunk *z, chunk *hidden) {
    load(z, job->survey->statistics, WIDTH, WIDTH);
    apply(job, 0, z, hidden, true);
    keep(hidden, job->survey->first_hidden, WIDTH, WIDTH);
    apply(job, 1, hidden, z, false);
    keep(z, job->survey->rounds[0].joined, JOINED, WIDTH);
}

static void count_gaps(const mrf_survey *survey, const mrf_source *source, int row) {
    mrf_block *blocks = survey->blocks + (size_t)row * survey->across;
    for (int y = row * MRF_BLOCK; y < mrf_min((row + 1) * MRF_BLOCK, source->height); y++)
        for (int x = 0; x < source->width; x++)
            if (survey->missing[(size_t)y * source->width + x])
                blocks[x / MRF_BLOCK].gap_share += 1.0F / (MRF_BLOCK * MRF_BLOCK);
}

static void describe_row(const void *argument, int row) {
    const pass *job = argument;
    const mrf_survey *survey = job->survey;
    const size_t first = (size_t)row * survey->across;
    mrf_block_kernels_for(job->isa)->describe(job->source, job->tones, row, survey->blocks + first,
                                              survey->statistics + first * WIDTH, survey->suspects + first);
    if (survey->missing)
        count_gaps(survey, job->source, row);
    for (size_t i = first; i < first + survey->across; i++)
        survey->positions[i] = mrf_tone_position(job->tones, survey->blocks[i].mean);
    by_chunks(job, row, embed);
}

static void scale_votes(float *votes, float factor) {
    for (int i = 0; i < VOTES; i++)
        votes[i] *= factor;
}

static void vote(const pass *job, chunk *z, chunk *votes) {
    const mrf_survey *survey = job->survey;
    load(z, survey->rounds[job->round].joined, JOINED, WIDTH);
    apply(job, 2 + 3 * job->round, z, votes, false);
    for (int i = 0; i < z->count; i++) {
        for (float *ballot = votes->values[i]; ballot < votes->values[i] + WIDTH; ballot += VOTES) {
            /* A block that is mostly guesses has the least say. */
            const float say = survey->blocks[z->first + i].gap_share > 0.5F
                                  ? -1
                                  : ballot[0] / sqrtf(1 + ballot[0] * ballot[0]);
            const float weight = expf(MRF_WEIGHT_RANGE * say);
            ballot[0] = 1;
            ballot[1] += survey->blocks[z->first + i].log_deviation;
            scale_votes(ballot, weight);
        }
    }
    keep(votes, survey->rounds[job->round].ballots, WIDTH, WIDTH);
}

static void vote_row(const void *argument, int row) {
    by_chunks(argument, row, vote);
}

/* The level's correction and the polls' log odds become the level and the polls' shares. */
static void mix_level(mrf_finding *found, const float *results, float own) {
    float total = 1; /* the block's own contrast has odds of 1 */
    for (int poll = 0; poll < MRF_SURVEY_POLLS; poll++)
        total += found->trust[poll] = expf(mrf_clamp(found->trust[poll], -30, 30));
    found->level += own;
    for (size_t poll = 0; poll < MRF_SURVEY_POLLS; poll++) {
        found->trust[poll] /= total;
        found->level += found->trust[poll] * results[poll * VOTES + 1];
    }
}

static void update(const pass *job, chunk *z, chunk *other) {
    const mrf_survey *survey = job->survey;
    const bool is_last = job->round + 1 == MRF_SURVEY_ROUNDS;
    const float *joined = survey->rounds[job->round].joined + z->first * JOINED;
    load(z, survey->rounds[job->round].joined, JOINED, JOINED);
    apply(job, 3 + 3 * job->round, z, other, true);
    keep(other, survey->rounds[job->round].hidden, WIDTH, WIDTH);
    apply(job, 4 + 3 * job->round, other, z, false);
    for (size_t row = 0; row < (size_t)z->count; row++)
        for (size_t i = 0; i < WIDTH; i += 16)
            finish_sixteen(z->values[row] + i, joined + row * JOINED + i, -1e30F);
    keep(z, is_last ? survey->last : survey->rounds[job->round + 1].joined, JOINED, WIDTH);
    if (!is_last)
        return;
    apply(job, MRF_SURVEY_LAYERS - 1, z, other, false);
    keep(other, (float *)survey->findings, MRF_FINDING_FLOATS, MRF_FINDING_FLOATS);
    for (size_t i = 0; i < (size_t)z->count; i++)
        mix_level(&survey->findings[z->first + i], joined + i * JOINED + WIDTH,
                  survey->blocks[z->first + i].log_deviation);
}

/* A poll's results are the logarithm of its mean weight, its level less the block's own, and the mean votes.
 */
static void count_row(const void *argument, int row) {
    const pass *job = argument;
    const mrf_survey *survey = job->survey;
    const size_t first = (size_t)row * survey->across;
    float *results = survey->rounds[job->round].joined + first * JOINED + WIDTH;
    mrf_polls_sum(&job->polls, row, results, JOINED);
    for (int x = 0; x < survey->across; x++) {
        for (int poll = 0; poll < MRF_SURVEY_POLLS; poll++) {
            float *result = results + (size_t)x * JOINED + (size_t)poll * VOTES;
            const float weight = result[0];
            scale_votes(result, 1 / weight);
            result[0] = MRF_CONFIDENCE_SCALE * logf(weight / mrf_polls_voters(&job->polls, poll, row, x));
            result[1] -= survey->blocks[first + x].log_deviation;
        }
    }
    by_chunks(job, row, update);
}

static void run_rows(void *argument, size_t index, void *scratch) {
    (void)scratch;
    const pass *job = argument;
    const int first = (int)index * job->task_rows;
    for (int row = first; row < mrf_min(first + job->task_rows, job->survey->down); row++)
        job->step(job, row);
}

static bool on_all_rows(pass *job, void (*step)(const void *, int), const mrf_context *context,
                        mrf_error *error) {
    job->step = step;
    job->task_rows = context ? mrf_ceil_div(TASK_BLOCKS, job->survey->across) : job->survey->down;
    const size_t tasks = (size_t)mrf_ceil_div(job->survey->down, job->task_rows);
    if (tasks > 1)
        return mrf_parallel(context, (mrf_loop){tasks, 0, run_rows, job}, error);
    run_rows(job, 0, NULL);
    return true;
}

bool mrf_survey_run(const float *weights, const mrf_source *source, const mrf_tones *tones, mrf_isa isa,
                    const mrf_survey *survey, const mrf_context *context, mrf_error *error) {
    pass job = {weights, source, tones, isa, .survey = survey};
    bool ok = on_all_rows(&job, describe_row, context, error);
    for (; ok && job.round < MRF_SURVEY_ROUNDS; job.round++) {
        if (!on_all_rows(&job, vote_row, context, error))
            return false;
        mrf_polls_open(&job.polls, survey, survey->rounds[job.round].ballots);
        ok = on_all_rows(&job, count_row, context, error);
    }
    return ok;
}
