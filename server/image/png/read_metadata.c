#include "server/image/byte_order.h"
#include "server/image/png/chunks.h"
#include "server/image/previews.h"

#define ZLIB_CONST
#include <zlib.h>

#define FIXED_POINT_ONE 100000.0
#define UNPACKING_STEP 4096

typedef struct {
    decoding *job;
    picture_metadata *metadata;
    size_t unpacked_bytes;
} chunk_reader;

/* Fills an empty buffer. Damaged data leaves it empty: viewers show such a picture without its metadata. */
static bool unpack(chunk_reader *reader, const uint8_t *bytes, size_t size, byte_buffer *plain) {
    mrf_error *error = reader->job->error;
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    int status = inflateInit(&stream);
    while (status == Z_OK && reader->unpacked_bytes + plain->size <= METADATA_MAX_GROWTH) {
        if (!buffer_reserve(plain, UNPACKING_STEP, error)) {
            status = Z_MEM_ERROR;
            break;
        }
        stream.next_out = plain->bytes + plain->size;
        stream.avail_out = UNPACKING_STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        plain->size = stream.total_out;
    }
    inflateEnd(&stream);
    reader->unpacked_bytes += plain->size;
    if (status != Z_STREAM_END)
        buffer_free(plain);
    if (status == Z_OK)
        return mrf_fail(error, MRF_TOO_LARGE,
                        "the PNG's metadata unpacks to more than %zu MB; save the picture without it",
                        METADATA_MAX_GROWTH >> 20);
    return status != Z_MEM_ERROR || mrf_out_of_memory(error);
}

/* Steps over a field that ends in a zero byte. NULL if it does not, or if `from` is. */
static const uint8_t *after_field(const uint8_t *from, const uint8_t *end) {
    const uint8_t *zero = from && from < end ? memchr(from, 0, (size_t)(end - from)) : NULL;
    return zero ? zero + 1 : NULL;
}

/* What follows the keyword in an iCCP, tEXt, zTXt or iTXt chunk; nothing if the chunk is malformed. */
static bool read_payload(chunk_reader *reader, const chunk *current, byte_buffer *payload) {
    const uint8_t *end = current->data + current->size;
    const uint8_t *at = after_field(current->data, end);
    if (!at || at == end)
        return true;
    bool is_packed = !chunk_is(current, "tEXt");
    if (chunk_is(current, "iTXt")) {
        is_packed = *at != 0;
        at = after_field(after_field(at + 2, end), end); /* the language and the translated keyword */
    } else if (is_packed) {
        at++;
    }
    if (!at)
        return true;
    return is_packed ? unpack(reader, at, (size_t)(end - at), payload)
                     : buffer_append(payload, at, (size_t)(end - at), reader->job->error);
}

static bool keep(chunk_reader *reader, const chunk *current, byte_buffer *chunks) {
    return buffer_append(chunks, current->data - CHUNK_HEADER_BYTES, current->size + CHUNK_OVERHEAD,
                         reader->job->error);
}

static bool read_text(chunk_reader *reader, const chunk *current) {
    const char *keyword = (const char *)current->data;
    if (!memchr(keyword, 0, current->size))
        return true;
    if (strcmp(keyword, CHUNK_XMP_KEYWORD) == 0)
        return reader->metadata->xmp.size || read_payload(reader, current, &reader->metadata->xmp);
    byte_buffer text = {0};
    bool ok = read_payload(reader, current, &text);
    if (ok &&
        !(reader->job->reading.drops_previews && previews_clean_text(text.bytes, text.size) < text.size))
        ok = keep(reader, current, &reader->metadata->segments) &&
             metadata_add_comment(reader->metadata, strcmp(keyword, "Comment") == 0 ? NULL : keyword,
                                  text.bytes, text.size, reader->job->error);
    buffer_free(&text);
    return ok;
}

static double number_at(const chunk *current, size_t index) {
    return (double)number_load(current->data + 4 * index, 4, true);
}

static void read_resolution(const chunk *current, picture_resolution *resolution) {
    const bool is_relative = current->data[8] == 0;
    const double scale = is_relative ? 1 : METRES_AN_INCH;
    if (number_at(current, 0) > 0 && number_at(current, 1) > 0)
        *resolution =
            (picture_resolution){number_at(current, 0) * scale, number_at(current, 1) * scale, is_relative};
}

/* Whether the chunk describes the colour space. */
static bool read_calibration(const chunk *current, picture_calibration *calibration) {
    if (chunk_is(current, "gAMA") && current->size == 4)
        calibration->gamma = number_at(current, 0) / FIXED_POINT_ONE;
    else if (chunk_is(current, "cHRM") && current->size == 32)
        for (size_t index = 0; index < 8; index++)
            calibration->chromaticities[index] = number_at(current, index) / FIXED_POINT_ONE;
    else if (chunk_is(current, "sRGB"))
        calibration->is_srgb = true;
    else
        return chunk_is(current, "cICP") || chunk_is(current, "mDCV") || chunk_is(current, "cLLI");
    return true;
}

/* A lower-case last letter marks a chunk that stays true when the samples change, but it may hold anything.
 */
static bool is_safe_to_copy(const chunk *current, bool drops_previews) {
    return (current->type[3] >= 'a' && !drops_previews) || chunk_is(current, "tIME") ||
           chunk_is(current, "sCAL") || chunk_is(current, "oFFs");
}

static bool read_ancillary(chunk_reader *reader, const chunk *current) {
    picture_metadata *metadata = reader->metadata;
    if (chunk_is(current, "eXIf"))
        return metadata_take_exif(reader->job->picture, current->data, current->size, reader->job->error);
    if (reader->job->is_probe)
        return true;
    if (chunk_is(current, "iCCP"))
        return metadata->icc_profile.size || read_payload(reader, current, &metadata->icc_profile);
    if (chunk_is(current, "tEXt") || chunk_is(current, "zTXt") || chunk_is(current, "iTXt"))
        return read_text(reader, current);
    if (chunk_is(current, "pHYs")) {
        if (current->size == 9)
            read_resolution(current, &metadata->resolution);
        return true;
    }
    if (read_calibration(current, &metadata->calibration))
        return keep(reader, current, &metadata->png_colour_chunks);
    return !is_safe_to_copy(current, reader->job->reading.drops_previews) ||
           keep(reader, current, &metadata->segments);
}

bool chunks_read_metadata(decoding *job) {
    chunk_reader reader = {job, job->picture->metadata, 0};
    chunk current = {0};
    while (chunk_next(job, &current)) {
        if (chunk_is(&current, "fdAT")) /* a frame beside the first */
            return picture_fail_animated(PICTURE_PNG, job->error);
        if (current.type[0] >= 'a' && chunk_is_intact(&current) && !read_ancillary(&reader, &current))
            return false;
    }
    return (current.type && chunk_is(&current, "IEND")) ||
           picture_fail_damaged(PICTURE_PNG, "it ends before its last chunk", job->error);
}
