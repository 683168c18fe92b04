#include "server/image/metadata.h"

#include <libxml/xmlstring.h>
#include <stdlib.h>
#include <string.h>

picture_resolution metadata_tagged_resolution(const tag_set *tags) {
    const double unit = tags_number(tags, TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
    const double units_an_inch = unit == RESUNIT_CENTIMETER ? 2.54 : 1;
    const double x = tags_number(tags, TIFFTAG_XRESOLUTION, 0) * units_an_inch;
    const double y = tags_number(tags, TIFFTAG_YRESOLUTION, 0) * units_an_inch;
    const bool says_nothing = x == 0 || y == 0 || (unit == RESUNIT_NONE && x == y);
    return says_nothing ? (picture_resolution){0} : (picture_resolution){x, y, unit == RESUNIT_NONE};
}

void metadata_interpret_tags(picture *decoded) {
    picture_metadata *metadata = decoded->metadata;
    const double orientation = tags_number(&metadata->tags, TIFFTAG_ORIENTATION, 1);
    decoded->orientation = orientation >= 1 && orientation <= 8 ? (int)orientation : 1;
    if (metadata->resolution.x == 0)
        metadata->resolution = metadata_tagged_resolution(&metadata->tags);
}

bool metadata_take_exif(picture *decoded, const uint8_t *bytes, size_t size, mrf_error *error) {
    static const char prefix[] = "Exif\0";
    const size_t skipped = size >= sizeof prefix && memcmp(bytes, prefix, 5) == 0 ? sizeof prefix : 0;
    picture_metadata *metadata = decoded->metadata;
    tag_file file;
    if (metadata->exif.size || !tag_file_open(bytes + skipped, size - skipped, &file))
        return true;
    return buffer_append(&metadata->exif, file.bytes, file.size, error) &&
           tags_read(&file, file.first_directory, &metadata->tags, error);
}

/* Takes the text up to its first zero. */
static bool append_as_utf8(byte_buffer *lines, const uint8_t *text, size_t size, mrf_error *error) {
    size = size ? strnlen((const char *)text, size) : 0;
    if (!buffer_reserve(lines, 2 * size + 1, error) || !buffer_append(lines, text, size, error))
        return false;
    lines->bytes[lines->size] = 0;
    if (xmlCheckUTF8(lines->bytes + lines->size - size))
        return true;
    lines->size -= size;
    for (size_t at = 0; at < size; at++) {
        if (text[at] > INT8_MAX)
            lines->bytes[lines->size++] = 0xc0 | text[at] >> 6;
        lines->bytes[lines->size++] = text[at] > INT8_MAX ? text[at] & 0xbf : text[at];
    }
    return true;
}

bool metadata_add_comment(picture_metadata *metadata, const char *title, const uint8_t *text, size_t size,
                          mrf_error *error) {
    byte_buffer *lines = &metadata->comments;
    return (lines->size == 0 || buffer_append(lines, "\n", 1, error)) &&
           (!title || (append_as_utf8(lines, (const uint8_t *)title, strlen(title), error) &&
                       buffer_append(lines, ": ", 2, error))) &&
           append_as_utf8(lines, text, size, error);
}

void metadata_mark_xmp_upright(byte_buffer *xmp) {
    static const char name[] = "tiff:Orientation";
    const uint8_t *found = xmp->size ? memmem(xmp->bytes, xmp->size, name, sizeof name - 1) : NULL;
    const size_t start = found ? (size_t)(found - xmp->bytes) + sizeof name - 1 : xmp->size;
    for (size_t at = start; at < xmp->size && at < start + 3; at++)
        if (xmp->bytes[at] >= '2' && xmp->bytes[at] <= '8')
            xmp->bytes[at] = '1';
}

void metadata_free(picture_metadata *metadata) {
    if (!metadata)
        return;
    buffer_free(&metadata->icc_profile);
    buffer_free(&metadata->exif);
    tags_free(&metadata->tags);
    buffer_free(&metadata->xmp);
    buffer_free(&metadata->comments);
    buffer_free(&metadata->png_colour_chunks);
    buffer_free(&metadata->segments);
    buffer_free(&metadata->jpeg_trailer);
    for (int index = 0; index < metadata->tiff_page_count; index++)
        tags_free(&metadata->tiff_pages[index].tags);
    free(metadata->tiff_pages);
    tags_free(&metadata->dng_tags);
    buffer_free(&metadata->fits_file);
    buffer_free(&metadata->fits_channels);
    free(metadata);
}
