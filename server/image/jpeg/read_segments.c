#include "server/image/byte_order.h"
#include "server/image/jpeg/extended_xmp.h"
#include "server/image/jpeg/picture_index.h"
#include "server/image/jpeg/segments.h"
#include "server/image/previews.h"

#include <string.h>

#define MARKER_SOS 0xda
#define MAX_PROFILE_PARTS 256

typedef struct {
    int marker;
    const uint8_t *data;
    size_t size;
} segment;

/* Steps over stray bytes as libjpeg does. False at the first scan or where the file ends. */
static bool next_segment(const uint8_t *file, size_t size, segment *current) {
    size_t at = current->data ? (size_t)(current->data - file) + current->size : 2;
    for (; at + SEGMENT_HEADER_BYTES <= size; at++) {
        const int marker = file[at + 1];
        const bool has_length = marker > 1 && marker != 0xff && (marker < JPEG_RST0 || marker > JPEG_EOI);
        if (file[at] != 0xff || !has_length)
            continue;
        const size_t length = number_load(file + at + 2, 2, true);
        *current = (segment){marker, file + at + SEGMENT_HEADER_BYTES, length > 2 ? length - 2 : 0};
        return marker != MARKER_SOS && current->size <= size - at - SEGMENT_HEADER_BYTES;
    }
    return false;
}

static bool is_named(const segment *current, int application, const char *name) {
    const size_t size = strlen(name) + 1;
    return current->marker == JPEG_APP0 + application && current->size >= size &&
           memcmp(current->data, name, size) == 0;
}

static void read_density(const segment *jfif, picture_resolution *resolution) {
    if (jfif->size < 12)
        return;
    const int unit = jfif->data[7];
    const double scale = unit == 2 ? 2.54 : 1;
    const double x = (double)number_load(jfif->data + 8, 2, true);
    const double y = (double)number_load(jfif->data + 10, 2, true);
    if (x > 0 && y > 0 && (unit != 0 || x != y))
        *resolution = (picture_resolution){x * scale, y * scale, unit == 0};
}

static bool keep(decoding *job, const segment *current) {
    return buffer_append(&job->picture->metadata->segments, current->data - SEGMENT_HEADER_BYTES,
                         current->size + SEGMENT_HEADER_BYTES, job->error);
}

/* Keeps a comment that is plain text, and what is known to be harmless among Photoshop's resources. */
static bool keep_without_previews(decoding *job, const segment *current) {
    static const char photoshop[] = "Photoshop 3.0";
    const bool is_comment = current->marker == JPEG_COM;
    if (!is_comment && !is_named(current, 13, photoshop))
        return true;
    byte_buffer *kept = &job->picture->metadata->segments;
    const size_t start = kept->size, name_size = is_comment ? 0 : sizeof photoshop;
    if (!keep(job, current))
        return false;
    uint8_t *data = kept->bytes + start + SEGMENT_HEADER_BYTES + name_size;
    const size_t size =
        (is_comment ? previews_clean_text : previews_clean_resources)(data, current->size - name_size);
    number_store(kept->bytes + start + 2, 2, true, 2 + name_size + size);
    kept->size = size ? start + SEGMENT_HEADER_BYTES + name_size + size : start;
    return true;
}

static bool read_segment(decoding *job, const segment *current) {
    picture_metadata *metadata = job->picture->metadata;
    if (is_named(current, 1, SEGMENT_EXIF_NAME) && !metadata->exif.size)
        return metadata_take_exif(job->picture, current->data, current->size, job->error);
    if (job->is_probe)
        return true;
    if (is_named(current, 1, SEGMENT_XMP_NAME) && !metadata->xmp.size)
        return buffer_append(&metadata->xmp, current->data + sizeof SEGMENT_XMP_NAME,
                             current->size - sizeof SEGMENT_XMP_NAME, job->error);
    if (is_named(current, 0, "JFIF"))
        read_density(current, &metadata->resolution);
    if (current->marker == JPEG_COM &&
        !metadata_add_comment(metadata, NULL, current->data, current->size, job->error))
        return false;
    /* APP0 and APP14 say how the samples were coded, which is about to change. */
    const bool is_kept =
        current->marker > JPEG_APP0 && current->marker != JPEG_APP0 + 14 && current->size > 0;
    return !is_kept || (job->reading.drops_previews ? keep_without_previews : keep)(job, current);
}

/* Previews and gain maps stay true to the denoised picture, but a second view would not. */
static bool read_index(decoding *job, const segment *current, segment_map *map) {
    const uint8_t *bytes = current->data + sizeof SEGMENT_INDEX_NAME;
    picture_index index;
    map->index = (size_t)(bytes - job->bytes);
    if (!picture_index_read(bytes, current->size - sizeof SEGMENT_INDEX_NAME, &index, job->error))
        return false;
    return !picture_index_has_views(&index, bytes) ||
           picture_fail_unsupported("an MPO with several views of a scene", job->error);
}

/* From JPEG to JPEG, the extension travels among the other segments. */
static bool read_extended_xmp(decoding *job) {
    if (job->is_probe || (job->reading.destination == PICTURE_JPEG && !job->reading.drops_previews))
        return true;
    byte_buffer extension = {0};
    bool ok = true;
    for (segment current = {0}; ok && next_segment(job->bytes, job->size, &current);)
        ok = !is_named(&current, 1, EXTENDED_XMP_NAME) ||
             extended_xmp_collect(current.data, current.size, &extension, job->error);
    ok = ok && extended_xmp_merge(&extension, &job->picture->metadata->xmp, job->error);
    buffer_free(&extension);
    return ok;
}

bool segments_read(decoding *job, segment_map *map) {
    static const char profile_name[] = "ICC_PROFILE";
    const size_t profile_start = sizeof profile_name + 2; /* after the part's number and the count */
    segment parts[MAX_PROFILE_PARTS] = {0};
    for (segment current = {0}; next_segment(job->bytes, job->size, &current);) {
        if (is_named(&current, 2, SEGMENT_INDEX_NAME) && !read_index(job, &current, map))
            return false;
        if (is_named(&current, 2, profile_name) && current.size > profile_start)
            parts[current.data[sizeof profile_name]] = current;
        else if (!read_segment(job, &current))
            return false;
    }
    for (int index = 0; !job->is_probe && index < MAX_PROFILE_PARTS; index++)
        if (parts[index].data &&
            !buffer_append(&job->picture->metadata->icc_profile, parts[index].data + profile_start,
                           parts[index].size - profile_start, job->error))
            return false;
    return read_extended_xmp(job);
}

bool segments_read_trailer(decoding *job, const segment_map *map) {
    picture_metadata *metadata = job->picture->metadata;
    metadata->jpeg_trailer_distance = map->end - map->index;
    return job->reading.destination != PICTURE_JPEG || job->reading.drops_previews ||
           buffer_append(&metadata->jpeg_trailer, job->bytes + map->end, job->size - map->end, job->error);
}

bool segments_find_index(const uint8_t *file, size_t file_size, size_t *start, size_t *size) {
    for (segment current = {0}; next_segment(file, file_size, &current);) {
        if (is_named(&current, 2, SEGMENT_INDEX_NAME)) {
            *start = (size_t)(current.data - file) + sizeof SEGMENT_INDEX_NAME;
            *size = current.size - sizeof SEGMENT_INDEX_NAME;
            return true;
        }
    }
    return false;
}
