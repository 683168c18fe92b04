#include "server/image/previews.h"

#include "server/image/byte_order.h"
#include "server/image/tiff/imagej.h"

#include <ctype.h>
#include <string.h>

/* Room for any hash or identifier, and not for a picture. */
#define SMALL_BYTES 128
/* Encoded data is broken into lines that are longer than words. */
#define SHORTEST_ENCODED_LINE 32

#define IPTC_MARK 0x1c
#define IPTC_HEADER_BYTES 5
#define IPTC_LONGEST_PLAIN 0x7fff
#define IPTC_APPLICATION_RECORD 2
#define IPTC_FIRST_PREVIEW_DATASET 200

#define RESOURCE_IPTC 0x0404
#define RESOURCE_FIRST_PATH 2000
#define RESOURCE_LAST_PATH 2999

#define TAG_WINDOWS_TITLE 40091
#define TAG_WINDOWS_SUBJECT 40095

static size_t base64_length(const uint8_t *text, size_t size) {
    size_t length = 0;
    while (length < size && (isalnum(text[length]) || (text[length] && strchr("+/=-_", text[length]))))
        length++;
    return length;
}

/* White space, also as XML and JSON escape it. */
static size_t break_length(const uint8_t *text, size_t size) {
    size_t length = 0;
    while (length < size) {
        const uint8_t *at = text + length;
        const size_t left = size - length;
        const uint8_t *semicolon = memchr(at, ';', left < sizeof "&#x0A" ? left : sizeof "&#x0A");
        if (isspace(*at))
            length++;
        else if (left > 1 && at[0] == '\\' && (at[1] == 'n' || at[1] == 'r'))
            length += 2;
        else if (at[0] == '&' && semicolon && at[1] == '#')
            length += (size_t)(semicolon - at) + 1;
        else
            break;
    }
    return length;
}

/* Of the long lines that start here, and the short one that may end them. */
static size_t encoded_length(const uint8_t *text, size_t size) {
    size_t end = 0;
    for (size_t start = 0;; start = end + break_length(text + end, size - end)) {
        const size_t line = base64_length(text + start, size - start);
        end = line ? start + line : end;
        if (line < SHORTEST_ENCODED_LINE)
            return end;
    }
}

size_t previews_clean_text(uint8_t *text, size_t size) {
    for (size_t at = 0; at < size; at++)
        if (text[at] && text[at] < ' ' && !isspace(text[at]))
            return 0;
    size_t kept = 0;
    for (size_t at = 0, length = 0; at < size; at += length) {
        length = encoded_length(text + at, size - at);
        length += length == 0;
        if (length <= SMALL_BYTES) {
            memmove(text + kept, text + at, length);
            kept += length;
        }
    }
    return kept;
}

static size_t clean_iptc(uint8_t *datasets, size_t size) {
    size_t kept = 0;
    for (size_t at = 0, length = 0; size - at >= IPTC_HEADER_BYTES; at += length) {
        const uint8_t *dataset = datasets + at;
        length = IPTC_HEADER_BYTES + number_load(dataset + 3, 2, true);
        if (dataset[0] != IPTC_MARK || length > size - at || length > IPTC_HEADER_BYTES + IPTC_LONGEST_PLAIN)
            break;
        if (dataset[1] <= IPTC_APPLICATION_RECORD && dataset[2] < IPTC_FIRST_PREVIEW_DATASET) {
            memmove(datasets + kept, dataset, length);
            kept += length;
        }
    }
    return kept;
}

static size_t even(size_t size) {
    return size + size % 2;
}

/* A resource is "8BIM", its number, its name after a byte of length, 4 bytes of size, and its data. */
size_t previews_clean_resources(uint8_t *resources, size_t size) {
    size_t kept = 0;
    for (size_t at = 0; at + 12 <= size && memcmp(resources + at, "8BIM", 4) == 0;) {
        uint8_t *resource = resources + at;
        const uint64_t id = number_load(resource + 4, 2, true);
        const size_t header = 6 + even(1 + (size_t)resource[6]) + 4;
        size_t length = header <= size - at ? number_load(resource + header - 4, 4, true) : size;
        if (header + length > size - at)
            break;
        at += header + even(length);
        if (id == RESOURCE_IPTC)
            length = clean_iptc(resource + header, length);
        else if (id < RESOURCE_FIRST_PATH || id > RESOURCE_LAST_PATH)
            continue;
        number_store(resource + header - 4, 4, true, length);
        memmove(resources + kept, resource, header + length);
        kept += header + length;
        if (kept % 2 && kept < size)
            resources[kept++] = 0;
    }
    return kept;
}

static bool is_text(const tag *entry) {
    return entry->type == TIFF_ASCII || entry->id == TIFFTAG_XMLPACKET || entry->id == EXIFTAG_USERCOMMENT ||
           (entry->id >= TAG_WINDOWS_TITLE && entry->id <= TAG_WINDOWS_SUBJECT);
}

/* The bytes of a tag that may stay. */
static size_t clean_tag(tag_set *tags, const tag *entry) {
    uint8_t *value = tags->values.bytes + entry->start;
    const size_t width = tag_type_bytes(entry->type);
    size_t kept = 0;
    switch (entry->id) {
    case EXIFTAG_MAKERNOTE:
        return 0;
    case TIFFTAG_COLORMAP:
    case TIFFTAG_TRANSFERFUNCTION:
    case TIFFTAG_ICCPROFILE:
    case TAG_GEOTIFF_TIE_POINTS:
    case TAG_GEOTIFF_KEYS:
    case TAG_GEOTIFF_NUMBERS:
    case TIFFTAG_RPCCOEFFICIENT:
        return entry->size;
    case TAG_IMAGEJ_SIZES:
    case TAG_IMAGEJ_METADATA:
        return imagej_holds_pictures(tags) ? 0 : entry->size;
    case TIFFTAG_PHOTOSHOP:
        kept = previews_clean_resources(value, entry->size);
        break;
    case TIFFTAG_RICHTIFFIPTC:
        kept = clean_iptc(value, entry->size);
        break;
    default:
        kept = entry->size <= SMALL_BYTES ? entry->size
               : is_text(entry)           ? previews_clean_text(value, entry->size)
                                          : 0;
    }
    memset(value + kept, 0, entry->size - kept);
    return (kept + width - 1) / width * width;
}

static bool clean_tags(tag_set *tags, mrf_error *error) {
    tag_set cleaned = {.is_big_endian = tags->is_big_endian};
    bool ok = true;
    for (size_t index = 0; ok && index < tags_count(tags); index++) {
        tag entry = *tags_at(tags, index);
        entry.size = clean_tag(tags, &entry);
        ok = entry.size == 0 || tags_add(&cleaned, entry, tag_bytes(tags, &entry), error);
    }
    tags_free(tags);
    *tags = cleaned;
    return ok;
}

bool previews_drop(picture_metadata *metadata, mrf_error *error) {
    /* A new block is written from the tags, which do not include the thumbnail's directory. */
    buffer_free(&metadata->exif);
    metadata->xmp.size = previews_clean_text(metadata->xmp.bytes, metadata->xmp.size);
    metadata->comments.size = previews_clean_text(metadata->comments.bytes, metadata->comments.size);
    for (int index = 0; index < metadata->tiff_page_count; index++)
        if (!clean_tags(&metadata->tiff_pages[index].tags, error))
            return false;
    return clean_tags(&metadata->tags, error);
}
