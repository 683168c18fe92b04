/* Each strip of rows is one restart interval, coded on its own with the standard Huffman tables. */
#include "core/base/numbers.h"
#include "server/image/jpeg/segments.h"
#include "server/image/pieces.h"

#include <math.h>

#define STRIP_BLOCKS 1024
#define OUTPUT_STEP 32768

typedef struct {
    const encoding *job;
    int strip_rows;
} strip_plan;

typedef struct {
    struct jpeg_compress_struct codec; /* first, so that libjpeg's pointer leads here */
    struct jpeg_destination_mgr destination;
    const strip_plan *plan;
    encoding *job; /* only where the header is written */
    byte_buffer *output;
    int first_row;
    JSAMPROW spare_row;
} jpeg_writer;

static void open_output(j_compress_ptr codec) {
    byte_buffer *output = ((jpeg_writer *)codec)->output;
    if (!buffer_reserve(output, OUTPUT_STEP, session_of((j_common_ptr)codec)->error))
        session_abandon((j_common_ptr)codec);
    codec->dest->next_output_byte = output->bytes + output->size;
    codec->dest->free_in_buffer = output->capacity - output->size;
}

static boolean grow_output(j_compress_ptr codec) {
    byte_buffer *output = ((jpeg_writer *)codec)->output;
    output->size = output->capacity;
    open_output(codec);
    return TRUE;
}

static void close_output(j_compress_ptr codec) {
    byte_buffer *output = ((jpeg_writer *)codec)->output;
    output->size = output->capacity - codec->dest->free_in_buffer;
}

static void configure(jpeg_writer *writer, int height) {
    const encoding *job = writer->plan->job;
    const mrf_image *page = job->picture->pages;
    j_compress_ptr codec = &writer->codec;
    jpeg_create_compress(codec);
    writer->destination = (struct jpeg_destination_mgr){NULL, 0, open_output, grow_output, close_output};
    codec->dest = &writer->destination;
    codec->image_width = (JDIMENSION)page->width;
    codec->image_height = (JDIMENSION)height;
    codec->input_components = page->channels;
    codec->in_color_space = page->channels == 1 ? JCS_GRAYSCALE : page->channels == 3 ? JCS_RGB : JCS_CMYK;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, job->writing.jpeg_quality, TRUE);
    codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;
}

static UINT16 density(double value) {
    return (UINT16)fmin(fmax(round(value), 1), UINT16_MAX);
}

/* Densities are whole numbers, an inch or a centimetre: takes the unit that is nearer the truth. */
static void set_density(j_compress_ptr codec, picture_resolution resolution) {
    if (resolution.x == 0)
        return;
    const double inch_error = fabs(density(resolution.x) - resolution.x);
    const double centimetre_error = fabs(density(resolution.x / 2.54) * 2.54 - resolution.x);
    const bool is_metric = !resolution.is_relative && inch_error > 0.02 && centimetre_error < inch_error;
    codec->density_unit = resolution.is_relative ? 0 : is_metric ? 2 : 1;
    codec->X_density = density(resolution.x / (is_metric ? 2.54 : 1));
    codec->Y_density = density(resolution.y / (is_metric ? 2.54 : 1));
}

/* Writing no rows makes libjpeg write the tables and the headers of the frame and the scan. */
static void write_tables(j_compress_ptr codec) {
    JSAMPROW none = NULL;
    jpeg_write_scanlines(codec, &none, 0);
    close_output(codec);
}

static bool write_header(void *argument) {
    jpeg_writer *writer = argument;
    j_compress_ptr codec = &writer->codec;
    configure(writer, writer->job->picture->pages->height);
    codec->restart_in_rows = writer->plan->strip_rows / DCTSIZE;
    set_density(codec, writer->job->metadata->resolution);
    jpeg_start_compress(codec, TRUE);
    close_output(codec);
    if (!segments_write(writer->job))
        return false;
    open_output(codec);
    write_tables(codec);
    return true;
}

static bool write_strip(void *argument) {
    jpeg_writer *writer = argument;
    j_compress_ptr codec = &writer->codec;
    const mrf_image *page = writer->plan->job->picture->pages;
    const int end = mrf_min(writer->first_row + writer->plan->strip_rows, page->height);
    configure(writer, end - writer->first_row);
    jpeg_start_compress(codec, TRUE);
    write_tables(codec);
    writer->output->size = 0;
    open_output(codec);
    for (int y = writer->first_row; y < end; y++) {
        JSAMPROW row = mrf_image_row(page, y);
        if (page->channels == 4)
            invert_inks(row, writer->spare_row, mrf_image_row_bytes(page));
        jpeg_write_scanlines(codec, page->channels == 4 ? &writer->spare_row : &row, 1);
    }
    jpeg_finish_compress(codec);
    if (end < page->height) /* the end marker becomes a restart marker */
        writer->output->bytes[writer->output->size - 1] =
            (uint8_t)(JPEG_RST0 + writer->first_row / writer->plan->strip_rows % 8);
    return true;
}

static bool make_strip(void *argument, size_t index, void *scratch, byte_buffer *piece, mrf_error *error) {
    const strip_plan *plan = argument;
    jpeg_writer writer = {
        .plan = plan, .output = piece, .first_row = (int)index * plan->strip_rows, .spare_row = scratch};
    return session_run((j_common_ptr)&writer.codec, write_strip, &writer, error);
}

bool write_jpeg(encoding *job) {
    const mrf_image *page = job->picture->pages;
    strip_plan plan = {job, DCTSIZE * mrf_ceil_div(STRIP_BLOCKS, mrf_ceil_div(page->width, DCTSIZE))};
    jpeg_writer header = {.plan = &plan, .job = job, .output = &job->file};
    const piece_loop strips = {(size_t)mrf_ceil_div(page->height, plan.strip_rows), mrf_image_row_bytes(page),
                               make_strip, &plan};
    return session_run((j_common_ptr)&header.codec, write_header, &header, job->error) &&
           pieces_append(job->context, strips, &job->file, job->error) && segments_write_trailer(job);
}
