/* How the samples of a TIFF page lie in the file. Strips and tiles are both called blocks. */
#ifndef SERVER_IMAGE_TIFF_LAYOUT_H
#define SERVER_IMAGE_TIFF_LAYOUT_H

#include "server/image/tiff/handle.h"

typedef enum {
    CODING_PLAIN,    /* whole bytes, as the page holds them */
    CODING_PACKED,   /* 1 to 7 or 9 to 15 bits */
    CODING_HALF,     /* 16-bit floats */
    CODING_PALETTE,  /* indices into a table of colours */
    CODING_RENDERED, /* YCbCr, which libtiff turns into RGB */
    CODING_MASK,     /* a directory that says which pixels of another are there, and becomes its alpha */
    CODING_XYZ,      /* LogLuv, in which OpenCV saves colour floats; libtiff gives CIE XYZ */
} sample_coding;

typedef struct {
    uint64_t directory;
    int page; /* of the picture */
    mrf_image shape;
    picture_colour colour;
    sample_coding coding;
    uint16_t bits, stored_channels, photometric, compression;
    int planes;
    int alpha_channel;     /* its place in the file */
    int transparent_index; /* in a palette, or -1 */
    bool is_lab;
    bool is_tiled;
    bool lists_all_blocks; /* so that one without a place was left out on purpose */
    int block_width, block_height;
    size_t block_row_bytes;
} tiff_layout;

/* Describes the directory that the handle is at, whose tags are `tags`. With `keeps_indices`, an 8-bit
 * palette's indices count as grey values. */
bool tiff_layout_read(const tiff_handle *handle, const tag_set *tags, bool keeps_indices, tiff_layout *layout,
                      mrf_error *error);

/* Sets up a handle to give the samples as the layout says. */
void tiff_layout_prepare(const tiff_handle *handle, const tiff_layout *layout);

/* Decodes the picture's pages, which have their room, given the layouts that fill them. */
bool tiff_read_samples(decoding *job, const tiff_layout *layouts, size_t count);

/* What that needs beside the samples, for one page. */
size_t tiff_working_bytes(const tiff_layout *layout);

/* In one plane. */
size_t tiff_block_count(const tiff_layout *layout);

/* The pixels in its blocks, padding included. */
double tiff_padded_pixels(const tiff_layout *layout);

/* Exchanges the last channel with another in `count` pixels of a page's shape. */
void tiff_swap_last_channel(const mrf_image *page, int channel, uint8_t *pixels, size_t count);

/* Copies `count` samples of `width` bytes that lie the given numbers of bytes apart. */
void tiff_copy_samples(const uint8_t *from, size_t from_step, uint8_t *to, size_t to_step, size_t count,
                       size_t width);

#endif
