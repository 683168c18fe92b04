#include "server/image/jpeg/picture_index.h"

#include "server/image/byte_order.h"

#define TAG_ENTRIES 0xb002
#define ENTRY_BYTES 16 /* attributes, size and offset, of 4 bytes each, then two links */
#define CLASS_MULTI_FRAME 2

bool picture_index_read(const uint8_t *bytes, size_t size, picture_index *index, mrf_error *error) {
    tag_file file;
    tag_set tags = {0};
    const bool ok =
        !tag_file_open(bytes, size, &file) || tags_read(&file, file.first_directory, &tags, error);
    const tag *entries = tags_find(&tags, TAG_ENTRIES);
    *index = entries ? (picture_index){tags.is_big_endian, entries->origin, entries->size / ENTRY_BYTES}
                     : (picture_index){0};
    tags_free(&tags);
    return ok;
}

bool picture_index_has_views(const picture_index *index, const uint8_t *bytes) {
    for (size_t entry = 1; entry < index->count; entry++) {
        const uint64_t attributes =
            number_load(bytes + index->entries + entry * ENTRY_BYTES, 4, index->is_big_endian);
        if ((attributes >> 16 & 0xff) == CLASS_MULTI_FRAME)
            return true;
    }
    return false;
}

void picture_index_update(const picture_index *index, uint8_t *bytes, size_t first_size, size_t shift) {
    if (index->count)
        number_store(bytes + index->entries + 4, 4, index->is_big_endian, first_size);
    for (size_t entry = 1; entry < index->count; entry++) {
        uint8_t *offset = bytes + index->entries + entry * ENTRY_BYTES + 8;
        number_store(offset, 4, index->is_big_endian, number_load(offset, 4, index->is_big_endian) + shift);
    }
}
