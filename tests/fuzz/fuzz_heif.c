#include "tests/fuzz/exercise_picture.h"

/* libheif does not give dav1d back its 40-byte record of data that it refused. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:libdav1d";
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    exercise_picture(bytes, size, PICTURE_HEIC);
    exercise_picture(bytes, size, PICTURE_AVIF);
    return 0;
}
