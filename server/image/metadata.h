/* What a file says beside its samples, in a form that any format can be written from. */
#ifndef SERVER_IMAGE_METADATA_H
#define SERVER_IMAGE_METADATA_H

#include "server/image/picture.h"
#include "server/image/tags.h"

/* How much metadata may grow beyond the file's size, by unpacking or by being shared among pages. */
#define METADATA_MAX_GROWTH ((size_t)32 << 20)

typedef struct {
    double x, y;      /* pixels an inch; 0 if unknown */
    bool is_relative; /* only their ratio means something */
} picture_resolution;

/* The colour space of a PNG that has no profile. */
typedef struct {
    double gamma;             /* the encoding exponent, such as 0.45455; 0 if unknown */
    double chromaticities[8]; /* x and y of white, red, green and blue; zeros if unknown */
    bool is_srgb;
} picture_calibration;

struct picture_metadata {
    byte_buffer icc_profile;
    picture_calibration calibration;
    picture_resolution resolution;
    byte_buffer exif; /* as found, since maker notes and the thumbnail depend on their offsets */
    tag_set tags;     /* those of the EXIF block, or of a TIFF's first page */
    byte_buffer xmp;
    byte_buffer comments; /* PNG texts or JPEG comments as lines, for the other formats */

    /* What only the format that it came from can hold. */
    byte_buffer png_colour_chunks;
    byte_buffer segments;     /* whole PNG chunks or JPEG segments */
    byte_buffer jpeg_trailer; /* what follows the picture: a gain map, a preview, a film clip */
    tag_set *later_tags;      /* a set for each TIFF page after the first */
    int later_tag_count;
    bool is_bigtiff;
};

/* Takes an EXIF block, with or without JPEG's prefix, unless the picture has one. */
bool metadata_take_exif(picture *decoded, const uint8_t *bytes, size_t size, mrf_error *error);

/* Takes the orientation and, unless it is known, the resolution from the metadata's tags. */
void metadata_interpret_tags(picture *decoded);

/* Adds a line to the comments. `title` may be NULL. */
bool metadata_add_comment(picture_metadata *metadata, const char *title, const uint8_t *text, size_t size,
                          mrf_error *error);

void metadata_free(picture_metadata *metadata);

#endif
