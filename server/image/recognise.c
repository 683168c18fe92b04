/* The table of the formats that are read, and how each is told by its content. */
#include "server/image/codec.h"

#include "core/base/numbers.h"

#include <string.h>

static const picture_reader readers[] = {
    [PICTURE_PNG] = {"PNG", read_png, PICTURE_PNG, ""},
    [PICTURE_JPEG] = {"JPEG", read_jpeg, PICTURE_JPEG, ""},
    [PICTURE_TIFF] = {"TIFF", read_tiff, PICTURE_TIFF, ""},
    [PICTURE_WEBP] = {"WebP", read_webp, PICTURE_WEBP, ""},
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
    {AT(0, "\x89PNG"), PICTURE_PNG}, {AT(0, "\xff\xd8\xff"), PICTURE_JPEG}, {AT(0, "II*\0"), PICTURE_TIFF},
    {AT(0, "MM\0*"), PICTURE_TIFF},  {AT(0, "II+\0"), PICTURE_TIFF},        {AT(0, "MM\0+"), PICTURE_TIFF},
    {AT(8, "WEBP"), PICTURE_WEBP},
};

typedef struct {
    signature mark;
    const char *what;
} foreign_kind;

/* The first that matches, in these two lists, names the file. */
static const foreign_kind foreign_images[] = {
    {AT(4, "ftypavi"), "an AVIF image"},
    {AT(4, "ftyphe"), "a HEIC image"},
    {AT(4, "ftypmif1"), "a HEIF (HEIC or AVIF) image"},
    {AT(4, "ftypmsf1"), "a HEIF (HEIC or AVIF) sequence"},
    {AT(4, "ftypcrx"), "a camera raw file (CR3)"},
    {AT(6, "HEAPCCDR"), "a camera raw file (CRW)"},
    {AT(0, "FUJIFILM"), "a camera raw file (RAF)"},
    {AT(0, "IIRO"), "a camera raw file (ORF)"},
    {AT(0, "IIRS"), "a camera raw file (ORF)"},
    {AT(0, "MMOR"), "a camera raw file (ORF)"},
    {AT(0, "IIU\0"), "a camera raw file (RW2)"},
    {AT(0, "\0MRM"), "a camera raw file (MRW)"},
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
    {AT(0, "SIMPLE  ="), "a FITS image"},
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
        if (path_has_extension(path, readers[index].extensions)) {
            *result = readers[index].result;
            return true;
        }
    }
    return picture_format_of_path(path, result);
}

bool format_of_file(const uint8_t *file, size_t size, picture_format *format, mrf_error *error) {
    if (size == 0)
        return mrf_fail(error, MRF_INVALID, "the image is empty; send a PNG, JPEG, TIFF or WebP file");
    for (size_t index = 0; index < MRF_COUNT(readable); index++) {
        if (matches(&readable[index].mark, file, size)) {
            *format = readable[index].format;
            return true;
        }
    }
    const char *what = kind_among(foreign_images, MRF_COUNT(foreign_images), file, size);
    if (what || (what = kind_among(other_files, MRF_COUNT(other_files), file, size)))
        return picture_fail_unsupported(what, error);
    return mrf_fail(error, MRF_UNSUPPORTED,
                    "the file is not a PNG, JPEG, TIFF or WebP image; send the bytes of one, unchanged "
                    "(with curl, --data-binary @FILE)");
}

bool picture_recognise(const void *file, size_t size, picture_format *result, mrf_error *error) {
    picture_format format;
    if (!format_of_file(file, size, &format, error))
        return false;
    *result = readers[format].result;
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

bool picture_fail_damaged(picture_format format, const char *reason, mrf_error *error) {
    return mrf_fail(error, MRF_UNPROCESSABLE,
                    "the %s file is damaged or truncated (%s); send a complete copy, or save it again",
                    readers[format].title, reason);
}
