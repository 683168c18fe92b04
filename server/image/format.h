/* The file formats, and what each can hold. */
#ifndef SERVER_IMAGE_FORMAT_H
#define SERVER_IMAGE_FORMAT_H

#include "core/base/image.h"

typedef enum { PICTURE_PNG, PICTURE_JPEG, PICTURE_TIFF, PICTURE_WEBP } picture_format;
#define PICTURE_FORMAT_COUNT 4

typedef struct {
    const char *name; /* as the `format` parameter spells it */
    const char *title;
    const char *mime_type;
    const char *extension; /* without the dot */
    const char *other_extension;
    int max_side;
    mrf_sample_type deepest_type;
    bool holds_alpha;
    bool holds_stacks; /* several pages, channels beyond RGBA, premultiplied alpha, every sample type */
    bool holds_cmyk;
} picture_format_traits;

const picture_format_traits *picture_format_traits_of(picture_format format);

/* The format that a file name's extension stands for, in any case. False if there is none. */
bool picture_format_of_path(const char *path, picture_format *format);

bool picture_format_holds_type(picture_format format, mrf_sample_type type);

/* `type` if the format holds it, else the unsigned type that loses least. */
mrf_sample_type picture_format_nearest_type(picture_format format, mrf_sample_type type);

/* Fails with MRF_INVALID, naming a format that would do, unless this one holds `page_count` pages of this
 * shape and type. The samples are not read. Encoders undo premultiplied alpha where they must. */
bool picture_format_check(picture_format format, const mrf_image *page, int page_count, mrf_error *error);

#endif
