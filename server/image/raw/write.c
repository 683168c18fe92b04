/* DNG, as one uncompressed strip of 16 bits. It is linear, since a second demosaicing would cost half a
 * decibel. But a phone's corrections for shading address the mosaic, so its picture goes back to that. */
#include "server/image/byte_order.h"
#include "server/image/exif.h"
#include "server/image/raw/dng_tags.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define DENOMINATOR 1000000
#define ILLUMINANT_D65 21
#define BLACK_LEVEL 4096
#define ROWS_A_TASK 16

typedef struct {
    const raw_camera *camera;
    const mrf_image *page;
    bool is_whole, is_mosaic, is_big_endian;
    int channels, black;
    uint8_t *strip;
} dng_writer;

static void store_rows(void *argument, size_t index, void *scratch) {
    (void)scratch;
    const dng_writer *writer = argument;
    const raw_camera *camera = writer->camera;
    const mrf_image *page = writer->page;
    const float black = (float)writer->black;
    uint8_t *to = writer->strip + index * ROWS_A_TASK * page->width * writer->channels * 2;
    for (int y = (int)index * ROWS_A_TASK; y < mrf_min((int)(index + 1) * ROWS_A_TASK, page->height); y++) {
        const uint16_t *pixel = mrf_image_row(page, y);
        for (int x = 0; x < page->width; x++, pixel += page->channels) {
            float light[3];
            camera_load(camera, pixel, page->channels, light);
            for (int c = 0; c < writer->channels; c++, to += 2) {
                const float value = light[writer->is_mosaic ? camera->pattern[y % 2 * 2 + x % 2] : c];
                number_store(to, 2, writer->is_big_endian,
                             (uint64_t)mrf_clamp(black + 0.5F + value * (UINT16_MAX - black), 0, UINT16_MAX));
            }
        }
    }
}

static bool put_fractions(tag_set *tags, uint16_t id, TIFFDataType type, const double *values, size_t count,
                          mrf_error *error) {
    uint8_t bytes[9][8];
    for (size_t index = 0; index < count; index++) {
        const float value = mrf_clamp((float)values[index], -2000, 2000);
        number_store(bytes[index], 4, tags->is_big_endian, (uint64_t)lroundf(value * DENOMINATOR));
        number_store(bytes[index] + 4, 4, tags->is_big_endian, DENOMINATOR);
    }
    return tags_put(tags, id, type, bytes, count * sizeof *bytes, error);
}

/* From XYZ to the sensor's own colours, before any balance. */
static bool put_colour_matrix(const raw_camera *camera, tag_set *tags, mrf_error *error) {
    const colour_matrix from_xyz =
        matrix_inverse(matrix_product(light_to_xyz(light_srgb_primaries), camera->to_srgb));
    double values[9];
    for (int index = 0; index < 9; index++)
        values[index] = from_xyz.rows[index / 3][index % 3] / camera->daylight[index / 3];
    return put_fractions(tags, TIFFTAG_COLORMATRIX1, TIFF_SRATIONAL, values, 9, error) &&
           tags_put_number(tags, TIFFTAG_CALIBRATIONILLUMINANT1, TIFF_SHORT, ILLUMINANT_D65, error);
}

static bool put_name(tag_set *tags, uint16_t id, const char *name, mrf_error *error) {
    return tags_find(tags, id) || tags_put(tags, id, TIFF_ASCII, name, strlen(name) + 1, error);
}

/* An uploaded DNG's own account comes first. Converters look the camera's name up, so it is never stripped.
 */
static bool describe_camera(const encoding *job, const dng_writer *writer, tag_set *tags) {
    const raw_camera *camera = writer->camera;
    const tag_set *own = &job->metadata->dng_tags;
    char name[sizeof camera->make + sizeof camera->model];
    snprintf(name, sizeof name, "%s %s", camera->make, camera->model);
    if ((tags_count(own) &&
         !tags_copy(own, writer->is_whole ? NULL : dng_tag_describes_colour, tags, job->error)) ||
        !put_name(tags, TIFFTAG_MAKE, camera->make, job->error) ||
        !put_name(tags, TIFFTAG_MODEL, camera->model, job->error) ||
        !put_name(tags, TIFFTAG_UNIQUECAMERAMODEL, name, job->error))
        return false;
    const float *gains = camera->gains;
    const double neutral[3] = {gains[1] / gains[0], 1, gains[1] / gains[2]};
    return writer->page->channels == 1 ||
           ((tags_find(tags, TIFFTAG_COLORMATRIX1) || put_colour_matrix(camera, tags, job->error)) &&
            (tags_find(tags, TIFFTAG_ASSHOTNEUTRAL) || tags_find(tags, TIFFTAG_ASSHOTWHITEXY) ||
             put_fractions(tags, TIFFTAG_ASSHOTNEUTRAL, TIFF_RATIONAL, neutral, 3, job->error)));
}

static bool describe_layout(const dng_writer *writer, size_t offset, size_t size, tag_set *tags,
                            mrf_error *error) {
    const uint64_t black = (uint64_t)writer->black, channels = (uint64_t)writer->channels;
    const uint8_t *pattern = writer->camera->pattern;
    const struct {
        uint16_t id;
        TIFFDataType type;
        size_t count;
        uint64_t values[4];
    } fields[] = {
        {TIFFTAG_SUBFILETYPE, TIFF_LONG, 1, {0}},
        {TIFFTAG_IMAGEWIDTH, TIFF_LONG, 1, {writer->page->width}},
        {TIFFTAG_IMAGELENGTH, TIFF_LONG, 1, {writer->page->height}},
        {TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, channels, {16, 16, 16}},
        {TIFFTAG_COMPRESSION, TIFF_SHORT, 1, {COMPRESSION_NONE}},
        {TIFFTAG_PHOTOMETRIC, TIFF_SHORT, 1, {writer->is_mosaic ? PHOTOMETRIC_CFA : PHOTOMETRIC_LINEAR_RAW}},
        {TIFFTAG_STRIPOFFSETS, TIFF_LONG, 1, {offset}},
        {TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1, {channels}},
        {TIFFTAG_ROWSPERSTRIP, TIFF_LONG, 1, {writer->page->height}},
        {TIFFTAG_STRIPBYTECOUNTS, TIFF_LONG, 1, {size}},
        {TIFFTAG_PLANARCONFIG, TIFF_SHORT, 1, {PLANARCONFIG_CONTIG}},
        {TIFFTAG_CFAREPEATPATTERNDIM, TIFF_SHORT, writer->is_mosaic ? 2 : 0, {2, 2}},
        {TIFFTAG_CFAPATTERN,
         TIFF_BYTE,
         writer->is_mosaic ? 4 : 0,
         {pattern[0], pattern[1], pattern[2], pattern[3]}},
        {TIFFTAG_DNGVERSION, TIFF_BYTE, 4, {1, 4, 0, 0}},
        {TIFFTAG_DNGBACKWARDVERSION, TIFF_BYTE, 4, {1, 3, 0, 0}},
        {TIFFTAG_BLACKLEVEL, TIFF_SHORT, channels, {black, black, black}},
        {TIFFTAG_WHITELEVEL, TIFF_SHORT, channels, {UINT16_MAX, UINT16_MAX, UINT16_MAX}},
    };
    for (size_t index = 0; index < MRF_COUNT(fields); index++)
        if (fields[index].count && !tags_put_numbers(tags, fields[index].id, fields[index].type,
                                                     fields[index].values, fields[index].count, error))
            return false;
    return true;
}

bool write_dng(encoding *job) {
    const mrf_image *page = job->picture->pages;
    const raw_camera *camera = &job->metadata->camera;
    const byte_buffer *xmp = &job->metadata->xmp;
    if (job->picture->colour != PICTURE_CAMERA)
        return picture_fail_not_raw(job->error);
    dng_writer writer = {camera, page, page->width == camera->width && page->height == camera->height,
                         .is_big_endian = job->metadata->tags.is_big_endian};
    writer.is_mosaic =
        camera->is_bayer && writer.is_whole && tags_find(&job->metadata->dng_tags, TAG_OPCODES_ON_SENSOR);
    writer.channels = writer.is_mosaic ? 1 : page->channels;
    /* LibRaw 0.20 darkens a DNG of three colours by its black level. */
    writer.black = writer.channels == 1 ? BLACK_LEVEL : 0;
    const size_t size = (size_t)page->width * page->height * writer.channels * 2;
    if (size > INT32_MAX)
        return mrf_fail(job->error, MRF_TOO_LARGE, "the DNG would exceed 2 GB; use format tiff");
    size_t link = 0;
    tag_set tags = {0};
    bool ok = tags_write_header(writer.is_big_endian, false, &job->file, &link, job->error) &&
              exif_tags(job, &(exif_needs){.orientation = job->picture->orientation}, &tags) &&
              describe_camera(job, &writer, &tags) &&
              describe_layout(&writer, job->file.size, size, &tags, job->error) &&
              (xmp->size == 0 || job->writing.strip_metadata ||
               tags_put(&tags, TIFFTAG_XMLPACKET, TIFF_BYTE, xmp->bytes, xmp->size, job->error)) &&
              buffer_reserve(&job->file, size + tags.values.size + tags.entries.size, job->error);
    if (ok) {
        writer.strip = job->file.bytes + job->file.size;
        job->file.size += size;
        const size_t tasks = (size_t)mrf_ceil_div(page->height, ROWS_A_TASK);
        ok = mrf_parallel(job->context, (mrf_loop){tasks, 0, store_rows, &writer}, job->error) &&
             tags_write(&tags, false, &job->file, &link, job->error);
    }
    tags_free(&tags);
    return ok;
}
