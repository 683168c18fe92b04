#include "core/base/numbers.h"
#include "server/models/model_json.h"
#include "server/models/shipped.h"
#include "tests/unit/harness.h"

#include <fnmatch.h>

TEST(shipped_models_equal_their_files) {
    int count = 0;
    for (const embedded_file *file = embedded_files; file->path; file++) {
        if (fnmatch("models/*.json", file->path, 0) != 0)
            continue;
        mrf_error error;
        mrf_model built, parsed;
        json_t *outline = shipped_model_read(file, &built, &error), *whole = json_loads(file->bytes, 0, NULL);
        CHECK_OK(outline && model_from_json(whole, &parsed, &error), error);
        json_t *of_built = model_to_json(&built, &error), *of_parsed = model_to_json(&parsed, &error);
        CHECK(json_equal(of_built, of_parsed));
        json_t *documents[] = {outline, whole, of_built, of_parsed};
        for (size_t i = 0; i < MRF_COUNT(documents); i++)
            json_decref(documents[i]);
        mrf_model_free(&built);
        mrf_model_free(&parsed);
        count++;
    }
    CHECK(count > 2);
}

TEST(shipped_cascades_share_their_surveys) {
    mrf_error error;
    mrf_model quality;
    mrf_surveys own, standard;
    json_t *document = shipped_model_read(embedded_find("models/quality.json"), &quality, &error);
    CHECK_OK(document, error);
    CHECK_OK(surveys_of(&quality, &own, &error) && surveys_of(NULL, &standard, &error), error);
    for (size_t i = 0; i < mrf_survey_weight_count(); i++)
        CHECK(own.grey[i] == standard.grey[i] && own.colour[i] == standard.colour[i]);
    mrf_model_free(&quality);
    json_decref(document);
}
