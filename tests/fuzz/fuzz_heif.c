#include "tests/fuzz/exercise_picture.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    exercise_picture(bytes, size, PICTURE_HEIC);
    exercise_picture(bytes, size, PICTURE_AVIF);
    return 0;
}
