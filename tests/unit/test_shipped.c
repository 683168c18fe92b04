#include "server/models/model_json.h"
#include "server/models/shipped.h"
#include "tests/unit/harness.h"

TEST(shipped_documents_equal_a_plain_parse) {
    const char *const paths[] = {"models/fast.json", "models/rd.json"};
    for (int i = 0; i < 2; i++) {
        const embedded_file *file = embedded_find(paths[i]);
        CHECK(file);
        mrf_error error;
        json_t *quick = shipped_document(file, &error), *plain = json_loads(file->bytes, 0, NULL);
        CHECK_OK(quick, error);
        CHECK(json_equal(quick, plain));
        json_decref(quick);
        json_decref(plain);
    }
}

TEST(shipped_cascades_share_their_surveys) {
    mrf_error error;
    mrf_model quality;
    mrf_surveys own, standard;
    json_t *document = shipped_document(embedded_find("models/quality.json"), &error);
    CHECK_OK(document && model_from_json(document, &quality, &error), error);
    CHECK_OK(surveys_of(&quality, &own, &error) && surveys_of(NULL, &standard, &error), error);
    for (size_t i = 0; i < mrf_survey_weight_count(); i++)
        CHECK(own.grey[i] == standard.grey[i] && own.colour[i] == standard.colour[i]);
    mrf_model_free(&quality);
    json_decref(document);
}
