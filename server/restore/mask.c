#include "server/restore/mask.h"

#include "core/base/memory.h"
#include "core/restore/samples.h"

#include <stdlib.h>

static bool blame_mask(mrf_error *error) {
    const mrf_error cause = *error;
    return mrf_fail(error, cause.status, "the mask: %.480s", cause.detail);
}

static bool check_size(picture_point mask, picture_point target, mrf_error *error) {
    return (mask.x == target.x && mask.y == target.y) ||
           mrf_fail(
               error, MRF_INVALID,
               "the mask is %dx%d and the picture, as displayed, is %dx%d; give the mask the picture's size",
               mask.x, mask.y, target.x, target.y);
}

bool mask_probe(const restore_request *request, const picture_header *target, picture_header *header,
                mrf_error *error) {
    if (!picture_probe(request->mask, request->mask_size, &(picture_reading){.limits = request->limits},
                       header, error))
        return blame_mask(error);
    if (header->page_count > 1)
        return mrf_fail(error, MRF_INVALID, "the mask has %d pages; send one, which serves every page",
                        header->page_count);
    return check_size(picture_displayed_size(header->orientation, &header->first_page),
                      picture_displayed_size(target->orientation, &target->first_page), error);
}

static bool has_varying_alpha(const mrf_image *page) {
    const size_t stride = (size_t)page->channels;
    for (size_t pixel = 1; page->has_alpha && pixel < mrf_pixel_count(page); pixel++)
        if (mrf_sample_get(page, pixel * stride + stride - 1) != mrf_sample_get(page, stride - 1))
            return true;
    return false;
}

static bool is_marked(const mrf_image *page, size_t pixel, bool by_alpha) {
    const size_t first = pixel * page->channels;
    double value = mrf_sample_get(page, by_alpha ? first + page->channels - 1 : first);
    if (page->is_rgb && !by_alpha)
        value = fmax(value, fmax(mrf_sample_get(page, first + 1), mrf_sample_get(page, first + 2)));
    return value > mrf_nominal_range(page->type).high / 2;
}

static void mark(const picture *mask, const picture *target, uint8_t *marks) {
    const mrf_image *page = mask->pages;
    const picture_point size = picture_displayed_size(mask->orientation, page);
    const mrf_image screen = {.width = size.x, .height = size.y};
    const bool by_alpha = has_varying_alpha(page);
    for (int y = 0; y < target->pages->height; y++)
        for (int x = 0; x < target->pages->width; x++) {
            const picture_point shown = picture_displayed_at(target->orientation, target->pages, x, y);
            const picture_point at = picture_displayed_at(picture_inverse_orientation(mask->orientation),
                                                          &screen, shown.x, shown.y);
            *marks++ = is_marked(page, (size_t)at.y * page->width + at.x, by_alpha);
        }
}

uint8_t *mask_decode(const restore_request *request, const picture *target, const mrf_context *context,
                     mrf_error *error) {
    picture mask;
    bool succeeded = picture_decode(request->mask, request->mask_size,
                                    &(picture_reading){.limits = request->limits}, context, &mask, error) ||
                     blame_mask(error);
    for (int page = 0; succeeded && page < target->page_count; page++)
        succeeded = check_size(picture_displayed_size(mask.orientation, mask.pages),
                               picture_displayed_size(target->orientation, &target->pages[page]), error);
    uint8_t *marks = succeeded ? mrf_allocate(mrf_pixel_count(target->pages), 1) : NULL;
    if (marks)
        mark(&mask, target, marks);
    else if (succeeded)
        (void)mrf_out_of_memory(error);
    picture_free(&mask);
    return marks;
}
