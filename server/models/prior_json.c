#include "server/models/prior_json.h"

#include "core/base/numbers.h"
#include "core/map/map.h"
#include "server/support/fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const potential_names[] = {"lorentzian", "laplacian", "gsm", NULL};

typedef struct {
    json_t *filter, *precisions, *proportions;
    int potential;
    double alpha, beta, exponent;
} expert_record;

/* Ordered so that each kind of potential has a run of these as its fields. */
static const field expert_fields[] = {
    {"exponent", FIELD_NUMBER, offsetof(expert_record, exponent), .low = 0.01, .high = 2},
    {"alpha", FIELD_NUMBER, offsetof(expert_record, alpha), .low = PRIOR_SMALLEST_ALPHA,
     .high = PRIOR_LARGEST_ALPHA},
    {"beta", FIELD_NUMBER, offsetof(expert_record, beta), .low = 1e-6, .high = 1e4},
    {"potential", FIELD_CHOICE, offsetof(expert_record, potential), .choices = potential_names},
    {"filter", FIELD_JSON, .offset = offsetof(expert_record, filter)},
    {"precisions", FIELD_JSON, .offset = offsetof(expert_record, precisions)},
    {"proportions", FIELD_JSON, .offset = offsetof(expert_record, proportions)},
};
static const field_table any_expert = {"field", expert_fields, MRF_COUNT(expert_fields)};
static const field_table expert_tables[] = {
    [MRF_LORENTZIAN] = {"Lorentzian field", expert_fields + 1, 4},
    [MRF_LAPLACIAN] = {"Laplacian field", expert_fields, 5},
    [MRF_GSM] = {"GSM field", expert_fields + 3, 4},
};

typedef struct {
    double sigma, gain, lambda, blur;
    int steps, iterations;
} tuning_record;

static const field tuning_fields[] = {
    {"sigma", FIELD_NUMBER, offsetof(tuning_record, sigma), .low = 0.01, .high = 1000},
    {"gain", FIELD_NUMBER, offsetof(tuning_record, gain), "1", .low = 1e-4, .high = 100},
    {"lambda", FIELD_NUMBER, offsetof(tuning_record, lambda), "1", .low = MRF_MIN_LAMBDA,
     .high = MRF_MAX_LAMBDA},
    {"blur", FIELD_NUMBER, offsetof(tuning_record, blur), "0", .low = 0, .high = 1},
    {"steps", FIELD_INT, offsetof(tuning_record, steps), .low = 1, .high = MRF_MAX_STEPS},
    {"iterations", FIELD_INT, offsetof(tuning_record, iterations), "0", .low = 0, .high = MRF_MAX_ITERATIONS},
};
static const field_table tuning_table = {"field", tuning_fields, MRF_COUNT(tuning_fields)};

/* Says in which element of an array the error lies, and is false. */
static bool blame(const char *array, size_t index, mrf_error *error) {
    const mrf_error cause = *error;
    return mrf_fail(error, cause.status, "%s[%zu]: %s", array, index, cause.detail);
}

/* Reads an object in which every field without a default is required. */
static bool read_whole(const field_table *table, void *record, const json_t *object, mrf_error *error) {
    if (!fields_set_object(table, record, object, error))
        return false;
    for (const field *entry = table->fields; entry < table->fields + table->count; entry++) {
        const json_t *value = json_object_get(object, entry->name);
        if (!entry->initial && (!value || json_is_null(value)))
            return mrf_fail(error, MRF_INVALID, "the field '%s' is missing", entry->name);
    }
    return true;
}

static bool read_numbers(const json_t *array, size_t count, double low, double high, float *numbers) {
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_array_get(array, i);
        if (!json_is_number(value) || json_number_value(value) < low || json_number_value(value) > high)
            return false;
        numbers[i] = (float)json_number_value(value);
    }
    return count > 0 && json_array_size(array) == count;
}

static bool read_filter(const json_t *rows, mrf_expert *expert, mrf_error *error) {
    const size_t height = json_array_size(rows), width = json_array_size(json_array_get(rows, 0));
    bool ok = height >= 1 && height <= MRF_MAX_FILTER_SIDE && width <= MRF_MAX_FILTER_SIDE;
    for (size_t v = 0; ok && v < height; v++)
        ok = read_numbers(json_array_get(rows, v), width, -PRIOR_LARGEST_TAP, PRIOR_LARGEST_TAP,
                          expert->taps + v * width);
    expert->width = (int)width;
    expert->height = (int)height;
    return ok || mrf_fail(error, MRF_INVALID,
                          "the field 'filter' must be 1 to %d rows of equal length, each of 1 to %d numbers "
                          "from -%d to %d",
                          MRF_MAX_FILTER_SIDE, MRF_MAX_FILTER_SIDE, PRIOR_LARGEST_TAP, PRIOR_LARGEST_TAP);
}

static bool read_mixture(const expert_record *record, mrf_potential *mixture, mrf_error *error) {
    const size_t count = json_array_size(record->precisions);
    if (count > MRF_MAX_SCALES || !read_numbers(record->precisions, count, 1e-12, 1e8, mixture->precisions))
        return mrf_fail(error, MRF_INVALID,
                        "the field 'precisions' must be 1 to %d numbers from 1e-12 to 1e8", MRF_MAX_SCALES);
    double sum = 0;
    const bool is_list = read_numbers(record->proportions, count, 0, 1, mixture->proportions);
    for (size_t j = 0; j < count; j++)
        sum += mixture->proportions[j];
    mixture->scale_count = (int)count;
    return (is_list && fabs(sum - 1) < 0.01) ||
           mrf_fail(
               error, MRF_INVALID,
               "the field 'proportions' must be a number from 0 to 1 for each precision, adding up to 1");
}

static bool read_expert(const json_t *object, mrf_expert *expert, mrf_error *error) {
    expert_record record;
    bool ok = fields_initialise(&any_expert, &record, error) &&
              fields_set_object(&any_expert, &record, object, error) &&
              (record.potential != FIELD_UNSET ||
               mrf_fail(error, MRF_INVALID,
                        "the field 'potential' is missing; give lorentzian, laplacian or gsm")) &&
              read_whole(&expert_tables[record.potential], &record, object, error) &&
              read_filter(record.filter, expert, error);
    if (ok && record.potential == MRF_GSM) {
        expert->potential.kind = MRF_GSM;
        ok = read_mixture(&record, &expert->potential, error);
    } else if (ok) {
        expert->potential =
            (mrf_potential){.kind = record.potential,
                            .alpha = (float)record.alpha,
                            .beta = (float)record.beta,
                            .exponent = record.potential == MRF_LAPLACIAN ? (float)record.exponent : 0};
    }
    fields_free(&any_expert, &record);
    return ok;
}

static bool read_tuning(const json_t *object, float sigma_before, mrf_tuning *tuning, mrf_error *error) {
    tuning_record record;
    if (!fields_initialise(&tuning_table, &record, error) ||
        !read_whole(&tuning_table, &record, object, error))
        return false;
    *tuning = (mrf_tuning){(float)record.sigma, (float)record.gain, (float)record.lambda,
                           (float)record.blur,  record.steps,       record.iterations};
    return tuning->sigma > sigma_before ||
           mrf_fail(error, MRF_INVALID, "the field 'sigma' must be above that of the entry before");
}

static bool read_prior(const json_t *experts, const json_t *tuning, mrf_prior *prior, mrf_error *error) {
    for (size_t i = 0; i < json_array_size(experts); i++)
        if (!read_expert(json_array_get(experts, i), &prior->experts[i], error))
            return blame("experts", i, error);
    if (mrf_prior_taps(prior) > MRF_MAX_TAPS)
        return mrf_fail(error, MRF_INVALID, "the filters in 'experts' hold %d numbers, and the limit is %d",
                        mrf_prior_taps(prior), MRF_MAX_TAPS);
    if (tuning && (!json_is_array(tuning) || json_array_size(tuning) > MRF_MAX_TUNINGS))
        return mrf_fail(error, MRF_INVALID, "the field 'tuning' must be an array of up to %d objects",
                        MRF_MAX_TUNINGS);
    prior->tuning_count = (int)json_array_size(tuning);
    for (size_t i = 0; i < json_array_size(tuning); i++)
        if (!read_tuning(json_array_get(tuning, i), i ? prior->tunings[i - 1].sigma : 0, &prior->tunings[i],
                         error))
            return blame("tuning", i, error);
    return true;
}

mrf_prior *prior_from_json(const json_t *experts, const json_t *tuning, mrf_error *error) {
    const size_t count = json_array_size(experts);
    if (count < 1 || count > MRF_MAX_EXPERTS) {
        mrf_error_set(error, MRF_INVALID, "the field 'experts' must be an array of 1 to %d objects",
                      MRF_MAX_EXPERTS);
        return NULL;
    }
    mrf_prior *prior = mrf_prior_new((int)count, error);
    if (prior && read_prior(experts, tuning, prior, error))
        return prior;
    free(prior);
    return NULL;
}

/* The shortest decimal that reads back as the same float. */
static double shortest(float value) {
    char text[32];
    for (int digits = 6; digits < 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((float)strtod(text, NULL) == value)
            return strtod(text, NULL);
    }
    return value;
}

/* Takes both references. A NULL in either gives NULL. */
static json_t *appended(json_t *array, json_t *element) {
    if (json_array_append_new(array, element) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *numbers_to_json(const float *numbers, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        array = appended(array, json_real(shortest(numbers[i])));
    return array;
}

static json_t *expert_to_json(const mrf_expert *expert) {
    const mrf_potential *potential = &expert->potential;
    const char *name = potential_names[potential->kind];
    json_t *filter = json_array();
    for (int v = 0; v < expert->height; v++)
        filter = appended(filter, numbers_to_json(expert->taps + v * expert->width, expert->width));
    if (potential->kind == MRF_GSM)
        return json_pack("{ss so so so}", "potential", name, "precisions",
                         numbers_to_json(potential->precisions, potential->scale_count), "proportions",
                         numbers_to_json(potential->proportions, potential->scale_count), "filter", filter);
    if (potential->kind == MRF_LAPLACIAN)
        return json_pack("{ss sf sf sf so}", "potential", name, "alpha", shortest(potential->alpha), "beta",
                         shortest(potential->beta), "exponent", shortest(potential->exponent), "filter",
                         filter);
    return json_pack("{ss sf sf so}", "potential", name, "alpha", shortest(potential->alpha), "beta",
                     shortest(potential->beta), "filter", filter);
}

static json_t *tuning_to_json(const mrf_tuning *tuning) {
    const tuning_record record = {shortest(tuning->sigma), shortest(tuning->gain), shortest(tuning->lambda),
                                  shortest(tuning->blur),  tuning->steps,          tuning->iterations};
    return fields_to_json(&tuning_table, &record);
}

bool prior_to_json(const mrf_prior *prior, json_t *document, mrf_error *error) {
    json_t *experts = json_array(), *tuning = json_array();
    for (int i = 0; i < prior->expert_count; i++)
        experts = appended(experts, expert_to_json(&prior->experts[i]));
    for (int i = 0; i < prior->tuning_count; i++)
        tuning = appended(tuning, tuning_to_json(&prior->tunings[i]));
    const bool has_experts = json_object_set_new(document, "experts", experts) == 0;
    return (json_object_set_new(document, "tuning", tuning) == 0 && has_experts) || mrf_out_of_memory(error);
}
