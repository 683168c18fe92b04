#include "server/image/metadata.h"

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

bool metadata_add_comment(picture_metadata *metadata, const char *title, const uint8_t *text, size_t size,
                          mrf_error *error) {
    byte_buffer *lines = &metadata->comments;
    return (lines->size == 0 || buffer_append(lines, "\n", 1, error)) &&
           (!title ||
            (buffer_append(lines, title, strlen(title), error) && buffer_append(lines, ": ", 2, error))) &&
           buffer_append(lines, text, size ? strnlen((const char *)text, size) : 0, error);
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
    free(metadata);
}
