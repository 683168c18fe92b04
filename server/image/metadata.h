/* What a file says beside its samples, in a form that any format can be written from. */
#ifndef SERVER_IMAGE_METADATA_H
#define SERVER_IMAGE_METADATA_H

#include "server/image/excerpt.h"
#include "server/image/heif/coding.h"
#include "server/image/picture.h"
#include "server/image/raw/camera.h"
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

/* How a TIFF page was stored, so that it can go back the same way. */
typedef struct {
    tag_set tags; /* without those that locate or code the samples */
    int channels;
    mrf_sample_type type;
    int alpha_channel; /* where the file has the alpha that the page has last */
    int channel;       /* on the stack's channel axis */
    int track;         /* see picture_page_track */
    bool is_planar, is_compressed, is_deflated_with_predictor;
    bool has_lookup_table; /* ImageJ's false colours for grey samples */
    bool has_mask;         /* its alpha was a directory of its own */
} tiff_page_metadata;

struct picture_metadata {
    byte_buffer icc_profile;
    picture_calibration calibration;
    picture_resolution resolution;
    byte_buffer exif; /* as found, since maker notes and the thumbnail depend on their offsets */
    tag_set tags;     /* those of the EXIF block, or of a TIFF's first page */
    byte_buffer xmp;
    byte_buffer comments;    /* PNG texts or JPEG comments as lines, for the other formats */
    const char *left_out;    /* static: a part of the file that no result keeps, such as "layers"; or NULL */
    picture_excerpt excerpt; /* the part of the upload that is being written */

    /* What only the format that it came from can hold. */
    byte_buffer png_colour_chunks;
    byte_buffer segments;         /* whole PNG chunks or JPEG segments */
    byte_buffer jpeg_trailer;     /* what follows the picture: a gain map, a preview, a film clip */
    size_t jpeg_trailer_distance; /* from the index of further pictures to the trailer */
    tiff_page_metadata *tiff_pages;
    int tiff_page_count;
    bool is_bigtiff;
    heif_coding heif;
    raw_camera camera;
    tag_set dng_tags;          /* a DNG's own account of its colour, crop and lens */
    byte_buffer fits_file;     /* the upload, for its headers and tables */
    byte_buffer fits_channels; /* an int for each page */
};

/* Takes an EXIF block, with or without JPEG's prefix, unless the picture has one. */
bool metadata_take_exif(picture *decoded, const uint8_t *bytes, size_t size, mrf_error *error);

picture_resolution metadata_tagged_resolution(const tag_set *tags);

/* Takes the orientation and, unless it is known, the resolution from the metadata's tags. */
void metadata_interpret_tags(picture *decoded);

/* Adds a line to the comments, in UTF-8. Text that is not UTF-8 counts as Latin-1. `title` may be NULL. */
bool metadata_add_comment(picture_metadata *metadata, const char *title, const uint8_t *text, size_t size,
                          mrf_error *error);

/* XMP repeats the orientation, as an attribute or an element. */
void metadata_mark_xmp_upright(byte_buffer *xmp);

void metadata_free(picture_metadata *metadata);

#endif
