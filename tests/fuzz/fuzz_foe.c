#include "server/models/foe_file.h"
#include "tests/fuzz/exercise_model.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    mrf_error error;
    mrf_model model = {.kind = MRF_KIND_FOE};
    if (is_foe_file(bytes, size) && (model.prior = foe_file_parse(bytes, size, &error)))
        exercise_model(&model, size);
    mrf_model_free(&model);
    return 0;
}
