#include "core/base/numbers.h"
#include "server/models/foe_file.h"
#include "server/models/model_json.h"
#include "server/models/picture.h"
#include "server/models/registry.h"
#include "server/support/files.h"
#include "tests/unit/harness.h"
#include "tests/unit/prior_fixtures.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEAD "{'version': 1, 'kind': 'foe', "
#define EXPERT "{'potential': 'lorentzian', 'alpha': 1, 'beta': 0.1, 'filter': [[1, -1]]}"
#define WITH_EXPERT(fields) HEAD "'experts': [" EXPERT ", {" fields "}]}"
#define WITH_FILTER(rows) WITH_EXPERT("'potential': 'lorentzian', 'alpha': 1, 'beta': 1, 'filter': " rows)
#define WITH_FIELDS(fields) HEAD "'experts': [" EXPERT "], " fields "}"

/* Single quotes stand for double ones. */
static json_t *document_of(const char *text) {
    char copy[512];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *document = json_loads(copy, 0, NULL);
    CHECK(document);
    return document;
}

TEST(models_survive_the_round_trip_bit_for_bit) {
    for (mrf_potential_kind kind = MRF_LORENTZIAN; kind <= MRF_GSM; kind++) {
        mrf_error error;
        mrf_model model = {.kind = MRF_KIND_GSM, .prior = test_random_prior(kind, 5, MRF_MAX_FILTER_SIDE, 1)},
                  copy;
        model.prior->tunings[model.prior->tuning_count++] = (mrf_tuning){3.3F, 1 / 3.0F, 0.7F, 0.1F, 9, 4};
        json_t *written = model_to_json(&model, &error);
        char *text = model_document_text(written, &error);
        CHECK_OK(text, error);
        json_t *read = model_document_parse(text, strlen(text), &(mrf_context){0}, &error);
        CHECK_OK(read && model_from_json(read, &copy, &error), error);
        CHECK(copy.kind == model.kind);
        CHECK(memcmp((char *)copy.prior, (char *)model.prior, sizeof(mrf_prior) + 5 * sizeof(mrf_expert)) ==
              0);
        mrf_model_free(&copy);
        mrf_model_free(&model);
        json_decref(read);
        json_decref(written);
        free(text);
    }
}

TEST(models_errors_name_the_field) {
    static const char *const cases[][2] = {
        {"[]", "'version'"},
        {"{'version': 3, 'novelty': 1}", "newer"},
        {"{'version': 1}", "'kind'"},
        {"{'version': 1, 'kind': 'cnn'}", "'kind'"},
        {HEAD "'experts': []}", "'experts'"},
        {WITH_FIELDS("'expert': 1"), "'expert'"},
        {WITH_FIELDS("'training': 1"), "'training'"},
        {WITH_FIELDS("'tuning': {}"), "'tuning'"},
        {WITH_FIELDS("'tuning': [{'sigma': 5}]"), "tuning[0]: the field 'steps'"},
        {WITH_FIELDS("'tuning': [{'sigma': 5, 'steps': 1e9}]"), "'steps'"},
        {WITH_FIELDS("'tuning': [{'sigma': 5, 'steps': 1}, {'sigma': 5, 'steps': 1}]"),
         "tuning[1]: the field 'sigma'"},
        {WITH_EXPERT(""), "experts[1]: the field 'potential'"},
        {WITH_EXPERT("'potential': 'lorentzian', 'alpha': -1"), "'alpha'"},
        {WITH_EXPERT("'potential': 'lorentzian', 'alpha': 1, 'beta': null"), "'beta'"},
        {WITH_EXPERT("'potential': 'lorentzian', 'exponent': 1"), "'exponent'"},
        {WITH_EXPERT("'potential': 'laplacian', 'exponent': 3"), "'exponent'"},
        {WITH_EXPERT("'potential': 'gsm', 'filter': [[1]], 'precisions': [0], 'proportions': [1]"),
         "'precisions'"},
        {WITH_EXPERT("'potential': 'gsm', 'filter': [[1]], 'precisions': [1], 'proportions': [0]"),
         "'proportions'"},
        {WITH_EXPERT("'potential': 'gsm', 'filter': [[1]], 'precisions': [1, 2], 'proportions': [1]"),
         "'proportions'"},
        {WITH_FILTER("[[1, 2], [3]]"), "'filter'"},
        {WITH_FILTER("[1, -1]"), "'filter'"},
        {WITH_FILTER("[[1e300]]"), "'filter'"},
        {WITH_FILTER("[[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]]"), "'filter'"},
    };
    for (size_t i = 0; i < MRF_COUNT(cases); i++) {
        mrf_error error;
        mrf_model model;
        json_t *document = document_of(cases[i][0]);
        CHECK(!model_from_json(document, &model, &error) && error.status == MRF_INVALID);
        CHECK_OK(strstr(error.detail, cases[i][1]), error);
        json_decref(document);
    }
}

TEST(models_foe_files_place_taps_by_their_offsets) {
    static const char text[] = "\xef\xbb\xbf"
                               "2 1\r\n1 1 0 0\r\n-1 0 -1 0\r\n0.5\r\n1 2 3 -6\r\n";
    mrf_error error;
    CHECK(is_foe_file(text, strlen(text)));
    mrf_prior *prior = foe_file_parse(text, strlen(text), &error);
    CHECK_OK(prior, error);
    const float plane[] = {1, 10, 100, 1000};
    const double response = 3 * 1 + 1 * 10 - 6 * 100 + 2 * 1000;
    CHECK_NEAR(mrf_prior_energy(prior, 1, plane, 2, 2), 0.5 * log(1 + response * response / 2), 1e-6);
    free(prior);
}

TEST(models_foe_errors_name_the_cause) {
    static const char *const cases[][2] = {
        {"16 1", "side"},
        {"15 100", "number of filters"},
        {"2.5 1", "whole"},
        {"2 1 0 0 1 1 0 0 1 1", "same x and y"},
        {"2 1 0 2 0 2", "span"},
        {"2 1 0 1 0 1 0 0 1 1\n0,5", "line 2"},
        {"2 1 0 1 0 1 0 0 1 1 1 1 2 nan 4", "tap"},
        {"2 1 0 1 0 1 0 0 1 1 1 1 2 3", "ends"},
        {"2 1 0 1 0 1 0 0 1 1 1 1 2 3 4 5", "more after"},
    };
    for (size_t i = 0; i < MRF_COUNT(cases); i++) {
        mrf_error error;
        CHECK(!foe_file_parse(cases[i][0], strlen(cases[i][0]), &error));
        CHECK_OK(strstr(error.detail, cases[i][1]), error);
    }
}

TEST(models_outlive_their_replacement_and_their_registry) {
    mrf_error error;
    model_registry *registry = model_registry_new(NULL, &error);
    json_t *first = document_of(WITH_FIELDS("'description': 'first'")),
           *second = document_of(WITH_FILTER("[[1]]"));
    CHECK_OK(registry && model_registry_put(registry, "mine", first, false, &error), error);
    const named_model *held = model_registry_acquire(registry, "mine", &error);
    CHECK(!model_registry_put(registry, "mine", second, false, &error) && error.status == MRF_CONFLICT);
    CHECK(!model_registry_put(registry, "rd", second, true, &error) && error.status == MRF_CONFLICT);
    CHECK(!model_registry_remove(registry, "rd", &error) && error.status == MRF_CONFLICT);
    CHECK(!model_registry_put(registry, "../x", second, true, &error) && error.status == MRF_INVALID);
    CHECK(!model_registry_put(registry, "", second, true, &error) && error.status == MRF_INVALID);
    CHECK_OK(model_registry_put(registry, "mine", second, true, &error), error);
    const named_model *newer = model_registry_acquire(registry, "mine", &error);
    CHECK_OK(model_registry_remove(registry, "mine", &error), error);
    CHECK(!model_registry_acquire(registry, "mine", &error) && error.status == MRF_NOT_FOUND);
    model_registry_free(registry);
    CHECK(held->model.prior->expert_count == 1 && strcmp(held->description, "first") == 0);
    CHECK(newer->model.prior->expert_count == 2);
    named_model_release(held);
    named_model_release(newer);
    json_decref(first);
    json_decref(second);
}

/* Opens a registry on a folder that holds one file. */
static model_registry *registry_with_file(const char *name, const char *text, mrf_error *error) {
    char folder[] = "/tmp/mrfd-models-XXXXXX", path[128];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/%s", folder, name);
    CHECK_OK(file_write(path, text, strlen(text), 0600, false, error), *error);
    model_registry *registry = model_registry_new(folder, error);
    CHECK(unlink(path) == 0 && rmdir(folder) == 0);
    return registry;
}

TEST(models_dir_adds_files_and_names_a_bad_one) {
    mrf_error error;
    json_t *document = document_of(WITH_FILTER("[[1]]"));
    char *text = model_document_text(document, &error);
    model_registry *registry = registry_with_file("own.v2.json", text, &error);
    CHECK_OK(registry, error);
    CHECK(!model_registry_remove(registry, "own.v2", &error) && strstr(error.detail, "models_dir"));
    model_registry_free(registry);
    CHECK(!registry_with_file("broken.json", "{", &error) && strstr(error.detail, "broken.json"));
    CHECK(!registry_with_file("Own Model.json", text, &error) && strstr(error.detail, "Own Model.json"));
    CHECK(!registry_with_file("rd.json", text, &error) && strstr(error.detail, "shipped"));
    CHECK_OK(registry = registry_with_file("own.recipe.json", "{}", &error), error);
    model_registry_free(registry);
    free(text);
    json_decref(document);
}

TEST(models_that_are_shipped_all_load_and_have_a_picture) {
    mrf_error error;
    model_registry *registry = model_registry_new(NULL, &error);
    json_t *list = model_registry_list(registry, &error);
    CHECK_OK(json_array_size(list) >= 2, error);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(list, i), "name"));
        const named_model *named = model_registry_acquire(registry, name, &error);
        mrf_image picture;
        CHECK_OK(named && model_picture(&named->model, &picture, &error), error);
        const size_t bytes = mrf_image_row_bytes(&picture) * picture.height;
        CHECK(memchr(picture.samples, 0, bytes) && memchr(picture.samples, 254, bytes));
        CHECK(named->description[0] && strstr(named->text, "\"training\""));
        mrf_image_free(&picture);
        named_model_release(named);
    }
    json_decref(list);
    model_registry_free(registry);
}
