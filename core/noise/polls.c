#include "core/noise/polls.h"

#include "core/base/numbers.h"

#include <string.h>

enum { NEIGHBOURS, DISTRICT, ALIKE, EVERYONE };
enum { VOTES = MRF_SURVEY_VOTES, LONGEST_REACH = 3 };
static const int reaches[] = {[NEIGHBOURS] = 1, [DISTRICT] = LONGEST_REACH};

static void add_votes(float *restrict sum, const float *restrict votes, float share) {
    for (int i = 0; i < VOTES; i++)
        sum[i] += share * votes[i];
}

/* A block belongs to the two nearest tones. */
typedef struct {
    int lower;
    float upper_share;
} tone_pair;

static tone_pair tones_of(const mrf_survey *survey, size_t block) {
    const int lower = mrf_min((int)survey->positions[block], MRF_TONE_KNOTS - 2);
    return (tone_pair){lower, survey->positions[block] - (float)lower};
}

void mrf_polls_open(mrf_polls *polls, const mrf_survey *survey, const float *ballots) {
    *polls = (mrf_polls){survey, .ballots = ballots};
    for (size_t row = 0; row < (size_t)survey->down; row++) {
        mrf_polls part = {0}; /* a float would not hold the sum of a million blocks, one by one */
        for (size_t block = row * survey->across; block < (row + 1) * survey->across; block++) {
            const float *ballot = ballots + block * MRF_SURVEY_WIDTH;
            const tone_pair tones = tones_of(survey, block);
            for (int i = 0; i < 2; i++) {
                const float share = i ? tones.upper_share : 1 - tones.upper_share;
                add_votes(part.by_tone[tones.lower + i], ballot + (size_t)ALIKE * VOTES, share);
                polls->voters_by_tone[tones.lower + i] += share;
            }
            add_votes(part.everyone, ballot + (size_t)EVERYONE * VOTES, 1);
        }
        for (int tone = 0; tone < MRF_TONE_KNOTS; tone++)
            add_votes(polls->by_tone[tone], part.by_tone[tone], 1);
        add_votes(polls->everyone, part.everyone, 1);
    }
}

/* Each column's sum is made once, and added to the blocks within its reach. */
static void sum_nearby(const mrf_polls *polls, int poll, int row, float *sums, size_t pitch) {
    const int reach = reaches[poll], across = polls->survey->across;
    const int top = mrf_max(row - reach, 0), bottom = mrf_min(row + reach + 1, polls->survey->down);
    for (int x = 0; x < across; x++) {
        float column[VOTES] = {0};
        for (size_t y = (size_t)top; y < (size_t)bottom; y++)
            add_votes(column, polls->ballots + (y * across + x) * MRF_SURVEY_WIDTH + (size_t)poll * VOTES, 1);
        for (int to = mrf_max(x - reach, 0); to < mrf_min(x + reach + 1, across); to++)
            add_votes(sums + to * pitch + (size_t)poll * VOTES, column, 1);
    }
}

void mrf_polls_sum(const mrf_polls *polls, int row, float *sums, size_t pitch) {
    for (size_t x = 0; x < (size_t)polls->survey->across; x++) {
        float *sum = memset(sums + x * pitch, 0, MRF_SURVEY_WIDTH * sizeof(float));
        const tone_pair tones = tones_of(polls->survey, (size_t)row * polls->survey->across + x);
        add_votes(sum + (size_t)ALIKE * VOTES, polls->by_tone[tones.lower], 1 - tones.upper_share);
        add_votes(sum + (size_t)ALIKE * VOTES, polls->by_tone[tones.lower + 1], tones.upper_share);
        add_votes(sum + (size_t)EVERYONE * VOTES, polls->everyone, 1);
    }
    sum_nearby(polls, NEIGHBOURS, row, sums, pitch);
    sum_nearby(polls, DISTRICT, row, sums, pitch);
}

static int within(int place, int reach, int size) {
    return mrf_min(place + reach + 1, size) - mrf_max(place - reach, 0);
}

float mrf_polls_voters(const mrf_polls *polls, int poll, int row, int column) {
    const mrf_survey *survey = polls->survey;
    if (poll == EVERYONE)
        return (float)survey->across * (float)survey->down;
    if (poll != ALIKE)
        return (float)(within(row, reaches[poll], survey->down) *
                       within(column, reaches[poll], survey->across));
    const tone_pair tones = tones_of(survey, (size_t)row * survey->across + column);
    const float *voters = polls->voters_by_tone + tones.lower;
    return voters[0] + tones.upper_share * (voters[1] - voters[0]);
}
