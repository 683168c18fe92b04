/* What the readers and writers of all formats share. Private to server/image. */
#ifndef SERVER_IMAGE_CODEC_H
#define SERVER_IMAGE_CODEC_H

#include "server/image/metadata.h"
#include "server/image/picture.h"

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

/* Adds a page of this shape, without samples, if the limits allow it. */
bool decoding_add_page(decoding *job, mrf_image shape);

/* Fails with MRF_UNPROCESSABLE. */
bool picture_fail_damaged(picture_format format, const char *reason, mrf_error *error);

/* Fails with MRF_UNSUPPORTED for a file that is `what`, such as "a HEIC image". */
bool picture_fail_unsupported(const char *what, mrf_error *error);
bool picture_fail_animated(picture_format format, mrf_error *error);

bool read_png(decoding *job);
bool read_jpeg(decoding *job);

#endif
