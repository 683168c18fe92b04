#include "server/image/png/chunks.h"

#include "server/image/byte_order.h"

#include <ctype.h>
#include <isa-l/crc.h>

#define SIGNATURE_BYTES 8

bool chunk_next(const decoding *job, chunk *current) {
    if (current->type && chunk_is(current, "IEND"))
        return false;
    const size_t at =
        current->type ? (size_t)(current->data - job->bytes) + current->size + 4 : SIGNATURE_BYTES;
    if (job->size < at + CHUNK_OVERHEAD)
        return false;
    const size_t size = number_load(job->bytes + at, 4, true);
    if (size > job->size - at - CHUNK_OVERHEAD)
        return false;
    *current = (chunk){job->bytes + at + 4, job->bytes + at + CHUNK_HEADER_BYTES, size};
    return true;
}

/* Four letters, of which the third is a capital. Decoders refuse a file for any other name. */
static bool is_well_named(const chunk *current) {
    return isalpha(current->type[0]) && isalpha(current->type[1]) && isupper(current->type[2]) &&
           isalpha(current->type[3]);
}

bool chunk_is_intact(const chunk *current) {
    return is_well_named(current) && crc32_gzip_refl(0, current->type, current->size + 4) ==
                                         number_load(current->data + current->size, 4, true);
}

void chunk_seal(uint8_t *start, const char *type, size_t size) {
    number_store(start, 4, true, size);
    for (int index = 0; index < 4; index++)
        start[4 + index] = (uint8_t)type[index];
    number_store(start + CHUNK_HEADER_BYTES + size, 4, true, crc32_gzip_refl(0, start + 4, size + 4));
}

bool chunk_append(byte_buffer *file, const char *type, const void *data, size_t size, mrf_error *error) {
    if (!buffer_reserve(file, size + CHUNK_OVERHEAD, error))
        return false;
    memcpy(file->bytes + file->size + CHUNK_HEADER_BYTES, data, size);
    chunk_seal(file->bytes + file->size, type, size);
    file->size += size + CHUNK_OVERHEAD;
    return true;
}
