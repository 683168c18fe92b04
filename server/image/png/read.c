/* libpng judges every file's header, and decodes what read_plain.c leaves. */
#include "server/image/byte_order.h"
#include "server/image/png/chunks.h"
#include "server/image/png/read_plain.h"

#include <png.h>
#include <stdlib.h>

#define ROWS_BETWEEN_CHECKS 256

typedef struct {
    decoding *job;
    png_structp png;
    png_infop info;
    size_t position;
    bool lacks_memory;
} png_reader;

static void give_bytes(png_structp png, png_bytep to, size_t size) {
    png_reader *reader = png_get_io_ptr(png);
    if (size > reader->job->size - reader->position)
        png_error(png, "it ends early");
    memcpy(to, reader->job->bytes + reader->position, size);
    reader->position += size;
}

static png_voidp allocate(png_structp png, png_alloc_size_t size) {
    void *block = malloc(size);
    ((png_reader *)png_get_mem_ptr(png))->lacks_memory |= !block;
    return block;
}

static void on_error(png_structp png, png_const_charp message) {
    const png_reader *reader = png_get_error_ptr(png);
    if (reader->lacks_memory)
        (void)mrf_out_of_memory(reader->job->error);
    else
        picture_fail_damaged(PICTURE_PNG, message, reader->job->error);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static mrf_image shape_of(const png_reader *reader) {
    const int colour_type = png_get_color_type(reader->png, reader->info);
    const bool is_rgb = colour_type & PNG_COLOR_MASK_COLOR;
    const bool has_alpha =
        colour_type & PNG_COLOR_MASK_ALPHA || png_get_valid(reader->png, reader->info, PNG_INFO_tRNS);
    return (mrf_image){.width = (int)png_get_image_width(reader->png, reader->info),
                       .height = (int)png_get_image_height(reader->png, reader->info),
                       .channels = (is_rgb ? 3 : 1) + has_alpha,
                       .is_rgb = is_rgb,
                       .has_alpha = has_alpha,
                       .type = png_get_bit_depth(reader->png, reader->info) == 16 ? MRF_U16 : MRF_U8};
}

/* Whether the stored rows are the page's rows. */
static bool is_plain(const png_reader *reader) {
    return png_get_bit_depth(reader->png, reader->info) >= 8 &&
           png_get_color_type(reader->png, reader->info) != PNG_COLOR_TYPE_PALETTE &&
           png_get_interlace_type(reader->png, reader->info) == PNG_INTERLACE_NONE &&
           !png_get_valid(reader->png, reader->info, PNG_INFO_tRNS);
}

static bool read_rows(png_reader *reader, mrf_image *page) {
    png_set_expand(reader->png);
    if (!HOST_IS_BIG_ENDIAN)
        png_set_swap(reader->png);
    const int passes = png_set_interlace_handling(reader->png);
    png_read_update_info(reader->png, reader->info);
    if (png_get_rowbytes(reader->png, reader->info) != mrf_image_row_bytes(page))
        png_error(reader->png, "its transparency does not suit its colour type");
    for (int pass = 0; pass < passes; pass++) {
        for (int y = 0; y < page->height; y++) {
            const double done = (pass + (double)y / page->height) / passes;
            if (y % ROWS_BETWEEN_CHECKS == 0 &&
                !pause_between_steps(reader->job->context, done, reader->job->error))
                return false;
            png_read_row(reader->png, mrf_image_row(page, y), NULL);
        }
    }
    png_read_end(reader->png, NULL);
    return true;
}

static bool read_all(png_reader *reader) {
    decoding *job = reader->job;
    png_set_read_fn(reader->png, reader, give_bytes);
    png_set_user_limits(reader->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_keep_unknown_chunks(reader->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(reader->png, reader->info);
    if (!decoding_add_page(job, shape_of(reader)) || !chunks_read_metadata(job))
        return false;
    mrf_image *page = job->picture->pages;
    job->picture->is_lossless = true;
    job->working_bytes = 3 * (mrf_image_row_bytes(page) + PLAIN_BATCH_BYTES);
    if (job->is_probe)
        return true;
    bool is_done = false;
    return mrf_image_allocate(page, job->error) &&
           (!is_plain(reader) || read_plain_samples(job, page, &is_done)) &&
           (is_done || read_rows(reader, page));
}

static bool read_guarded(png_reader *reader) {
    if (setjmp(png_jmpbuf(reader->png)))
        return false;
    return read_all(reader);
}

bool read_png(decoding *job) {
    png_reader reader = {.job = job};
    reader.png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &reader, on_error, on_warning, &reader,
                                          allocate, NULL);
    reader.info = png_create_info_struct(reader.png);
    const bool ok = reader.info ? read_guarded(&reader) : mrf_out_of_memory(job->error);
    png_destroy_read_struct(&reader.png, &reader.info, NULL);
    return ok;
}
