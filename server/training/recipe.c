#include "server/training/recipe.h"

#include "core/base/numbers.h"
#include "server/support/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(recipe, member)

static const field common_fields[] = {
    {"version", FIELD_INT, AT(version), "1", 1, 1, .help = "The version of the recipe format."},
    {"kind", FIELD_TEXT, AT(kind_name), .help = "The kind of model."},
    {"name", FIELD_TEXT, AT(name), .help = "The name of the trained model."},
    {"replace", FIELD_BOOL, AT(replace), .help = "Replace a model of that name."},
    {"dataset", FIELD_TEXT, AT(dataset), .help = "The dataset of a training job."},
    {"from", FIELD_TEXT, AT(from), .help = "The model to start from."},
    {"description", FIELD_TEXT, AT(description), .help = "The trained model's description."},
    {"data", FIELD_TEXT, AT(data), .help = "The source of the pictures, as the model should credit it."},
    {"sigma", FIELD_JSON, AT(sigma), "[2, 75]", .help = "The level of white noise, or the ends of a range."},
    {"clipped_share", FIELD_NUMBER, AT(clipped_share), "0", 0, 1,
     .help = "The share of examples with rounded and clipped white noise."},
    {"camera_share", FIELD_NUMBER, AT(camera_share), "0", 0, 1,
     .help = "The share of examples with synthetic sensor noise."},
    {"drawn_share", FIELD_NUMBER, AT(drawn_share), "0", 0, 1,
     .help = "The share of examples that are drawn over with text and lines."},
    {"upload_share", FIELD_NUMBER, AT(upload_share), NULL, 0, 1,
     .help = "For a cascade, the share of examples that may be any simulated upload. The other shares divide "
             "the rest."},
    {"steps", FIELD_INT, AT(steps), "1000", 1, 1e8, .help = "The number of updates."},
    {"max_seconds", FIELD_NUMBER, AT(max_seconds), NULL, 0.01, 1e8, .help = "End after this time."},
    {"batch", FIELD_INT, AT(batch), "8", 1, 256, .help = "Examples in each update."},
    {"patch", FIELD_INT, AT(patch), "48", 16, 256, .help = "The side of an example, in pixels."},
    {"rate", FIELD_NUMBER, AT(rate), "0.003", 0, 1e6, .help = "The highest learning rate."},
    {"warmup_steps", FIELD_INT, AT(warmup_steps), "20", 1, 1e8,
     .help = "The rate rises over these first steps."},
    {"decay_steps", FIELD_INT, AT(decay_steps), NULL, 1, 1e8,
     .help = "The rate falls over these last steps, or over all."},
    {"gradient_limit", FIELD_NUMBER, AT(gradient_limit), "1e30", 1e-9, 1e30,
     .help = "A longer gradient is cut to this norm."},
    {"seed", FIELD_SIZE, AT(seed), "1", 0, 0x1p53, .help = "Fixes the start, the patches and the noise."},
};

static const field_table common_table = {"recipe field", common_fields, MRF_COUNT(common_fields)};

static const training_kind *find_kind(const json_t *document, mrf_error *error) {
    const char *name = json_string_value(json_object_get(document, "kind"));
    char known[128] = "";
    for (const training_kind *const *kind = training_kinds; *kind; kind++) {
        if (name && strcmp(name, (*kind)->name) == 0)
            return *kind;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", known[0] ? ", " : "",
                 (*kind)->name);
    }
    mrf_error_set(error, MRF_INVALID, "a recipe is a JSON object whose 'kind' is one of %s", known);
    return NULL;
}

static bool set_field(recipe *plan, const char *name, const json_t *value, mrf_error *error) {
    if (json_is_null(value) && fields_find(&common_table, name, error))
        return true; /* the kind's default stays */
    if (fields_find(plan->kind->options, name, error))
        return fields_set_json(plan->kind->options, plan->options, name, value, error);
    if (fields_find(&common_table, name, error))
        return fields_set_json(&common_table, plan, name, value, error);
    for (size_t i = 0; i < plan->kind->options->count; i++) {
        const size_t used = strlen(error->detail);
        snprintf(error->detail + used, sizeof error->detail - used, ", %s",
                 plan->kind->options->fields[i].name);
    }
    return false;
}

static bool set_fields(recipe *plan, const json_t *object, mrf_error *error) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, name, value) {
        if (!set_field(plan, name, value, error))
            return false;
    }
    return true;
}

static bool set_defaults(recipe *plan, const char *text, mrf_error *error) {
    json_t *defaults = json_from_text(text ? text : "{}", 0);
    const bool ok = defaults ? set_fields(plan, defaults, error) : mrf_out_of_memory(error);
    json_decref(defaults);
    return ok;
}

static bool describe_examples(recipe *plan, mrf_error *error) {
    const bool is_range = json_array_size(plan->sigma) == 2;
    const double low = json_number_value(is_range ? json_array_get(plan->sigma, 0) : plan->sigma);
    const double high = json_number_value(is_range ? json_array_get(plan->sigma, 1) : plan->sigma);
    if (!(low >= 0.1 && low <= high && high <= 255))
        return mrf_fail(
            error, MRF_INVALID,
            "the recipe field 'sigma' must be a number from 0.1 to 255, or a range such as [2, 75]");
    if (plan->clipped_share + plan->camera_share > 1)
        return mrf_fail(error, MRF_INVALID,
                        "the recipe fields 'clipped_share' and 'camera_share' must add up to at most 1");
    plan->examples =
        (mrf_example_recipe){plan->patch,
                             (float)low,
                             (float)high,
                             (float)plan->clipped_share,
                             (float)plan->camera_share,
                             (float)plan->drawn_share,
                             .upload_share = isnan(plan->upload_share) ? 0 : (float)plan->upload_share};
    return true;
}

bool recipe_read(const json_t *document, recipe *plan, mrf_error *error) {
    *plan = (recipe){0};
    if (!fields_initialise(&common_table, plan, error) || !(plan->kind = find_kind(document, error)))
        return false;
    if (!(plan->options = calloc(1, plan->kind->options_bytes)))
        return mrf_out_of_memory(error);
    const bool has_from = json_is_string(json_object_get(document, "from"));
    return fields_initialise(plan->kind->options, plan->options, error) &&
           set_defaults(plan, plan->kind->defaults, error) &&
           (!has_from || set_defaults(plan, plan->kind->defaults_with_from, error)) &&
           set_fields(plan, document, error) && describe_examples(plan, error);
}

void recipe_free(recipe *plan) {
    if (plan->options)
        fields_free(plan->kind->options, plan->options);
    free(plan->options);
    fields_free(&common_table, plan);
}

json_t *recipe_to_json(const recipe *plan) {
    json_t *document = fields_to_json(&common_table, plan);
    if (json_object_update_new(document, fields_to_json(plan->kind->options, plan->options))) {
        json_decref(document);
        return NULL;
    }
    json_object_del(document, "replace");
    json_object_del(document, "description");
    return document;
}

mrf_learner *recipe_create_learner(const recipe *plan, const mrf_model *from, const mrf_model *surveyor,
                                   bool is_mostly_colour, mrf_isa isa, mrf_error *error) {
    if (from && from->kind != plan->kind->kind) {
        mrf_error_set(error, MRF_INVALID, "'from' must name a model of the recipe's kind, %s",
                      plan->kind->name);
        return NULL;
    }
    const learner_setup setup = {from,
                                 plan->patch,
                                 plan->examples.sigma_low,
                                 plan->examples.sigma_high,
                                 is_mostly_colour,
                                 (uint64_t)plan->seed,
                                 isa,
                                 surveyor};
    return plan->kind->create_learner(plan->options, &setup, error);
}

float recipe_rate(const recipe *plan, int step, double seconds) {
    const int decay_steps = plan->decay_steps == FIELD_UNSET ? plan->steps : plan->decay_steps;
    double share = fmin(1, (double)(plan->steps - step) / decay_steps);
    if (!isnan(plan->max_seconds))
        share = fmin(share, 1 - seconds / plan->max_seconds);
    return (float)(plan->rate * share * fmin(1, (step + 1.0) / plan->warmup_steps));
}
