#include "server/image/tags.h"

#include "core/base/numbers.h"
#include "server/image/byte_order.h"

size_t tag_type_bytes(unsigned type) {
    static const uint8_t bytes[] = {
        [TIFF_BYTE] = 1,     [TIFF_ASCII] = 1,     [TIFF_SHORT] = 2,     [TIFF_LONG] = 4,
        [TIFF_RATIONAL] = 8, [TIFF_SBYTE] = 1,     [TIFF_UNDEFINED] = 1, [TIFF_SSHORT] = 2,
        [TIFF_SLONG] = 4,    [TIFF_SRATIONAL] = 8, [TIFF_FLOAT] = 4,     [TIFF_DOUBLE] = 8,
        [TIFF_IFD] = 4,      [TIFF_LONG8] = 8,     [TIFF_SLONG8] = 8,    [TIFF_IFD8] = 8};
    return type < MRF_COUNT(bytes) ? bytes[type] : 0;
}

static bool is_main_tag(const tag *entry, uint16_t id) {
    return entry->group == TAGS_MAIN && entry->id == id;
}

static const tag *find(const tag_set *set, uint16_t id, bool is_second) {
    for (size_t index = tags_count(set); index-- > 0;)
        if (is_main_tag(tags_at(set, index), id) && tags_at(set, index)->is_second == is_second)
            return tags_at(set, index);
    return NULL;
}

const tag *tags_find(const tag_set *set, uint16_t id) {
    return find(set, id, false);
}

const tag *tags_find_second(const tag_set *set, uint16_t id) {
    return find(set, id, true);
}

double tags_number(const tag_set *set, uint16_t id, double otherwise) {
    const tag *entry = tags_find(set, id);
    if (!entry)
        return otherwise;
    const uint8_t *bytes = tag_bytes(set, entry);
    if (entry->type != TIFF_RATIONAL)
        return (double)number_load(bytes, tag_type_bytes(entry->type), set->is_big_endian);
    const double divisor = (double)number_load(bytes + 4, 4, set->is_big_endian);
    return divisor > 0 ? (double)number_load(bytes, 4, set->is_big_endian) / divisor : otherwise;
}

bool tags_add(tag_set *set, tag entry, const void *bytes, mrf_error *error) {
    entry.start = set->values.size;
    return buffer_append(&set->values, bytes, entry.size, error) &&
           buffer_append(&set->entries, &entry, sizeof entry, error);
}

bool tags_put(tag_set *set, uint16_t id, TIFFDataType type, const void *bytes, size_t size,
              mrf_error *error) {
    return tags_add(set, (tag){.id = id, .type = type, .size = size}, bytes, error);
}

bool tags_put_numbers(tag_set *set, uint16_t id, TIFFDataType type, const uint64_t *numbers, size_t count,
                      mrf_error *error) {
    const size_t width = type == TIFF_RATIONAL ? 4 : tag_type_bytes(type);
    if (!tags_put(set, id, type, numbers, count * width, error))
        return false;
    uint8_t *values = set->values.bytes + set->values.size - count * width;
    for (size_t index = 0; index < count; index++)
        number_store(values + index * width, width, set->is_big_endian, numbers[index]);
    return true;
}

bool tags_put_number(tag_set *set, uint16_t id, TIFFDataType type, uint64_t number, mrf_error *error) {
    return tags_put_numbers(set, id, type, &number, 1, error);
}

void tags_remove(tag_set *set, uint16_t id) {
    tag *entries = (tag *)set->entries.bytes;
    size_t kept = 0;
    for (size_t index = 0; index < tags_count(set); index++)
        if (!is_main_tag(&entries[index], id))
            entries[kept++] = entries[index];
    set->entries.size = kept * sizeof(tag);
}

void tags_keep(tag_set *set, tag_filter *passes) {
    tag *entries = (tag *)set->entries.bytes;
    size_t kept = 0;
    for (size_t index = 0; index < tags_count(set); index++)
        if (passes(&entries[index]))
            entries[kept++] = entries[index];
    set->entries.size = kept * sizeof(tag);
}

bool tags_copy(const tag_set *from, tag_filter *passes, tag_set *to, mrf_error *error) {
    to->is_big_endian = from->is_big_endian;
    for (size_t index = 0; index < tags_count(from); index++) {
        const tag *entry = tags_at(from, index);
        if ((!passes || passes(entry)) && !tags_add(to, *entry, tag_bytes(from, entry), error))
            return false;
    }
    return true;
}

void tags_free(tag_set *set) {
    buffer_free(&set->entries);
    buffer_free(&set->values);
}
