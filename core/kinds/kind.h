/* What a model can do: one table of functions for each kind. Training, evaluation and requests all reach the
 * solvers through here. */
#ifndef MRF_KINDS_KIND_H
#define MRF_KINDS_KIND_H

#include "core/sample/mmse.h"

/* Every number that is 0 takes its default, so `{.model = model}` is that model's own MAP. */
typedef struct {
    const mrf_model *model;
    mrf_method method;
    bool use_cholesky;
    mrf_structure_cache *structures; /* for use_cholesky; may be NULL */
    float lambda;
    int steps;
    uint64_t seed;
    int chains, max_samples;
} mrf_solve_options;

/* How MMSE went. It stays zeroed for MAP. */
typedef mrf_mmse_report mrf_convergence;

typedef struct {
    int width, height, channels;
    bool has_missing;
    int threads;
} mrf_solve_size;

typedef struct {
    /* It has a prior, so it can inpaint, sample, and take the options of MAP and MMSE. */
    bool is_generative;
    /* Whether it solves pictures of 1, or of 3, channels. */
    bool (*takes)(const mrf_model *model, int channels);
    /* The weights of the survey whose map it goes by, or NULL if it goes by a summary. */
    const float *(*survey)(const mrf_model *model, int channels);
    /* How many pixels away the picture still affects a result. */
    int (*reach)(const mrf_model *model, int channels);
    bool (*solve)(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
                  mrf_convergence *convergence, mrf_error *error);
    size_t (*bytes)(const mrf_solve_options *options, mrf_solve_size size);
    /* Of one core for each sample, to within a factor of about three. */
    double (*seconds)(const mrf_solve_options *options);
    void (*free)(mrf_model *model);
} mrf_kind_table;

extern const mrf_kind_table mrf_prior_table, mrf_cascade_table;

const mrf_kind_table *mrf_table_of(const mrf_model *model);

/* Releases the parts. Accepts a zeroed model. */
void mrf_model_free(mrf_model *model);

/* Solves a grey or colour problem. It fails with MRF_INVALID if a cascade lacks the part for it.
 * `convergence` may be NULL. */
bool mrf_solve(const mrf_solve_options *options, const mrf_problem *problem, const mrf_context *context,
               mrf_convergence *convergence, mrf_error *error);

/* The memory that a solve allocates, if up to `threads` of its tasks run at once. */
size_t mrf_solve_bytes(const mrf_solve_options *options, int width, int height, int channels,
                       bool has_missing, int threads);

#endif
