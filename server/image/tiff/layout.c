#include "server/image/tiff/layout.h"

#include "core/base/numbers.h"
#include "server/image/tiff/nodata.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static uint16_t short_field(TIFF *tiff, uint32_t id) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, id, &value);
    return value;
}

static int long_field(TIFF *tiff, uint32_t id) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, id, &value);
    return value < INT_MAX ? (int)value : INT_MAX;
}

static bool fail_feature(mrf_error *error, const char *feature, int number) {
    char what[100];
    (void)snprintf(what, sizeof what, "a TIFF with %s (%d)", feature, number);
    return picture_fail_unsupported(what, error);
}

static bool choose_type(TIFF *tiff, tiff_layout *layout, mrf_error *error) {
    static const struct {
        int format, fewest_bits, most_bits;
        mrf_sample_type type;
        sample_coding coding;
    } types[] = {
        {SAMPLEFORMAT_UINT, 1, 7, MRF_U8, CODING_PACKED},
        {SAMPLEFORMAT_UINT, 8, 8, MRF_U8, CODING_PLAIN},
        {SAMPLEFORMAT_UINT, 9, 15, MRF_U16, CODING_PACKED},
        {SAMPLEFORMAT_UINT, 16, 16, MRF_U16, CODING_PLAIN},
        {SAMPLEFORMAT_UINT, 32, 32, MRF_U32, CODING_PLAIN},
        {SAMPLEFORMAT_INT, 8, 8, MRF_I8, CODING_PLAIN},
        {SAMPLEFORMAT_INT, 16, 16, MRF_I16, CODING_PLAIN},
        {SAMPLEFORMAT_INT, 32, 32, MRF_I32, CODING_PLAIN},
        {SAMPLEFORMAT_IEEEFP, 16, 16, MRF_F32, CODING_HALF},
        {SAMPLEFORMAT_IEEEFP, 32, 32, MRF_F32, CODING_PLAIN},
        {SAMPLEFORMAT_IEEEFP, 64, 64, MRF_F64, CODING_PLAIN},
    };
    const int stated = short_field(tiff, TIFFTAG_SAMPLEFORMAT);
    const int format = stated == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : stated;
    for (size_t index = 0; index < MRF_COUNT(types); index++) {
        if (types[index].format == format && layout->bits >= types[index].fewest_bits &&
            layout->bits <= types[index].most_bits) {
            layout->shape.type = types[index].type;
            layout->coding = types[index].coding;
            return true;
        }
    }
    return fail_feature(error,
                        format > SAMPLEFORMAT_VOID ? "complex samples of this many bits"
                                                   : "samples of an unusual number of bits",
                        layout->bits);
}

static bool has_jpeg_colour(const tiff_layout *layout) {
    return layout->photometric == PHOTOMETRIC_YCBCR && layout->compression == COMPRESSION_JPEG &&
           layout->planes == 1;
}

/* The stored channels after the first `colours` follow the RGB. */
static bool expand_to_rgb(tiff_layout *layout, sample_coding coding, int colours, mrf_error *error) {
    if (layout->stored_channels < colours || layout->bits > 16 || layout->coding == CODING_HALF ||
        (layout->photometric == PHOTOMETRIC_YCBCR && layout->stored_channels != colours))
        return fail_feature(error, "unusual channels or deep samples in this colour model",
                            layout->photometric);
    layout->coding = coding;
    layout->shape = (mrf_image){layout->shape.width, layout->shape.height,
                                layout->stored_channels - colours + 3, .is_rgb = true, .type = MRF_U8};
    return true;
}

static bool choose_lab(tiff_layout *layout, mrf_error *error) {
    if (layout->coding != CODING_PLAIN)
        return fail_feature(error, "Lab colour of other than 8 or 16 bits", layout->bits);
    if (!expand_to_rgb(layout, CODING_PLAIN, 3, error))
        return false;
    layout->shape.type = layout->bits == 8 ? MRF_U8 : MRF_U16;
    layout->is_lab = true;
    return true;
}

static bool choose_log_luv(tiff_layout *layout, mrf_error *error) {
    const bool is_coded_so =
        layout->compression == COMPRESSION_SGILOG || layout->compression == COMPRESSION_SGILOG24;
    if (!is_coded_so || layout->stored_channels != 3 || layout->planes != 1)
        return fail_feature(error, "an unusual layout of LogLuv colour", layout->compression);
    layout->coding = CODING_XYZ;
    layout->bits = 32;
    layout->shape.type = MRF_F32;
    layout->shape.is_rgb = true;
    return true;
}

static bool choose_colour(TIFF *tiff, bool keeps_indices, tiff_layout *layout, mrf_error *error) {
    switch (layout->photometric) {
    case PHOTOMETRIC_MINISWHITE:
        layout->colour = PICTURE_WHITE_IS_ZERO;
        return true;
    case PHOTOMETRIC_MINISBLACK:
        return true;
    case PHOTOMETRIC_RGB:
        layout->shape.is_rgb = layout->stored_channels >= 3;
        return true;
    case PHOTOMETRIC_SEPARATED:
        if (layout->stored_channels < 4 || short_field(tiff, TIFFTAG_INKSET) == INKSET_MULTIINK)
            return fail_feature(error, "inks other than CMYK", layout->stored_channels);
        layout->colour = PICTURE_CMYK;
        layout->shape.is_rgb = true;
        return true;
    case PHOTOMETRIC_PALETTE:
        return (keeps_indices && layout->bits == 8) || expand_to_rgb(layout, CODING_PALETTE, 1, error);
    case PHOTOMETRIC_YCBCR:
        if (layout->bits != 8)
            return fail_feature(error, "YCbCr colour of other than 8 bits", layout->bits);
        return expand_to_rgb(layout, has_jpeg_colour(layout) ? CODING_PLAIN : CODING_RENDERED, 3, error);
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
        return choose_lab(layout, error);
    case PHOTOMETRIC_MASK:
        layout->coding = CODING_MASK;
        return (layout->stored_channels == 1 && layout->bits <= 8) ||
               fail_feature(error, "a mask of several channels, or of this many bits", layout->bits);
    case PHOTOMETRIC_LOGLUV:
        return choose_log_luv(layout, error);
    case PHOTOMETRIC_CFA:
        return picture_fail_unsupported("a camera raw file", error);
    default:
        return fail_feature(error, "an unusual colour model", layout->photometric);
    }
}

static void find_alpha(TIFF *tiff, const tag_set *tags, tiff_layout *layout) {
    mrf_image *shape = &layout->shape;
    const int colours = layout->colour == PICTURE_CMYK ? 4 : shape->is_rgb ? 3 : 1;
    uint16_t count = 0;
    const uint16_t *kinds = NULL;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    layout->alpha_channel = shape->channels - 1;
    /* Some writers, OpenCV among them, leave the fourth channel of RGBA unexplained. */
    shape->has_alpha = colours == 3 && shape->channels == 4 && !tags_find(tags, TIFFTAG_EXTRASAMPLES);
    for (int extra = 0; extra < count && !shape->has_alpha; extra++) {
        const int channel = shape->channels - count + extra;
        if (kinds[extra] != EXTRASAMPLE_UNSPECIFIED && channel >= colours) {
            shape->has_alpha = true;
            shape->is_premultiplied = kinds[extra] == EXTRASAMPLE_ASSOCALPHA;
            layout->alpha_channel = channel;
        }
    }
}

/* Values that are turned into other colours lose their meaning, but a palette's becomes transparent. */
static void find_nodata(const tag_set *tags, tiff_layout *layout) {
    mrf_image *shape = &layout->shape;
    double value = 0;
    if (layout->is_lab || layout->coding == CODING_XYZ || !nodata_read(tags, shape->type, &value))
        return;
    if (layout->coding != CODING_PALETTE) {
        shape->has_nodata = true;
        shape->nodata = layout->bits < 8 ? floor(value * UINT8_MAX / ((1 << layout->bits) - 1)) : value;
    } else if (layout->stored_channels == 1) {
        layout->transparent_index = (int)value;
        layout->alpha_channel = shape->channels++;
        shape->has_alpha = true;
    }
}

static bool measure_blocks(TIFF *tiff, const tag_set *tags, tiff_layout *layout, mrf_error *error) {
    const mrf_image *shape = &layout->shape;
    layout->is_tiled = TIFFIsTiled(tiff);
    layout->block_width = layout->is_tiled ? long_field(tiff, TIFFTAG_TILEWIDTH) : shape->width;
    layout->block_height = layout->is_tiled ? long_field(tiff, TIFFTAG_TILELENGTH)
                                            : mrf_min(long_field(tiff, TIFFTAG_ROWSPERSTRIP), shape->height);
    const int block_channels = layout->stored_channels / layout->planes;
    layout->block_row_bytes = ((size_t)layout->block_width * (size_t)block_channels * layout->bits + 7) / 8;
    if (layout->block_width < 1 || layout->block_height < 1)
        return picture_fail_damaged(PICTURE_TIFF, "its strips or tiles are empty", error);
    const tag *offsets = tags_find(tags, layout->is_tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS);
    layout->lists_all_blocks =
        offsets &&
        offsets->size / tag_type_bytes(offsets->type) / (size_t)layout->planes >= tiff_block_count(layout);
    return true;
}

bool tiff_layout_read(const tiff_handle *handle, const tag_set *tags, bool keeps_indices, tiff_layout *layout,
                      mrf_error *error) {
    TIFF *tiff = handle->tiff;
    const uint16_t channels = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    *layout = (tiff_layout){
        .directory = TIFFCurrentDirOffset(tiff),
        .shape = {long_field(tiff, TIFFTAG_IMAGEWIDTH), long_field(tiff, TIFFTAG_IMAGELENGTH),
                  .channels = channels},
        .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE),
        .stored_channels = channels,
        .photometric = channels == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK,
        .compression = short_field(tiff, TIFFTAG_COMPRESSION),
        .planes = short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? channels : 1,
        .transparent_index = -1,
    };
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &layout->photometric);
    if (!TIFFIsCODECConfigured(layout->compression))
        return fail_feature(error, "an unusual kind of compression", layout->compression);
    if (long_field(tiff, TIFFTAG_IMAGEDEPTH) > 1)
        return fail_feature(error, "a volume in one page, of this depth",
                            long_field(tiff, TIFFTAG_IMAGEDEPTH));
    if (!choose_type(tiff, layout, error) || !choose_colour(tiff, keeps_indices, layout, error))
        return false;
    find_alpha(tiff, tags, layout);
    find_nodata(tags, layout);
    return measure_blocks(tiff, tags, layout, error);
}

void tiff_layout_prepare(const tiff_handle *handle, const tiff_layout *layout) {
    if (has_jpeg_colour(layout))
        TIFFSetField(handle->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    if (layout->coding == CODING_XYZ)
        TIFFSetField(handle->tiff, TIFFTAG_SGILOGDATAFMT, SGILOGDATAFMT_FLOAT);
}

void tiff_swap_last_channel(const mrf_image *page, int channel, uint8_t *pixels, size_t count) {
    const size_t width = mrf_sample_bytes(page->type);
    const size_t step = width * (size_t)page->channels;
    for (size_t pixel = 0; channel < page->channels - 1 && pixel < count; pixel++, pixels += step) {
        uint8_t held[sizeof(double)];
        memcpy(held, pixels + step - width, width);
        memcpy(pixels + step - width, pixels + (size_t)channel * width, width);
        memcpy(pixels + (size_t)channel * width, held, width);
    }
}

static inline void copy_each(const uint8_t *from, size_t from_step, uint8_t *to, size_t to_step, size_t count,
                             size_t width) {
    for (size_t index = 0; index < count; index++)
        memcpy(to + index * to_step, from + index * from_step, width);
}

/* A constant width turns each memcpy into one move. */
void tiff_copy_samples(const uint8_t *from, size_t from_step, uint8_t *to, size_t to_step, size_t count,
                       size_t width) {
    if (from_step == width && to_step == width)
        memcpy(to, from, count * width);
    else if (width == 1)
        copy_each(from, from_step, to, to_step, count, 1);
    else if (width == 2)
        copy_each(from, from_step, to, to_step, count, 2);
    else if (width == 4)
        copy_each(from, from_step, to, to_step, count, 4);
    else
        copy_each(from, from_step, to, to_step, count, 8);
}
