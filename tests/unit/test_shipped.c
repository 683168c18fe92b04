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
