#include "server/image/jpeg/segments.h"

#define STEPS_BETWEEN_CHECKS 64
#define WORKING_ROWS 64

typedef struct {
    struct jpeg_decompress_struct codec; /* first, so that libjpeg's pointer leads here */
    struct jpeg_progress_mgr monitor;
    decoding *job;
    unsigned steps;
} jpeg_reader;

static void on_progress(j_common_ptr codec) {
    jpeg_reader *reader = (jpeg_reader *)codec;
    const decoding *job = reader->job;
    if (reader->codec.input_scan_number > job->reading.limits.max_jpeg_scans) {
        mrf_error_set(job->error, MRF_TOO_LARGE,
                      "the JPEG has more than %d scans, which is the limit; save it again, or raise "
                      "max_jpeg_scans",
                      job->reading.limits.max_jpeg_scans);
        session_abandon(codec);
    }
    const double done = (double)reader->codec.output_scanline / reader->codec.image_height;
    if (reader->steps++ % STEPS_BETWEEN_CHECKS == 0 && !pause_between_steps(job->context, done, job->error))
        session_abandon(codec);
}

/* A file of several scans is held whole, as coefficients. */
static size_t working_bytes(j_decompress_ptr codec) {
    size_t bytes = (size_t)codec->image_width * (size_t)codec->num_components * WORKING_ROWS;
    for (int index = 0; jpeg_has_multiple_scans(codec) && index < codec->num_components; index++) {
        const jpeg_component_info *component = &codec->comp_info[index];
        bytes += sizeof(JBLOCK) * (component->width_in_blocks + MAX_SAMP_FACTOR) *
                 (component->height_in_blocks + MAX_SAMP_FACTOR);
    }
    return bytes;
}

static bool describe(jpeg_reader *reader) {
    j_decompress_ptr codec = &reader->codec;
    decoding *job = reader->job;
    if (codec->out_color_space == JCS_UNKNOWN)
        return picture_fail_unsupported("a JPEG that is neither grey, colour nor CMYK", job->error);
    job->picture->colour = codec->out_color_space == JCS_CMYK ? PICTURE_CMYK : PICTURE_SCREEN;
    job->working_bytes = working_bytes(codec);
    return decoding_add_page(job, (mrf_image){(int)codec->image_width, (int)codec->image_height,
                                              codec->num_components, .is_rgb = codec->num_components > 1});
}

static bool read_samples(jpeg_reader *reader, mrf_image *page, segment_map *map) {
    j_decompress_ptr codec = &reader->codec;
    /* In one Huffman scan, lost data shows when it is needed; an end marker that alone is missing does no
     * harm. */
    const bool needs_end_marker = jpeg_has_multiple_scans(codec) || codec->arith_code;
    jpeg_start_decompress(codec);
    for (int y = 0; y < page->height;) {
        const bool is_last = y + 1 == page->height;
        JSAMPROW rows[2] = {mrf_image_row(page, y), is_last ? NULL : mrf_image_row(page, y + 1)};
        y += (int)jpeg_read_scanlines(codec, rows, is_last ? 1 : 2);
    }
    jpeg_finish_decompress(codec);
    const bool ended_early = session_of((j_common_ptr)codec)->ended_early;
    map->end = reader->job->size - (ended_early ? 0 : codec->src->bytes_in_buffer);
    return !(ended_early && needs_end_marker) ||
           picture_fail_damaged(PICTURE_JPEG, "it ends early", reader->job->error);
}

static bool read_all(void *argument) {
    jpeg_reader *reader = argument;
    decoding *job = reader->job;
    jpeg_create_decompress(&reader->codec);
    reader->codec.progress = &reader->monitor;
    jpeg_mem_src(&reader->codec, job->bytes, job->size);
    jpeg_read_header(&reader->codec, TRUE);
    segment_map map = {0};
    if (!describe(reader) || !segments_read(job, &map))
        return false;
    if (job->is_probe)
        return true;
    mrf_image *page = job->picture->pages;
    if (!mrf_image_allocate(page, job->error) || !read_samples(reader, page, &map))
        return false;
    if (job->picture->colour == PICTURE_CMYK)
        invert_inks(page->samples, page->samples, mrf_image_row_bytes(page) * (size_t)page->height);
    return segments_read_trailer(job, &map);
}

bool read_jpeg(decoding *job) {
    jpeg_reader reader = {.monitor.progress_monitor = on_progress, .job = job};
    return session_run((j_common_ptr)&reader.codec, read_all, &reader, job->error);
}
