/* What the readers and writers of all formats share. Private to server/image. */
#ifndef SERVER_IMAGE_CODEC_H
#define SERVER_IMAGE_CODEC_H

#include "server/image/metadata.h"
#include "server/image/picture.h"

#include <errno.h>

/* One reading of a file. A probe gives the picture its pages without samples, and skips most metadata. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    picture_reading reading; /* with every limit set */
    bool is_probe;
    const mrf_context *context;
    picture *picture; /* its format and an empty metadata are there already */
    int64_t counted_pixels;
    size_t working_bytes;
    mrf_error *error;
} decoding;

/* Toward the limit, a pixel counts once for every four channels. */
static inline int decoding_pixel_weight(const mrf_image *shape) {
    return (shape->channels + 3) / 4;
}

bool decoding_allows_pages(const decoding *job, int count);

/* Adds a page of this shape, without samples, if the limits on pixels allow it. */
bool decoding_add_page(decoding *job, mrf_image shape);

/* libtiff, libwebp and Little CMS fail alike for bad data and for lack of memory, and only errno tells a file
 * that is damaged from one that is worth sending again. Clear it, call them, and ask. */
static inline bool memory_sufficed(mrf_error *error) {
    return errno != ENOMEM || mrf_out_of_memory(error);
}

/* Fails with MRF_UNPROCESSABLE. */
bool picture_fail_damaged(picture_format format, const char *reason, mrf_error *error);

/* Fails with MRF_UNSUPPORTED for a file that is `what`, such as "a GIF image". */
bool picture_fail_unsupported(const char *what, mrf_error *error);
bool picture_fail_animated(picture_format format, mrf_error *error);

/* Fails with MRF_INVALID: a DNG was asked for. */
bool picture_fail_not_raw(mrf_error *error);

/* One writing of a file, whose pages the format holds. */
typedef struct encoding {
    const picture *picture;
    const picture_metadata *metadata; /* never NULL */
    picture_writing writing;          /* with the quality set */
    const mrf_context *context;
    byte_buffer file;
    mrf_error *error;
} encoding;

/* Whether the metadata that only one format can hold goes into the file. */
static inline bool encoding_keeps_segments(const encoding *job) {
    return !job->writing.strip_metadata && job->picture->format == job->writing.format;
}

/* Between the steps of serial work: lets other work in, and fails if this is no longer wanted. */
static inline bool pause_between_steps(const mrf_context *context, double done, mrf_error *error) {
    mrf_progress(context, done);
    return mrf_keep_going(context, error);
}

/* A format that is read. */
typedef struct {
    const char *title;
    bool (*read)(decoding *job);
    picture_format result;                /* that it is written in by default */
    const char *extensions;               /* those that no written format has, with spaces between them */
    bool (*read_isolated)(decoding *job); /* the part of `read` that needs isolation.h, or NULL */
} picture_reader;

const picture_reader *reader_of(picture_format format);

/* Tells the format by content. Fails as picture_recognise does. */
bool format_of_file(const uint8_t *file, size_t size, picture_format *format, mrf_error *error);

/* Whether a file's name ends in one of these, in any case. */
bool path_has_extension(const char *path, const char *extensions);

bool read_png(decoding *job);
bool read_jpeg(decoding *job);
bool read_tiff(decoding *job);
bool read_webp(decoding *job);
bool read_heif(decoding *job);
bool read_raw(decoding *job);
bool read_fits(decoding *job);
bool read_raw_isolated(decoding *job);
bool read_fits_isolated(decoding *job);

/* Most raw files are TIFFs too. */
bool tiff_is_raw(const uint8_t *bytes, size_t size);

bool write_png(encoding *job);
bool write_jpeg(encoding *job);
bool write_tiff(encoding *job);
bool write_webp(encoding *job);
bool write_avif(encoding *job);
bool write_dng(encoding *job);
bool write_fits(encoding *job);

#endif
