#include "server/support/json.h"
#include "tests/fuzz/exercise_model.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    mrf_error error;
    mrf_model model;
    json_t *document = json_from_bytes(bytes, size, "the model", &error);
    if (document && model_from_json(document, &model, &error)) {
        free(model_document_text(document, &error));
        exercise_model(&model, size);
        mrf_model_free(&model);
    }
    json_decref(document);
    return 0;
}
