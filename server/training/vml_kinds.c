#include "server/training/vml_kinds.h"

#include "core/base/numbers.h"
#include "core/vml/start.h"
#include "core/vml/vml.h"

#include <stdlib.h>

#define DEFAULT_MAP_STEPS 8
#define DEFAULT_ITERATIONS 10
#define MOST_MAP_STEPS 64
#define MOST_ITERATIONS 16
#define DEFAULT_SIDE 5
#define DEFAULT_FILTERS 24

typedef struct {
    int map_steps, iterations, filters, filter_side;
} vml_fields;

#define AT(member) offsetof(vml_fields, member)

static const field fields[] = {
    {"map_steps", FIELD_INT, AT(map_steps), NULL, 1, MOST_MAP_STEPS,
     .help = "The reweighting steps that the model takes."},
    {"iterations", FIELD_INT, AT(iterations), NULL, 1, MOST_ITERATIONS,
     .help = "The solver's iterations in each step."},
    {"filters", FIELD_INT, AT(filters), NULL, 1, MRF_MAX_EXPERTS, .help = "The number of filters."},
    {"filter_side", FIELD_INT, AT(filter_side), NULL, 2, MRF_MAX_FILTER_SIDE,
     .help = "The side of each filter."},
};
static const field_table rd_table = {"recipe field", fields, 2};
static const field_table foe_table = {"recipe field", fields, MRF_COUNT(fields)};

/* The recipe's value, else that of the model to start from, else the default. */
static int choose(int given, int inherited, int usual) {
    return given > 0 ? given : inherited > 0 ? inherited : usual;
}

/* `fresh` is the start when there is no "from", and is released here. */
static mrf_learner *create(mrf_kind kind, mrf_prior *fresh, const vml_fields *options,
                           const learner_setup *setup, mrf_error *error) {
    const mrf_tuning inherited =
        setup->from ? mrf_prior_tuning(setup->from->prior, MRF_REFERENCE_SIGMA) : (mrf_tuning){0};
    const mrf_vml_options chosen = {
        .kind = kind,
        .start = setup->from ? setup->from->prior : fresh,
        .steps = choose(options->map_steps, mrf_min(inherited.steps, MOST_MAP_STEPS), DEFAULT_MAP_STEPS),
        .iterations =
            choose(options->iterations, mrf_min(inherited.iterations, MOST_ITERATIONS), DEFAULT_ITERATIONS),
        .patch = setup->patch,
        .isa = setup->isa,
        .sigma_low = setup->sigma_low,
        .sigma_high = setup->sigma_high};
    mrf_learner *learner = chosen.start ? mrf_vml_learner_new(&chosen, error) : NULL;
    free(fresh);
    return learner;
}

static mrf_learner *create_rd(const void *options, const learner_setup *setup, mrf_error *error) {
    return create(MRF_KIND_RD, setup->from ? NULL : mrf_derivative_prior(error), options, setup, error);
}

static mrf_learner *create_foe(const void *given, const learner_setup *setup, mrf_error *error) {
    const vml_fields *options = given;
    const int side = choose(options->filter_side, 0, DEFAULT_SIDE);
    const int count = choose(options->filters, 0, mrf_min(side * side - 1, DEFAULT_FILTERS));
    if (setup->from && (options->filters > 0 || options->filter_side > 0)) {
        mrf_error_set(error, MRF_INVALID,
                      "the model in 'from' sets the filters; leave out 'filters' and 'filter_side'");
        return NULL;
    }
    if (count * side * side > MRF_MAX_TAPS) {
        mrf_error_set(error, MRF_INVALID, "with a 'filter_side' of %d, 'filters' can be at most %d", side,
                      MRF_MAX_TAPS / (side * side));
        return NULL;
    }
    return create(MRF_KIND_FOE, setup->from ? NULL : mrf_basis_prior(count, side, setup->seed, error),
                  options, setup, error);
}

const training_kind rd_training = {.name = "rd",
                                   .kind = MRF_KIND_RD,
                                   .defaults =
                                       "{\"steps\": 2000, \"batch\": 4, \"patch\": 64, \"rate\": 0.04}",
                                   .defaults_with_from = "{\"steps\": 1000, \"rate\": 0.015}",
                                   .options = &rd_table,
                                   .options_bytes = sizeof(vml_fields),
                                   .create_learner = create_rd};

const training_kind foe_training = {.name = "foe",
                                    .kind = MRF_KIND_FOE,
                                    .defaults =
                                        "{\"steps\": 2000, \"batch\": 4, \"patch\": 64, \"rate\": 0.06}",
                                    .defaults_with_from = "{\"steps\": 1000, \"rate\": 0.015}",
                                    .options = &foe_table,
                                    .options_bytes = sizeof(vml_fields),
                                    .create_learner = create_foe};
