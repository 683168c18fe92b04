#include "core/base/numbers.h"
#include "core/cascade/learner.h"
#include "server/models/cascade_json.h"
#include "server/models/shipped.h"
#include "server/training/kind.h"

typedef struct {
    int part, hidden, added_stages, dropped_stages, survey;
    bool narrow;
    json_t *stages;
} cascade_options;

enum { PART_GREY, PART_COLOUR };
static const char *const part_names[] = {"grey", "colour", NULL};
enum { SURVEY_KEPT, SURVEY_TRAINED, SURVEY_NEW };
static const char *const survey_names[] = {"keep", "train", "new", NULL};

static const field cascade_fields[] = {
    {"part", FIELD_CHOICE, offsetof(cascade_options, part), .choices = part_names,
     .help = "The part to train; by default the one that most of the pictures need."},
    {"hidden", FIELD_INT, offsetof(cascade_options, hidden), "16", 0, MRF_CASCADE_MOST_HIDDEN,
     .help = "The hidden planes of a new part."},
    {"stages", FIELD_JSON, offsetof(cascade_options, stages),
     "[[4, 48, 16], [2, 32, 16], [4, 48, 16], [2, 32, 16]]",
     .help = "The stages of a new part, each [stride, filters, groups]."},
    {"added_stages", FIELD_INT, offsetof(cascade_options, added_stages), "0", 0, MRF_CASCADE_MOST_STAGES,
     .help = "Deepens the part of 'from' by repeating this many of its stages."},
    {"dropped_stages", FIELD_INT, offsetof(cascade_options, dropped_stages), NULL, 0, MRF_CASCADE_MOST_STAGES,
     .help = "Shortens the part of 'from' by this many stages in its middle."},
    {"narrow", FIELD_BOOL, offsetof(cascade_options, narrow), "false",
     .help = "Narrows the part of 'from' to 'stages', by dropping the filters and groups that matter least."},
    {"survey", FIELD_CHOICE, offsetof(cascade_options, survey), "keep", .choices = survey_names,
     .help = "Whether the survey of the noise stays as it is, is trained further, or starts anew."},
};
static const field_table cascade_table = {"recipe field", cascade_fields, MRF_COUNT(cascade_fields)};

static mrf_learner *create_learner(const void *record, const learner_setup *setup, mrf_error *error) {
    const cascade_options *options = record;
    const bool is_colour =
        options->part == FIELD_UNSET ? setup->is_mostly_colour : options->part == PART_COLOUR;
    mrf_surveys surveys = {0};
    if (options->survey != SURVEY_NEW &&
        !surveys_of(setup->surveyor ? setup->surveyor : setup->from, &surveys, error))
        return NULL;
    mrf_cascade_training training = {{.channels = is_colour ? 3 : 1, .hidden = options->hidden},
                                     setup->from,
                                     setup->patch,
                                     setup->seed,
                                     setup->isa,
                                     options->added_stages - mrf_max(options->dropped_stages, 0),
                                     is_colour ? surveys.colour : surveys.grey,
                                     options->survey != SURVEY_KEPT,
                                     options->narrow};
    return cascade_stages_from_json(options->stages, &training.shape, error)
               ? mrf_cascade_learner_new(&training, error)
               : NULL;
}

const training_kind cascade_kind = {
    .name = "cascade",
    .kind = MRF_KIND_CASCADE,
    .defaults =
        "{\"steps\": 20000, \"patch\": 48, \"rate\": 0.005, \"warmup_steps\": 100, \"gradient_limit\": 0.5, "
        "\"sigma\": [1, 80], \"clipped_share\": 0.1, \"camera_share\": 0.25, \"drawn_share\": 0.03}",
    .defaults_with_from = "{\"steps\": 10000, \"rate\": 0.001, \"warmup_steps\": 30, \"upload_share\": 0.3}",
    .options = &cascade_table,
    .options_bytes = sizeof(cascade_options),
    .create_learner = create_learner,
};
