/* Turns files into pictures and back. Formats are recognised by content. Where a format allows it, samples
 * are not scaled, turned or gamma-corrected here; what a viewer needs travels in the metadata. */
#ifndef SERVER_IMAGE_PICTURE_H
#define SERVER_IMAGE_PICTURE_H

#include "core/base/context.h"
#include "core/base/image.h"
#include "server/image/format.h"

#include <stdint.h>

/* What the samples mean. */
typedef enum {
    PICTURE_SCREEN,        /* grey or RGB, where more is brighter */
    PICTURE_WHITE_IS_ZERO, /* grey, where more is darker */
    PICTURE_CMYK,          /* four amounts of ink; is_rgb is set, since C, M and Y vary together as RGB do */
    PICTURE_CAMERA, /* a raw file's light, undeveloped, in 16 bits; encoding develops it, except into a DNG */
} picture_colour;

typedef struct picture_metadata picture_metadata;

/* To encode other samples with a picture's metadata, copy the struct and point `pages` at them.
 * A picture made from nothing needs only page_count and pages. */
typedef struct {
    picture_format format; /* that it came from */
    bool is_lossless;
    int page_count;
    mrf_image *pages; /* the pages of a TIFF may differ in size, channels and type */
    picture_colour colour;
    int orientation;            /* EXIF's 1 to 8; 0 reads as 1. Pages stay as stored. */
    picture_metadata *metadata; /* may be NULL */
    /* For encoding: the type that PICTURE_CAMERA is developed to, if not the format's deepest up to 16 bits.
     * With a depth, FITS holds the pages' own type, and not the upload's scaled integers. */
    bool has_depth;
    mrf_sample_type depth;
} picture;

typedef struct {
    int64_t max_pixels; /* of all pages together */
    int max_pages;
    int max_jpeg_scans;
} picture_limits;

#define PICTURE_DEFAULT_MAX_PIXELS 200000000
#define PICTURE_DEFAULT_MAX_PAGES 10000
#define PICTURE_DEFAULT_MAX_JPEG_SCANS 100

typedef struct {
    picture_limits limits; /* a limit of 0 means its default */
    /* The format that the picture will be written in. CMYK and white-is-zero samples stay as they are if
     * it can hold them. Otherwise, and so always in a zeroed struct, the picture is PICTURE_SCREEN. */
    picture_format destination;
    /* Leaves out thumbnails, previews and whatever else may hold a second copy of the pixels. */
    bool drops_previews;
    int page;              /* whose shape a probe gives as `chosen_page`; one past the last gives the first */
    bool stays_in_process; /* for fuzzers: no reader runs in a process of its own */
    bool keeps_linear;     /* a raw file stays PICTURE_CAMERA, whatever the destination */
} picture_reading;

/* What decoding would give. */
typedef struct {
    picture_format format;
    bool is_lossless;
    mrf_image first_page; /* without samples */
    int page_count;
    int orientation;
    picture_colour colour;
    int64_t pixels;       /* of all pages */
    size_t sample_bytes;  /* of all pages */
    size_t working_bytes; /* what decoding needs for a while, beside the file and the samples */
    const char *left_out; /* static: a part of the file that no result keeps, such as "layers"; or NULL */
    /* Without samples, like the first: the one that the reading chose, that with most samples, and that
     * with the longest side. */
    mrf_image chosen_page, largest_page, longest_page;
} picture_header;

#define PICTURE_DEFAULT_JPEG_QUALITY 95

typedef struct {
    picture_format format;
    int jpeg_quality;    /* 1 to 100, also for lossy WebP and AVIF; 0 means the default */
    bool is_lossless;    /* chooses between the two kinds of WebP and of AVIF */
    bool strip_metadata; /* keeps only orientation, colour, resolution and a stack's axes */
} picture_writing;

typedef struct {
    uint8_t *data; /* released by free() */
    size_t size;
} picture_bytes;

/* Tells a picture by its first bytes. Given the whole file, `result` is the format that it is written in by
 * default. Fails with MRF_UNSUPPORTED, naming a format that it knows of. */
bool picture_recognise(const void *file, size_t size, picture_format *result, mrf_error *error);

/* Whether the first bytes are those of an image in any format, also one that is not read. */
bool picture_is_image_file(const void *start, size_t size);

/* The usual `result` for a file of this name. False unless it is named like a picture that is read. */
bool picture_result_of_path(const char *path, picture_format *result);

/* Reads the headers alone, and applies the limits on pixels and pages. It takes microseconds a page, but
 * for raw files and FITS also the milliseconds that starting a process takes.
 * Fails with MRF_UNSUPPORTED, MRF_TOO_LARGE or, for a damaged file, MRF_UNPROCESSABLE. */
bool picture_probe(const void *file, size_t size, const picture_reading *reading, picture_header *header,
                   mrf_error *error);

/* Decoding and encoding each report progress from 0 to 1: give them an mrf_context_part.
 * Fails as picture_probe does, and then leaves `decoded` zeroed. The picture does not refer to the file.
 * Palettes and depths under 8 bits become 8-bit samples, and a transparent colour becomes alpha. */
bool picture_decode(const void *file, size_t size, const picture_reading *reading, const mrf_context *context,
                    picture *decoded, mrf_error *error);

/* The pages must pass picture_format_check. The bytes do not depend on the number of threads. */
bool picture_encode(const picture *source, const picture_writing *writing, const mrf_context *context,
                    picture_bytes *file, mrf_error *error);

/* The memory that encoding needs, the file included, for pages of this many pixels and bytes in all. */
size_t picture_encoding_bytes(const picture_writing *writing, int64_t pixels, size_t sample_bytes);

/* Releases the pages and the metadata of a decoded picture. Accepts a zeroed one. */
void picture_free(picture *decoded);

/* A page's place on the channel axis of an ImageJ, OME or tifffile stack; 0 where there is none. Pages
 * of FITS share a channel only if they are exposures in one cube. */
int picture_page_channel(const picture *decoded, int page);

/* A number that pages share if they follow one another in time or in depth, or if no axes say otherwise. */
int picture_page_track(const picture *decoded, int page);

/* Whether a viewer shows the stored rows as columns. */
static inline bool picture_is_transposed(int orientation) {
    return orientation >= 5;
}

/* The orientation that undoes another. All but the quarter turns undo themselves. */
static inline int picture_inverse_orientation(int orientation) {
    return orientation == 6 ? 8 : orientation == 8 ? 6 : orientation;
}

typedef struct {
    int x, y;
} picture_point;

static inline picture_point picture_displayed_size(int orientation, const mrf_image *page) {
    return picture_is_transposed(orientation) ? (picture_point){page->height, page->width}
                                              : (picture_point){page->width, page->height};
}

/* Where a viewer shows the stored pixel (x, y) of a page. */
static inline picture_point picture_displayed_at(int orientation, const mrf_image *page, int x, int y) {
    const bool flips_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool flips_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const int across = flips_x ? page->width - 1 - x : x;
    const int down = flips_y ? page->height - 1 - y : y;
    return picture_is_transposed(orientation) ? (picture_point){down, across} : (picture_point){across, down};
}

#endif
