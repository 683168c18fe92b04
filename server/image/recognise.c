/* The table of the formats that are read, and how each is told by its content. */
#include "server/image/codec.h"

#include "core/base/numbers.h"
#include "server/image/byte_order.h"

#include <string.h>

static const picture_reader readers[] = {
    [PICTURE_PNG] = {"PNG", read_png, PICTURE_PNG, "", NULL},
    [PICTURE_JPEG] = {"JPEG", read_jpeg, PICTURE_JPEG, "", NULL},
    [PICTURE_TIFF] = {"TIFF", read_tiff, PICTURE_TIFF, "", NULL},
    [PICTURE_WEBP] = {"WebP", read_webp, PICTURE_WEBP, "", NULL},
    [PICTURE_AVIF] = {"AVIF", read_heif, PICTURE_AVIF, "", NULL},
    [PICTURE_FITS] = {"FITS", read_fits, PICTURE_FITS, "", read_fits_isolated},
    [PICTURE_HEIC] = {"HEIC", read_heif, PICTURE_JPEG, "heic heif hif", NULL},
    [PICTURE_RAW] =
        {"camera raw", read_raw, PICTURE_DNG,
         "3fr arw cr2 cr3 crw dcr erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw",
         read_raw_isolated},
};

typedef struct {
    size_t offset;
    const char *bytes;
    size_t size;
} signature;

#define AT(offset, text)                                                                                     \
    { offset, text, sizeof(text) - 1 }

static const struct {
    signature mark;
    picture_format format;
} readable[] = {
    {AT(0, "\x89PNG"), PICTURE_PNG},   {AT(0, "\xff\xd8\xff"), PICTURE_JPEG},
    {AT(0, "II*\0"), PICTURE_TIFF},    {AT(0, "MM\0*"), PICTURE_TIFF},
    {AT(0, "II+\0"), PICTURE_TIFF},    {AT(0, "MM\0+"), PICTURE_TIFF},
    {AT(8, "WEBP"), PICTURE_WEBP},     {AT(0, "SIMPLE  ="), PICTURE_FITS},
    {AT(4, "ftypavi"), PICTURE_AVIF},  {AT(4, "ftyphe"), PICTURE_HEIC},
    {AT(4, "ftypmif"), PICTURE_HEIC},  {AT(4, "ftypmsf1"), PICTURE_HEIC},
    {AT(4, "ftypcrx"), PICTURE_RAW},                                 /* Canon CR3 */
    {AT(6, "HEAPCCDR"), PICTURE_RAW},                                /* Canon CRW */
    {AT(0, "FUJIFILM"), PICTURE_RAW},  {AT(0, "IIRO"), PICTURE_RAW}, /* Olympus */
    {AT(0, "IIRS"), PICTURE_RAW},      {AT(0, "MMOR"), PICTURE_RAW},
    {AT(0, "IIU\0"), PICTURE_RAW},                                   /* Panasonic */
    {AT(0, "\0MRM"), PICTURE_RAW},                                   /* Minolta */
    {AT(0, "IIII"), PICTURE_RAW},                                    /* Phase One */
    {AT(0, "MMMM"), PICTURE_RAW},      {AT(0, "PWAD"), PICTURE_RAW}, /* Sinar */
    {AT(0, "qkt"), PICTURE_RAW},                                     /* Apple QuickTake */
    {AT(0, "DSC-Image"), PICTURE_RAW},                               /* Rollei */
    {AT(25, "ARECOYK"), PICTURE_RAW},                                /* Contax */
    {AT(0, "NOKIARAW"), PICTURE_RAW},  {AT(0, "ARRI"), PICTURE_RAW},
};

typedef struct {
    signature mark;
    const char *what;
} foreign_kind;

/* The first that matches, in these two lists, names the file. */
static const foreign_kind foreign_images[] = {
    {AT(0, "FOVb"), "a camera raw file (X3F)"},
    {AT(0, "GIF8"), "a GIF image or animation"},
    {AT(0, "BM"), "a BMP image"},
    {AT(0, "\xff\x0a"), "a JPEG XL image"},
    {AT(4, "JXL "), "a JPEG XL image"},
    {AT(4, "jP  "), "a JPEG 2000 image"},
    {AT(0, "\xff\x4f\xff\x51"), "a JPEG 2000 image"},
    {AT(0, "II\xbc"), "a JPEG XR image"},
    {AT(0, "8BPS"), "a Photoshop (PSD) document"},
    {AT(0, "gimp xcf"), "a GIMP (XCF) document"},
    {AT(0, "\x76\x2f\x31\x01"), "an OpenEXR image"},
    {AT(0, "#?RADIANCE"), "a Radiance HDR image"},
    {AT(128, "DICM"), "a DICOM image"},
    {AT(0, "ZISRAWFILE"), "a Zeiss CZI image"},
    {AT(0, "\xda\xce\xbe\x0a"), "a Nikon ND2 image"},
    {AT(0, "qoif"), "a QOI image"},
    {AT(0, "P2\n"), "a Netpbm (PGM) image"},
    {AT(0, "P5\n"), "a Netpbm (PGM) image"},
    {AT(0, "P3\n"), "a Netpbm (PPM) image"},
    {AT(0, "P6\n"), "a Netpbm (PPM) image"},
    {AT(0, "\0\0\1\0"), "a Windows icon (ICO)"},
};

static const foreign_kind other_files[] = {
    {AT(4, "ftyp"), "an MP4 or QuickTime video"},
    {AT(0, "%PDF"), "a PDF document"},
    {AT(0, "\x89HDF"), "an HDF5 file"},
    {AT(0, "\x93NUMPY"), "a NumPy array"},
    {AT(8, "AVI "), "an AVI video"},
    {AT(0, "\x1a\x45\xdf\xa3"), "a WebM or Matroska video"},
    {AT(0, "PK\3\4"), "a zip archive"},
    {AT(0, "\x1f\x8b"), "gzip-compressed data"},
    {AT(0, "<svg"), "an SVG drawing"},
    {AT(0, "<"), "an SVG, XML or HTML document"},
    {AT(0, "{"), "JSON text"},
    {AT(0, "data:"), "a data URL, not the image's own bytes"},
    {AT(0, "iVBORw0KGg"), "base64 text, not the image's own bytes"},
    {AT(0, "/9j/"), "base64 text, not the image's own bytes"},
};

static bool matches(const signature *mark, const uint8_t *file, size_t size) {
    return size >= mark->offset + mark->size && memcmp(file + mark->offset, mark->bytes, mark->size) == 0;
}

static const char *kind_among(const foreign_kind *kinds, size_t count, const uint8_t *file, size_t size) {
    for (size_t index = 0; index < count; index++)
        if (matches(&kinds[index].mark, file, size))
            return kinds[index].what;
    return NULL;
}

const picture_reader *reader_of(picture_format format) {
    return &readers[format];
}

bool picture_result_of_path(const char *path, picture_format *result) {
    for (size_t index = 0; index < MRF_COUNT(readers); index++) {
        if (readers[index].read && path_has_extension(path, readers[index].extensions)) {
            *result = readers[index].result;
            return true;
        }
    }
    return picture_format_of_path(path, result);
}

/* Whether a brand is among those that open a HEIF file. */
static bool has_brand(const uint8_t *file, size_t size, const char *brand) {
    const size_t end = number_load(file, 4, true);
    for (size_t at = 8; at + 4 <= end && at + 4 <= size; at += 4)
        if (memcmp(file + at, brand, 4) == 0)
            return true;
    return false;
}

/* Some formats share their first bytes. */
static picture_format exact_format(picture_format marked, const uint8_t *file, size_t size) {
    if (marked == PICTURE_HEIC && has_brand(file, size, "avif"))
        return PICTURE_AVIF;
    return marked == PICTURE_TIFF && tiff_is_raw(file, size) ? PICTURE_RAW : marked;
}

bool format_of_file(const uint8_t *file, size_t size, picture_format *format, mrf_error *error) {
    if (size == 0)
        return mrf_fail(error, MRF_INVALID, "the image is empty; send a PNG, JPEG, TIFF or WebP file");
    for (size_t index = 0; index < MRF_COUNT(readable); index++) {
        if (matches(&readable[index].mark, file, size)) {
            *format = exact_format(readable[index].format, file, size);
            return true;
        }
    }
    const char *what = kind_among(foreign_images, MRF_COUNT(foreign_images), file, size);
    if (what || (what = kind_among(other_files, MRF_COUNT(other_files), file, size)))
        return picture_fail_unsupported(what, error);
    return mrf_fail(error, MRF_UNSUPPORTED,
                    "the file is not a PNG, JPEG, TIFF, WebP, HEIC, AVIF, FITS or camera raw image; send the "
                    "bytes of one, unchanged (with curl, --data-binary @FILE)");
}

bool picture_recognise(const void *file, size_t size, picture_format *result, mrf_error *error) {
    picture_format format;
    if (!format_of_file(file, size, &format, error))
        return false;
    *result = readers[format].result;
    picture_header header;
    if (format == PICTURE_HEIC &&
        picture_probe(file, size, &(picture_reading){.limits.max_pixels = INT64_MAX}, &header,
                      &(mrf_error){0}) &&
        !picture_format_check(*result, &header.first_page, 1, &(mrf_error){0}))
        *result = PICTURE_PNG; /* JPEG would lose its depth or alpha */
    return true;
}

bool picture_is_image_file(const void *start, size_t size) {
    return format_of_file(start, size, &(picture_format){0}, &(mrf_error){0}) ||
           kind_among(foreign_images, MRF_COUNT(foreign_images), start, size);
}

bool picture_fail_unsupported(const char *what, mrf_error *error) {
    return mrf_fail(
        error, MRF_UNSUPPORTED,
        "the file is %s, which is not supported; convert it to an ordinary PNG, JPEG, TIFF or WebP", what);
}

bool picture_fail_animated(picture_format format, mrf_error *error) {
    return mrf_fail(error, MRF_UNSUPPORTED,
                    "the file is an animated %s, and animations are not supported; send its frames one by "
                    "one, or as the pages of a TIFF",
                    readers[format].title);
}

bool picture_fail_not_raw(mrf_error *error) {
    return mrf_fail(error, MRF_INVALID, "format dng holds only the picture of a camera raw file; use tiff");
}

bool picture_fail_damaged(picture_format format, const char *reason, mrf_error *error) {
    return mrf_fail(error, MRF_UNPROCESSABLE,
                    "the %s file is damaged or truncated (%s); send a complete copy, or save it again",
                    readers[format].title, reason);
}
