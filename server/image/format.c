#include "server/image/format.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

static const picture_format_traits formats[PICTURE_FORMAT_COUNT] = {
    [PICTURE_PNG] = {"png", "PNG", "image/png", "png", "png", INT_MAX, MRF_U16, .holds_alpha = true},
    [PICTURE_JPEG] = {"jpeg", "JPEG", "image/jpeg", "jpg", "jpeg", 65500, MRF_U8, .holds_cmyk = true},
    [PICTURE_TIFF] = {"tiff", "TIFF", "image/tiff", "tif", "tiff", INT_MAX, MRF_F64, .holds_alpha = true,
                      .holds_stacks = true, .holds_cmyk = true},
    [PICTURE_WEBP] = {"webp", "WebP", "image/webp", "webp", "webp", 16383, MRF_U8, .holds_alpha = true},
};

const picture_format_traits *picture_format_traits_of(picture_format format) {
    return &formats[format];
}

bool picture_format_of_path(const char *path, picture_format *format) {
    const char *dot = strrchr(path, '.');
    for (int index = 0; dot && index < PICTURE_FORMAT_COUNT; index++) {
        if (strcasecmp(dot + 1, formats[index].extension) == 0 ||
            strcasecmp(dot + 1, formats[index].other_extension) == 0) {
            *format = (picture_format)index;
            return true;
        }
    }
    return false;
}

bool picture_format_holds_type(picture_format format, mrf_sample_type type) {
    return formats[format].holds_stacks || type == MRF_U8 || type == formats[format].deepest_type;
}

mrf_sample_type picture_format_nearest_type(picture_format format, mrf_sample_type type) {
    if (picture_format_holds_type(format, type))
        return type;
    return type == MRF_I8 ? MRF_U8 : formats[format].deepest_type;
}

static bool holds_channels(const picture_format_traits *traits, const mrf_image *page) {
    const int colours = page->channels - page->has_alpha;
    return traits->holds_stacks || colours == 1 || colours == 3 ||
           (colours == 4 && page->is_rgb && traits->holds_cmyk);
}

bool picture_format_check(picture_format format, const mrf_image *page, int page_count, mrf_error *error) {
    const picture_format_traits *traits = &formats[format];
    if (page_count > 1 && !traits->holds_stacks)
        return mrf_fail(error, MRF_INVALID, "format %s holds one page and the picture has %d; use tiff",
                        traits->name, page_count);
    if (!holds_channels(traits, page))
        return mrf_fail(error, MRF_INVALID, "format %s cannot hold this picture's %d channels; use tiff",
                        traits->name, page->channels);
    if (page->has_alpha && !traits->holds_alpha)
        return mrf_fail(error, MRF_INVALID, "format %s would lose the picture's alpha; use png, tiff or webp",
                        traits->name);
    if (!picture_format_holds_type(format, page->type))
        return mrf_fail(error, MRF_INVALID, "format %s cannot hold samples of this depth; use %s",
                        traits->name, page->type == MRF_U16 ? "png or tiff, or depth 8" : "tiff");
    if (page->width > traits->max_side || page->height > traits->max_side)
        return mrf_fail(error, MRF_INVALID,
                        "format %s holds at most %d pixels a side and the picture is %dx%d; use png or tiff",
                        traits->name, traits->max_side, page->width, page->height);
    return true;
}
