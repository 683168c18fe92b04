/* The survey: a small network that finds the noise in each block of a picture.
 *
 * Each block's statistics become a state z. Then, in each of a few rounds, every block votes in four polls:
 * among its neighbours, its district, the blocks as bright, and all blocks. It chooses its own weight in
 * each, which is how flat blocks come to speak for textured ones, and it updates z from the polls' results.
 * The first vote in each poll is the block's own guess at the logarithm of the level, and the level that is
 * found is a learned mixture of those results, so it follows the noise over any range. */
#ifndef MRF_NOISE_SURVEY_H
#define MRF_NOISE_SURVEY_H

#include "core/base/context.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/noise/blocks.h"

enum {
    MRF_SURVEY_WIDTH = 64,
    MRF_SURVEY_ROUNDS = 3,
    MRF_SURVEY_POLLS = 4,
    MRF_SURVEY_VOTES = MRF_SURVEY_WIDTH / MRF_SURVEY_POLLS, /* the weight, the level, and free ones */
    MRF_SURVEY_LAYERS = 3 * MRF_SURVEY_ROUNDS + 3,
    MRF_FAULT_SIGNS = 8,
    MRF_CODES = 8,
};

/* What is found of one block. The three that start with `is_` or `has_` are log odds. */
typedef struct {
    float level;                   /* the logarithm of the noise's deviation, as a share of the span */
    float trust[MRF_SURVEY_POLLS]; /* the share that each poll has in it */
    float slope;                   /* of that logarithm in the block, by brightness over contrast */
    float is_clipped;              /* the low pile is noise that was cut off, and no count of zero */
    float is_mosaic, has_faults;
    float shares[3];                      /* the logarithm of each channel's deviation over the level */
    float spectrum[3][MRF_NOISE_BANDS];   /* likewise of each band's */
    float fault_weights[MRF_FAULT_SIGNS]; /* see outliers.h */
    float codes[MRF_CODES];               /* whatever else the stages have learned to ask for */
    float unused[2];                      /* the products work on multiples of 16 */
} mrf_finding;

enum { MRF_FINDING_FLOATS = sizeof(mrf_finding) / sizeof(float) };

/* A row-major matrix among the weights, and after it a bias for each column. */
typedef struct {
    size_t offset;
    int inputs, outputs;
} mrf_layer;

/* The first two layers make z, each round has three (votes, hidden, update), and the last gives findings. */
mrf_layer mrf_survey_layer(int index);

static inline size_t mrf_survey_weight_count(void) {
    return mrf_survey_layer(MRF_SURVEY_LAYERS).offset;
}

/* The weights with which a training starts. */
void mrf_survey_start(mrf_random *random, float *weights);

/* All that a survey computes, with a row of each array for each block. */
typedef struct {
    int across, down;
    const uint8_t *missing; /* NULL, or a byte a pixel: non-zero where the source holds only a guess */
    mrf_block *blocks;
    mrf_block_marks *suspects;
    mrf_finding *findings;
    float *positions; /* among the tones */
    float *statistics, *first_hidden;
    struct {
        float *joined;  /* z, then the polls' results */
        float *ballots; /* for each poll the weight, then the votes times the weight */
        float *hidden;
    } rounds[MRF_SURVEY_ROUNDS];
    float *last; /* z after all rounds, at the pitch of `joined` */
} mrf_survey;

/* Without `is_kept` the rounds share their arrays. The blocks, suspects and findings are the caller's to
 * place. */
mrf_survey mrf_survey_take(mrf_arena *arena, int width, int height, bool is_kept);

/* With no context it runs on the calling thread, which may be within a task, and cannot fail. */
bool mrf_survey_run(const float *weights, const mrf_source *source, const mrf_tones *tones, mrf_isa isa,
                    const mrf_survey *survey, const mrf_context *context, mrf_error *error);

/* Overwrites `gradient`, from the derivatives by the findings of a kept survey, which it uses up. */
void mrf_survey_gradient(const float *weights, const mrf_survey *survey, mrf_finding *d_findings,
                         float *gradient, void *scratch);
size_t mrf_survey_gradient_bytes(int width, int height);

#endif
