#include "server/image/byte_order.h"
#include "server/image/colour.h"
#include "server/image/exif.h"
#include "server/image/png/chunks.h"

#include <math.h>
#include <zlib.h>

/* `fields` are the keyword and the zeros and flags that follow it. */
static bool append_keyed(encoding *job, const char *type, const char *fields, size_t fields_size,
                         const byte_buffer *payload) {
    byte_buffer data = {0};
    const bool ok = payload->size == 0 || (buffer_append(&data, fields, fields_size, job->error) &&
                                           buffer_append(&data, payload->bytes, payload->size, job->error) &&
                                           chunk_append(&job->file, type, data.bytes, data.size, job->error));
    buffer_free(&data);
    return ok;
}

static bool write_profile(encoding *job, const byte_buffer *profile) {
    static const char fields[] = "ICC profile\0";
    byte_buffer packed = {0};
    uLongf size = compressBound(profile->size);
    bool ok = buffer_reserve(&packed, size, job->error) &&
              (compress2(packed.bytes, &size, profile->bytes, profile->size, Z_BEST_SPEED) == Z_OK ||
               mrf_out_of_memory(job->error));
    packed.size = size;
    ok = ok && append_keyed(job, "iCCP", fields, sizeof fields, &packed);
    buffer_free(&packed);
    return ok;
}

static bool write_colour(encoding *job) {
    const mrf_image *page = job->picture->pages;
    const byte_buffer *profile = &job->metadata->icc_profile;
    const byte_buffer *chunks = &job->metadata->png_colour_chunks;
    return (!colour_profile_fits(profile->bytes, profile->size, page->channels - page->has_alpha) ||
            write_profile(job, profile)) &&
           buffer_append(&job->file, chunks->bytes, chunks->size, job->error);
}

static bool write_resolution(encoding *job) {
    const picture_resolution *resolution = &job->metadata->resolution;
    const double scale = resolution->is_relative ? 1 : METRES_AN_INCH;
    const double x = round(resolution->x / scale);
    const double y = round(resolution->y / scale);
    if (fmin(x, y) < 1 || fmax(x, y) > INT32_MAX)
        return true;
    uint8_t data[9] = {[8] = !resolution->is_relative};
    number_store(data, 4, true, (uint64_t)x);
    number_store(data + 4, 4, true, (uint64_t)y);
    return chunk_append(&job->file, "pHYs", data, sizeof data, job->error);
}

static bool write_exif(encoding *job) {
    byte_buffer exif = {0};
    const bool ok =
        exif_block(job, &(exif_needs){job->picture->orientation, .max_bytes = INT32_MAX}, &exif) &&
        append_keyed(job, "eXIf", "", 0, &exif);
    buffer_free(&exif);
    return ok;
}

/* More programs read tEXt, but it is Latin-1, so it suits only the ASCII part of UTF-8. */
static bool write_comments(encoding *job, const byte_buffer *comments) {
    static const char international_fields[] = "Comment\0\0\0\0";
    for (size_t at = 0; at < comments->size; at++)
        if (comments->bytes[at] > INT8_MAX)
            return append_keyed(job, "iTXt", international_fields, sizeof international_fields, comments);
    return append_keyed(job, "tEXt", "Comment", sizeof "Comment", comments);
}

static bool write_texts(encoding *job) {
    static const char xmp_fields[] = CHUNK_XMP_KEYWORD "\0\0\0\0";
    const picture_metadata *metadata = job->metadata;
    if (!append_keyed(job, "iTXt", xmp_fields, sizeof xmp_fields, &metadata->xmp))
        return false;
    if (encoding_keeps_segments(job))
        return buffer_append(&job->file, metadata->segments.bytes, metadata->segments.size, job->error);
    return write_comments(job, &metadata->comments);
}

bool chunks_write_metadata(encoding *job) {
    return write_colour(job) && write_resolution(job) && write_exif(job) &&
           (job->writing.strip_metadata || write_texts(job));
}
