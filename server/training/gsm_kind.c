/* Generative priors: scale mixtures by contrastive divergence or basis rotation, and the baselines that are
 * fitted to marginals. */
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cd/gsm_learner.h"
#include "core/cd/marginal_learner.h"
#include "core/cd/patches.h"
#include "core/cd/rotation_learner.h"
#include "core/map/map.h"
#include "server/training/kind.h"

/* The marginal families come in the order of mrf_marginal_family. */
enum { LEARN_FILTERS, LEARN_PAIRWISE, LEARN_ROTATION, FIRST_MARGINAL_FAMILY };

enum { TUNING_SIDE = 32, TUNING_INTERIOR = 20, TUNING_PATCHES = 20 };

typedef struct {
    int prior;
    int filter_side, experts, scales, sweeps;
} gsm_options;

static const field gsm_fields[] = {
    {"prior", FIELD_CHOICE, offsetof(gsm_options, prior), "filters",
     .choices = (const char *const[]){"filters", "pairwise", "rotation", "marginal-fit", "laplacian",
                                      "generalized-laplacian", NULL},
     .help = "What is learned: filters and mixtures, one mixture on first differences, a rotation of "
             "large filters, or a fit to the histogram of first differences."},
    {"filter_side", FIELD_INT, offsetof(gsm_options, filter_side), "3", 2, MRF_MAX_FILTER_SIDE,
     .help = "The side of the learned filters."},
    {"experts", FIELD_INT, offsetof(gsm_options, experts), "8", 3, 64,
     .help = "The number of learned filters."},
    {"scales", FIELD_INT, offsetof(gsm_options, scales), "8", 2, MRF_MAX_SCALES,
     .help = "The number of Gaussians in each mixture."},
    {"sweeps", FIELD_INT, offsetof(gsm_options, sweeps), "30", 1, 1000,
     .help = "The Gibbs sweeps from a patch to its sample."},
};

static const field_table gsm_table = {"recipe field", gsm_fields, MRF_COUNT(gsm_fields)};

static mrf_learner *create_learner(const void *given, const learner_setup *setup, mrf_error *error) {
    const gsm_options *options = given;
    if (options->prior >= LEARN_ROTATION && setup->from) {
        mrf_error_set(error, MRF_INVALID,
                      "a rotation or a fit to the histogram has no use for 'from'; leave it out");
        return NULL;
    }
    if (options->prior >= FIRST_MARGINAL_FAMILY)
        return mrf_marginal_learner_new((mrf_marginal_family)(options->prior - FIRST_MARGINAL_FAMILY),
                                        options->scales, error);
    const mrf_gsm_recipe recipe = {.from = setup->from ? setup->from->prior : NULL,
                                   .filter_side = options->prior == LEARN_PAIRWISE ? 0 : options->filter_side,
                                   .expert_count = options->experts,
                                   .scale_count = options->scales,
                                   .sweeps = options->sweeps,
                                   .patch = setup->patch,
                                   .seed = setup->seed,
                                   .isa = setup->isa};
    return (options->prior == LEARN_ROTATION ? mrf_rotation_learner_new : mrf_gsm_learner_new)(&recipe,
                                                                                               error);
}

/* Tunes λ on a strip of patches from all over the dataset. */
static bool tune_map(mrf_model *model, const mrf_training_picture *pictures, size_t count,
                     const mrf_context *context, mrf_error *error) {
    const int side = mrf_max(TUNING_SIDE, 2 * mrf_prior_reach(model->prior) + TUNING_INTERIOR);
    const size_t pixels = (size_t)side * (size_t)side;
    float *strip = mrf_allocate(TUNING_PATCHES * pixels, sizeof(float));
    if (!strip)
        return mrf_out_of_memory(error);
    mrf_random random = mrf_random_stream(0, 0);
    for (size_t i = 0; i < TUNING_PATCHES; i++)
        mrf_cut_grey_patch(&pictures[i * count / TUNING_PATCHES].clean, side, &random, strip + i * pixels);
    const bool is_tuned = mrf_map_tune_on(model->prior, strip, side, side * TUNING_PATCHES, context, error);
    mrf_free(strip);
    return is_tuned;
}

const training_kind gsm_training = {
    .name = "gsm",
    .kind = MRF_KIND_GSM,
    .defaults = "{\"steps\": 2000, \"batch\": 4, \"patch\": 58, \"rate\": 0.04}",
    .defaults_with_from = "{\"steps\": 500, \"rate\": 0.015}",
    .options = &gsm_table,
    .options_bytes = sizeof(gsm_options),
    .create_learner = create_learner,
    .finish = tune_map,
};
