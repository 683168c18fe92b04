#include "server/image/png/chunks.h"
#include "tests/fuzz/exercise_picture.h"

/* The checksums are mended, or no changed chunk would be looked at. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    uint8_t *mended = size ? malloc(size) : NULL;
    if (!mended)
        return 0;
    const decoding file = {.bytes = memcpy(mended, bytes, size), .size = size};
    for (chunk current = {0}; chunk_next(&file, &current);)
        chunk_seal(mended + (current.data - mended) - CHUNK_HEADER_BYTES, (const char *)current.type,
                   current.size);
    exercise_picture(mended, size, PICTURE_PNG);
    free(mended);
    return 0;
}
