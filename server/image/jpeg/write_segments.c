#include "server/image/byte_order.h"
#include "server/image/colour.h"
#include "server/image/exif.h"
#include "server/image/jpeg/extended_xmp.h"
#include "server/image/jpeg/picture_index.h"
#include "server/image/jpeg/segments.h"

#define MAX_PROFILE_PARTS 255

bool segments_append(encoding *job, int marker, const void *name, size_t name_size, const uint8_t *data,
                     size_t size) {
    uint8_t header[SEGMENT_HEADER_BYTES] = {0xff, (uint8_t)marker};
    number_store(header + 2, 2, true, 2 + name_size + size);
    return buffer_append(&job->file, header, sizeof header, job->error) &&
           buffer_append(&job->file, name, name_size, job->error) &&
           buffer_append(&job->file, data, size, job->error);
}

static size_t at_most(size_t size, size_t limit) {
    return size < limit ? size : limit;
}

static bool write_exif(encoding *job) {
    /* A CMYK file has no JFIF segment to hold the resolution. */
    const exif_needs needs = {job->picture->orientation,
                              .holds_resolution = job->picture->pages->channels == 4,
                              .max_bytes = SEGMENT_MAX_BYTES - sizeof SEGMENT_EXIF_NAME};
    byte_buffer exif = {0};
    const bool ok = exif_block(job, &needs, &exif) &&
                    (exif.size == 0 || segments_append(job, JPEG_APP0 + 1, SEGMENT_EXIF_NAME,
                                                       sizeof SEGMENT_EXIF_NAME, exif.bytes, exif.size));
    buffer_free(&exif);
    return ok;
}

static bool write_xmp(encoding *job) {
    const byte_buffer *xmp = &job->metadata->xmp;
    if (job->writing.strip_metadata || xmp->size == 0)
        return true;
    return xmp->size > SEGMENT_MAX_BYTES - sizeof SEGMENT_XMP_NAME
               ? extended_xmp_write(job)
               : segments_append(job, JPEG_APP0 + 1, SEGMENT_XMP_NAME, sizeof SEGMENT_XMP_NAME, xmp->bytes,
                                 xmp->size);
}

static bool write_profile(encoding *job) {
    uint8_t name[14] = "ICC_PROFILE"; /* then the part's number, and the count of parts */
    const size_t part_bytes = SEGMENT_MAX_BYTES - sizeof name;
    byte_buffer profile = {0};
    bool ok = colour_profile(job->metadata, job->picture->pages->channels, &profile, job->error);
    const size_t count = (profile.size + part_bytes - 1) / part_bytes;
    if (count > MAX_PROFILE_PARTS)
        ok = mrf_fail(job->error, MRF_INVALID, "format jpeg cannot hold so large a colour profile; use tiff");
    for (size_t part = 0; ok && part < count; part++) {
        name[12] = (uint8_t)(part + 1);
        name[13] = (uint8_t)count;
        ok = segments_append(job, JPEG_APP0 + 2, name, sizeof name, profile.bytes + part * part_bytes,
                             at_most(profile.size - part * part_bytes, part_bytes));
    }
    buffer_free(&profile);
    return ok;
}

static bool write_the_rest(encoding *job) {
    const picture_metadata *metadata = job->metadata;
    if (encoding_keeps_segments(job))
        return buffer_append(&job->file, metadata->segments.bytes, metadata->segments.size, job->error);
    for (size_t at = 0; !job->writing.strip_metadata && at < metadata->comments.size; at += SEGMENT_MAX_BYTES)
        if (!segments_append(job, JPEG_COM, "", 0, metadata->comments.bytes + at,
                             at_most(metadata->comments.size - at, SEGMENT_MAX_BYTES)))
            return false;
    return true;
}

bool segments_write(encoding *job) {
    return write_exif(job) && write_xmp(job) && write_profile(job) && write_the_rest(job);
}

bool segments_write_trailer(encoding *job) {
    const picture_metadata *metadata = job->metadata;
    if (!encoding_keeps_segments(job))
        return true;
    size_t start = 0;
    size_t size = 0;
    if (segments_find_index(job->file.bytes, job->file.size, &start, &size)) {
        picture_index index;
        if (!picture_index_read(job->file.bytes + start, size, &index, job->error))
            return false;
        picture_index_update(&index, job->file.bytes + start, job->file.size,
                             job->file.size - start - metadata->jpeg_trailer_distance);
    }
    return buffer_append(&job->file, metadata->jpeg_trailer.bytes, metadata->jpeg_trailer.size, job->error);
}
