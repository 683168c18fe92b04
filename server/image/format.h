/* The file formats, and what each of those that are written can hold. */
#ifndef SERVER_IMAGE_FORMAT_H
#define SERVER_IMAGE_FORMAT_H

#include "core/base/image.h"

/* The formats that are written come first. */
typedef enum {
    PICTURE_PNG,
    PICTURE_JPEG,
    PICTURE_TIFF,
    PICTURE_WEBP,
    PICTURE_AVIF,
    PICTURE_DNG, /* which is read as PICTURE_RAW */
    PICTURE_FITS,
    PICTURE_HEIC,
    PICTURE_RAW,
} picture_format;
#define PICTURE_FORMAT_COUNT 7 /* that are written */

/* The formats that are written, as the `format` parameter spells them; NULL-terminated. */
extern const char *const picture_format_names[];

struct encoding;

typedef struct {
    const char *mime_type;
    const char *extension;        /* without the dot */
    const char *other_extensions; /* with spaces between them */
    bool (*write)(struct encoding *job);
    int max_side;
    mrf_sample_type deepest_type;
    bool holds_alpha;
    bool holds_arrays; /* several pages, channels beyond RGBA, every sample type */
    bool holds_stacks; /* those, premultiplied alpha, and grey where white is zero */
    bool holds_cmyk;
} picture_format_traits;

/* Of a format that is written, like all that follows. */
const picture_format_traits *picture_format_traits_of(picture_format format);

/* The format that a file name's extension stands for, in any case. False if there is none. */
bool picture_format_of_path(const char *path, picture_format *format);

/* `type` if the format holds it, else the unsigned type that loses least. */
mrf_sample_type picture_format_nearest_type(picture_format format, mrf_sample_type type);

/* Fails with MRF_INVALID, naming a format that would do, unless this one holds `page_count` pages of this
 * shape and type. The samples are not read. Encoders undo premultiplied alpha where they must. */
bool picture_format_check(picture_format format, const mrf_image *page, int page_count, mrf_error *error);

#endif
