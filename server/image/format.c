/* The table of the formats that are written. */
#include "server/image/codec.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

const char *const picture_format_names[PICTURE_FORMAT_COUNT + 1] = {
    [PICTURE_PNG] = "png",   [PICTURE_JPEG] = "jpeg", [PICTURE_TIFF] = "tiff", [PICTURE_WEBP] = "webp",
    [PICTURE_AVIF] = "avif", [PICTURE_DNG] = "dng",   [PICTURE_FITS] = "fits"};

static const picture_format_traits writers[PICTURE_FORMAT_COUNT] = {
    [PICTURE_PNG] = {"image/png", "png", "", write_png, INT_MAX, MRF_U16, .holds_alpha = true},
    [PICTURE_JPEG] = {"image/jpeg", "jpg", "jpeg", write_jpeg, 65500, MRF_U8, .holds_cmyk = true},
    [PICTURE_TIFF] = {"image/tiff", "tif", "tiff", write_tiff, INT_MAX, MRF_F64, .holds_alpha = true,
                      .holds_arrays = true, .holds_stacks = true, .holds_cmyk = true},
    [PICTURE_WEBP] = {"image/webp", "webp", "", write_webp, 16383, MRF_U8, .holds_alpha = true},
    [PICTURE_AVIF] = {"image/avif", "avif", "", write_avif, 16384, MRF_U16, .holds_alpha = true},
    [PICTURE_DNG] = {"image/x-adobe-dng", "dng", "", write_dng, 64000, .deepest_type = MRF_U16},
    [PICTURE_FITS] = {"image/fits", "fits", "fit fts fz", write_fits, INT_MAX, MRF_F64, .holds_arrays = true},
};

const picture_format_traits *picture_format_traits_of(picture_format format) {
    return &writers[format];
}

bool path_has_extension(const char *path, const char *extensions) {
    const char *dot = strrchr(path, '.');
    for (const char *word = extensions; dot && *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (strlen(dot + 1) == length && strncasecmp(dot + 1, word, length) == 0)
            return true;
        word += length;
    }
    return false;
}

bool picture_format_of_path(const char *path, picture_format *format) {
    for (int index = 0; index < PICTURE_FORMAT_COUNT; index++) {
        if (path_has_extension(path, writers[index].extension) ||
            path_has_extension(path, writers[index].other_extensions)) {
            *format = (picture_format)index;
            return true;
        }
    }
    return false;
}

static bool picture_format_holds_type(picture_format format, mrf_sample_type type) {
    return writers[format].holds_arrays || (type == MRF_U8 && format != PICTURE_DNG) ||
           type == writers[format].deepest_type;
}

mrf_sample_type picture_format_nearest_type(picture_format format, mrf_sample_type type) {
    if (picture_format_holds_type(format, type))
        return type;
    return type == MRF_I8 ? MRF_U8 : writers[format].deepest_type;
}

static bool holds_channels(const picture_format_traits *traits, const mrf_image *page) {
    const int colours = page->channels - page->has_alpha;
    return traits->holds_arrays || colours == 1 || colours == 3 ||
           (colours == 4 && page->is_rgb && traits->holds_cmyk);
}

bool picture_format_check(picture_format format, const mrf_image *page, int page_count, mrf_error *error) {
    const picture_format_traits *traits = &writers[format];
    const char *name = picture_format_names[format];
    if (page_count > 1 && !traits->holds_arrays)
        return mrf_fail(error, MRF_INVALID, "format %s holds one page and the picture has %d; use tiff", name,
                        page_count);
    if (!holds_channels(traits, page))
        return mrf_fail(error, MRF_INVALID, "format %s cannot hold this picture's %d channels; use tiff",
                        name, page->channels);
    if (page->has_alpha && !traits->holds_alpha)
        return mrf_fail(error, MRF_INVALID, "format %s would lose the picture's alpha; use png, tiff or webp",
                        name);
    if (!picture_format_holds_type(format, page->type))
        return mrf_fail(error, MRF_INVALID, "format %s cannot hold samples of this depth; use %s", name,
                        page->type == MRF_U16 ? "png or tiff, or depth 8" : "tiff");
    if (page->width > traits->max_side || page->height > traits->max_side)
        return mrf_fail(error, MRF_INVALID,
                        "format %s holds at most %d pixels a side and the picture is %dx%d; use png or tiff",
                        name, traits->max_side, page->width, page->height);
    return true;
}
