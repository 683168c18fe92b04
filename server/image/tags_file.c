/* Directories as they lie in a file (TIFF 6.0, section 2). BigTIFF widens counts and offsets to 8 bytes. */
#include "server/image/tags.h"

#include "server/image/byte_order.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ENTRIES 4096 /* in one directory, as in libtiff */
#define GROUP_COUNT 4

typedef struct {
    size_t count_bytes, word_bytes, entry_bytes;
} directory_layout;

/* The tag that leads to each group after the main one. Children come after their parents. */
static const struct {
    tag_group parent;
    uint16_t id;
} pointers[GROUP_COUNT] = {[TAGS_EXIF] = {TAGS_MAIN, TIFFTAG_EXIFIFD},
                           [TAGS_GPS] = {TAGS_MAIN, TIFFTAG_GPSIFD},
                           [TAGS_INTEROPERABILITY] = {TAGS_EXIF, TIFFTAG_INTEROPERABILITYIFD}};

static directory_layout layout_of(bool is_bigtiff) {
    return is_bigtiff ? (directory_layout){8, 8, 20} : (directory_layout){2, 4, 12};
}

bool tag_file_open(const uint8_t *bytes, size_t size, tag_file *file) {
    if (size < 16 || (memcmp(bytes, "II", 2) != 0 && memcmp(bytes, "MM", 2) != 0))
        return false;
    const bool is_big_endian = bytes[0] == 'M';
    const uint64_t version = number_load(bytes + 2, 2, is_big_endian);
    const size_t word = layout_of(version == TIFF_VERSION_BIG).word_bytes;
    *file = (tag_file){bytes, size, is_big_endian, version == TIFF_VERSION_BIG,
                       number_load(bytes + word, word, is_big_endian)};
    return version == TIFF_VERSION_CLASSIC || version == TIFF_VERSION_BIG;
}

/* The value of the entry at `at`, or NULL if it is empty or lies outside the file. */
static const uint8_t *parse_entry(const tag_file *file, const uint8_t *at, tag *entry) {
    const size_t word = layout_of(file->is_bigtiff).word_bytes;
    const unsigned type = (unsigned)number_load(at + 2, 2, file->is_big_endian);
    const uint64_t count = number_load(at + 4, word, file->is_big_endian);
    if (count == 0 || count > file->size || tag_type_bytes(type) == 0)
        return NULL;
    entry->id = (uint16_t)number_load(at, 2, file->is_big_endian);
    entry->type = (TIFFDataType)type;
    entry->size = count * tag_type_bytes(type);
    if (entry->size <= word)
        return at + 4 + word;
    const uint64_t offset = number_load(at + 4 + word, word, file->is_big_endian);
    return offset <= file->size && entry->size <= file->size - offset ? file->bytes + offset : NULL;
}

static tag_group group_behind(const tag *entry) {
    for (tag_group group = TAGS_EXIF; group < GROUP_COUNT; group++)
        if (pointers[group].parent == entry->group && pointers[group].id == entry->id)
            return group;
    return TAGS_MAIN;
}

static bool read_group(const tag_file *file, tag_group group, uint64_t offsets[GROUP_COUNT], tag_set *set,
                       mrf_error *error) {
    const directory_layout layout = layout_of(file->is_bigtiff);
    if (offsets[group] == 0 || offsets[group] > file->size - layout.count_bytes)
        return true;
    const uint64_t count = number_load(file->bytes + offsets[group], layout.count_bytes, file->is_big_endian);
    size_t at = offsets[group] + layout.count_bytes;
    for (size_t index = 0; index < count && index < MAX_ENTRIES && layout.entry_bytes <= file->size - at;
         index++, at += layout.entry_bytes) {
        tag entry = {.group = group};
        const uint8_t *value = parse_entry(file, file->bytes + at, &entry);
        /* Only values that overlap could add up to more than the file. */
        if (!value || set->values.size + entry.size > file->size)
            continue;
        entry.origin = (size_t)(value - file->bytes);
        entry.is_second =
            group == TAGS_MAIN && entry.id == TIFFTAG_IMAGEDESCRIPTION && tags_find(set, entry.id);
        if (group_behind(&entry) != TAGS_MAIN)
            offsets[group_behind(&entry)] =
                number_load(value, tag_type_bytes(entry.type), file->is_big_endian);
        else if (!tags_add(set, entry, value, error))
            return false;
    }
    return true;
}

bool tags_read(const tag_file *file, uint64_t offset, tag_set *set, mrf_error *error) {
    uint64_t offsets[GROUP_COUNT] = {offset};
    set->is_big_endian = file->is_big_endian;
    for (tag_group group = TAGS_MAIN; group < GROUP_COUNT; group++)
        if (!read_group(file, group, offsets, set, error))
            return false;
    return true;
}

bool tags_write_header(bool is_big_endian, bool is_bigtiff, byte_buffer *file, size_t *link,
                       mrf_error *error) {
    uint8_t header[16] = {0};
    header[0] = header[1] = is_big_endian ? 'M' : 'I';
    number_store(header + 2, 2, is_big_endian, is_bigtiff ? TIFF_VERSION_BIG : TIFF_VERSION_CLASSIC);
    number_store(header + 4, 2, is_big_endian, is_bigtiff ? 8 : 0);
    *link = layout_of(is_bigtiff).word_bytes;
    return buffer_append(file, header, 2 * *link, error);
}

static int place_of(const tag *entry) {
    return 2 * entry->id + entry->is_second;
}

/* By number, and the later of two equal tags first. */
static int compare_tags(const void *first, const void *second) {
    const tag *a = first;
    const tag *b = second;
    return place_of(a) != place_of(b) ? place_of(a) - place_of(b)
                                      : (a->start < b->start) - (a->start > b->start);
}

/* Lists a group's tags in the order of a directory, once each. */
static size_t select_group(const tag_set *set, tag_group group, bool is_bigtiff, tag *selected) {
    size_t count = 0;
    for (size_t index = 0; index < tags_count(set); index++)
        if (tags_at(set, index)->group == group && (is_bigtiff || tags_at(set, index)->type < TIFF_LONG8))
            selected[count++] = *tags_at(set, index);
    qsort(selected, count, sizeof *selected, compare_tags);
    size_t distinct = 0;
    for (size_t index = 0; index < count; index++)
        if (distinct == 0 || place_of(&selected[index]) != place_of(&selected[distinct - 1]))
            selected[distinct++] = selected[index];
    return distinct;
}

/* Adds zeros, and one more where needed to end on an even offset. */
static bool append_zeros(byte_buffer *file, size_t count, mrf_error *error) {
    count += (file->size + count) % 2;
    if (!buffer_reserve(file, count, error))
        return false;
    memset(file->bytes + file->size, 0, count);
    file->size += count;
    return true;
}

static bool write_entry(const tag_set *set, const tag *entry, size_t word, size_t at, byte_buffer *file,
                        mrf_error *error) {
    uint8_t *fields = file->bytes + at;
    number_store(fields, 2, set->is_big_endian, entry->id);
    number_store(fields + 2, 2, set->is_big_endian, entry->type);
    number_store(fields + 4, word, set->is_big_endian, entry->size / tag_type_bytes(entry->type));
    if (entry->size <= word) {
        memcpy(fields + 4 + word, tag_bytes(set, entry), entry->size);
        return true;
    }
    number_store(fields + 4 + word, word, set->is_big_endian, file->size);
    return buffer_append(file, tag_bytes(set, entry), entry->size, error) && append_zeros(file, 0, error);
}

/* Appends one directory. `link` becomes the place of its offset to the next, or 0 if the group is empty. */
static bool write_group(const tag_set *set, tag_group group, bool is_bigtiff, byte_buffer *file, size_t *link,
                        mrf_error *error) {
    const directory_layout layout = layout_of(is_bigtiff);
    tag *selected = calloc(tags_count(set) + 1, sizeof *selected);
    if (!selected)
        return mrf_out_of_memory(error);
    const size_t count = select_group(set, group, is_bigtiff, selected);
    const size_t start = file->size;
    const size_t table_bytes = layout.count_bytes + count * layout.entry_bytes;
    *link = count ? start + table_bytes : 0;
    bool ok = count == 0 || append_zeros(file, table_bytes + layout.word_bytes, error);
    if (ok && count)
        number_store(file->bytes + start, layout.count_bytes, set->is_big_endian, count);
    for (size_t index = 0; ok && index < count; index++)
        ok = write_entry(set, &selected[index], layout.word_bytes,
                         start + layout.count_bytes + index * layout.entry_bytes, file, error);
    free(selected);
    return ok;
}

/* Children are written first, so that their parents know where they are. */
bool tags_write(const tag_set *set, bool is_bigtiff, byte_buffer *file, size_t *link, mrf_error *error) {
    const size_t word = layout_of(is_bigtiff).word_bytes;
    const size_t previous_link = *link;
    tag_set linked = {0};
    bool ok = tags_copy(set, NULL, &linked, error) && append_zeros(file, 0, error);
    for (int group = GROUP_COUNT - 1; ok && group >= TAGS_MAIN; group--) {
        uint8_t offset[8];
        number_store(offset, word, set->is_big_endian, file->size);
        ok = write_group(&linked, (tag_group)group, is_bigtiff, file, link, error);
        if (!ok || *link == 0)
            continue;
        const tag pointer = {pointers[group].parent, pointers[group].id, is_bigtiff ? TIFF_LONG8 : TIFF_LONG,
                             .size = word};
        if (group == TAGS_MAIN)
            memcpy(file->bytes + previous_link, offset, word);
        else
            ok = tags_add(&linked, pointer, offset, error);
    }
    tags_free(&linked);
    return ok;
}
