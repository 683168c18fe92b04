/* What the fuzz targets of the image formats share: a file that decodes agrees with its probe, goes into any
 * format that holds it, and decodes from there again, to the same samples where that format is lossless. */
#ifndef TESTS_FUZZ_EXERCISE_PICTURE_H
#define TESTS_FUZZ_EXERCISE_PICTURE_H

#include "server/image/picture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "%s\n", what);
    abort();
}

static inline size_t bytes_of(const mrf_image *page) {
    return mrf_image_row_bytes(page) * (size_t)page->height;
}

static inline void check_written(const picture *source, picture_format format, picture_bytes file) {
    /* FITS tells neither channels from pages, nor a single row from a spectrum. */
    if (format == PICTURE_FITS && source->format != PICTURE_FITS)
        return;
    picture again;
    mrf_error error;
    require(picture_decode(file.data, file.size,
                           &(picture_reading){.destination = format, .stays_in_process = true},
                           &(mrf_context){0}, &again, &error),
            error.detail);
    require(again.page_count == source->page_count || format == PICTURE_FITS, "pages were lost");
    const bool is_exact =
        format == PICTURE_TIFF || (format == PICTURE_PNG && !source->pages->is_premultiplied);
    for (int index = 0; is_exact && index < source->page_count; index++) {
        const mrf_image *page = &source->pages[index];
        require(bytes_of(&again.pages[index]) == bytes_of(page) &&
                    memcmp(again.pages[index].samples, page->samples, bytes_of(page)) == 0,
                "the samples changed");
    }
    picture_free(&again);
}

static inline void check_header(const picture *decoded, const picture_header *header) {
    size_t sample_bytes = 0;
    for (int index = 0; index < decoded->page_count; index++)
        sample_bytes += bytes_of(&decoded->pages[index]);
    require(header->page_count == decoded->page_count && header->sample_bytes == sample_bytes &&
                header->orientation == decoded->orientation,
            "the probe disagrees");
}

static inline void convert(const uint8_t *bytes, size_t size, picture_format destination) {
    const picture_reading reading = {
        {.max_pixels = 20000, .max_pages = 20}, destination, .stays_in_process = true};
    const mrf_context context = {.isa = mrf_isa_best()};
    picture_header header;
    picture decoded;
    mrf_error error;
    if (!picture_probe(bytes, size, &reading, &header, &error) ||
        !picture_decode(bytes, size, &reading, &context, &decoded, &error))
        return;
    check_header(&decoded, &header);
    /* A change of type, as depth=float makes, has a stack's description rewritten. */
    if (destination == PICTURE_TIFF && decoded.pages->type == MRF_U16 && !decoded.pages->has_alpha &&
        size % 3 == 0)
        decoded.pages->type = MRF_I16;
    picture_bytes file;
    if (picture_encode(&decoded, &(picture_writing){destination, .strip_metadata = size % 5 == 0}, &context,
                       &file, &error))
        check_written(&decoded, destination, file);
    else
        require(error.status == MRF_INVALID, error.detail);
    free(file.data);
    picture_free(&decoded);
}

static inline void exercise_picture(const uint8_t *bytes, size_t size, picture_format format) {
    picture_header header;
    picture_format result;
    mrf_error error;
    if (!picture_probe(bytes, size, &(picture_reading){.stays_in_process = true}, &header, &error) ||
        header.format != format)
        return;
    require(picture_recognise(bytes, size, &result, &error), error.detail);
    convert(bytes, size, result);
    convert(bytes, size,
            (picture_format)((result + 1 + size / 2 % (PICTURE_FORMAT_COUNT - 1)) % PICTURE_FORMAT_COUNT));
}

#endif
