/* Camera raw files of every kind that LibRaw knows. */
#include "server/image/isolation.h"
#include "server/image/raw/develop.h"
#include "server/image/raw/dng_tags.h"
#include "server/image/raw/sensor.h"
#include "server/image/raw/shot.h"

#include <string.h>

#define HEADER_BYTES 8
#define FLIP_TRANSPOSES 4
#define MARGIN_FACTOR 4 /* by which the stored pixels may outnumber the picture's */

static void note_damage(void *is_damaged, const char *file, const int offset) {
    (void)file;
    (void)offset;
    *(bool *)is_damaged = true;
}

/* A directory that is only a preview, or no picture at all, leaves the sensor's data to be elsewhere. */
static bool marks_raw_file(const tag_file *file, const tag_set *tags) {
    static const char *const makers_marks[] = {"CR\2", "IIII", "MMMM"}; /* Canon and Phase One */
    if (tags_find(tags, TIFFTAG_DNGVERSION) || tags_number(tags, TIFFTAG_PHOTOMETRIC, 0) == PHOTOMETRIC_CFA)
        return true;
    bool is_marked = !tags_find(tags, TIFFTAG_IMAGEWIDTH) ||
                     (tags_number(tags, TIFFTAG_SUBFILETYPE, 0) == FILETYPE_REDUCEDIMAGE &&
                      tags_find(tags, TIFFTAG_SUBIFD));
    /* A mark follows the header, where another file's samples may start. */
    for (size_t index = 0; index < MRF_COUNT(makers_marks); index++)
        is_marked |=
            memcmp(file->bytes + HEADER_BYTES, makers_marks[index], strlen(makers_marks[index])) == 0 &&
            tags_number(tags, TIFFTAG_STRIPOFFSETS, 0) > HEADER_BYTES;
    return is_marked && tags_find(tags, TIFFTAG_MAKE);
}

bool tiff_is_raw(const uint8_t *bytes, size_t size) {
    tag_file file;
    tag_set tags = {0};
    const bool is_raw = tag_file_open(bytes, size, &file) &&
                        tags_read(&file, file.first_directory, &tags, &(mrf_error){0}) &&
                        marks_raw_file(&file, &tags);
    tags_free(&tags);
    return is_raw;
}

static bool open_file(const decoding *job, libraw_data_t *raw) {
    libraw_recycle_datastream(raw);
    return raw_succeeded(job, libraw_open_buffer(raw, (void *)job->bytes, job->size));
}

static bool read_header(decoding *job, libraw_data_t *raw) {
    static const uint8_t orientations[8] = {1, 2, 4, 3, 5, 8, 6, 7}; /* EXIF's, for each of LibRaw's flips */
    if (!open_file(job, raw) || !raw_succeeded(job, libraw_adjust_sizes_info_only(raw)))
        return false;
    const libraw_image_sizes_t *sizes = &raw->sizes;
    const bool is_transposed = sizes->flip & FLIP_TRANSPOSES, is_rgb = raw->idata.colors > 1;
    const mrf_image shape = {is_transposed ? sizes->iheight : sizes->iwidth,
                             is_transposed ? sizes->iwidth : sizes->iheight, is_rgb ? 3 : 1, .is_rgb = is_rgb,
                             .type = MRF_U16};
    if (!decoding_add_page(job, shape))
        return false;
    if ((int64_t)sizes->raw_width * sizes->raw_height / MARGIN_FACTOR > job->reading.limits.max_pixels)
        return mrf_fail(job->error, MRF_TOO_LARGE, "the sensor's %dx%d pixels are too many; raise max_pixels",
                        sizes->raw_width, sizes->raw_height);
    job->working_bytes = sensor_working_bytes(raw);
    picture_metadata *metadata = job->picture->metadata;
    return shot_read(job, raw) && tags_put_number(&metadata->tags, TIFFTAG_ORIENTATION, TIFF_SHORT,
                                                  orientations[sizes->flip & 7], job->error);
}

/* Working out the sizes has spent the open file. */
static bool read_samples(decoding *job, libraw_data_t *raw, const bool *is_damaged) {
    return open_file(job, raw) && raw_succeeded(job, libraw_unpack(raw)) &&
           (!*is_damaged || picture_fail_damaged(PICTURE_RAW, "the sensor's data is invalid", job->error)) &&
           sensor_read(job, raw);
}

bool read_raw_isolated(decoding *job) {
    libraw_data_t *raw = libraw_init(0);
    if (!raw)
        return mrf_out_of_memory(job->error);
    bool is_damaged = false;
    libraw_set_dataerror_handler(raw, note_damage, &is_damaged);
    raw->params.use_camera_wb = true; /* before opening, since it also chooses the camera's colour matrix */
    tag_set dng = {0};
    const bool ok = read_header(job, raw) && (!raw->idata.dng_version || dng_tags_read(job, &dng)) &&
                    (job->is_probe || (read_samples(job, raw, &is_damaged) &&
                                       (raw->rawdata.iparams.colors == 4 || dng_tags_keep(job, &dng))));
    tags_free(&dng);
    libraw_close(raw);
    return ok;
}

bool read_raw(decoding *job) {
    picture *decoded = job->picture;
    decoded->metadata->left_out = "original sensor data";
    if (job->reading.keeps_linear || job->reading.destination == PICTURE_DNG)
        decoded->colour = PICTURE_CAMERA;
    return isolation_read(job) && (job->is_probe || decoded->colour == PICTURE_CAMERA ||
                                   raw_develop(&decoded->metadata->camera, decoded->pages, decoded->pages,
                                               job->context, job->error));
}
