#include "server/restore/selection.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

bool selection_is_partial(const restore_parameters *given) {
    return given->region || given->page != FIELD_UNSET || given->preview;
}

static bool parse_region(const char *text, mrf_rectangle *region, mrf_error *error) {
    int numbers[4] = {0};
    const char *at = text;
    for (int index = 0; index < 4 && isdigit((unsigned char)*at); index++) {
        char *end = NULL;
        const long number = strtol(at, &end, 10);
        if (number > INT_MAX / 2 || *end != (index < 3 ? ',' : 0))
            break;
        numbers[index] = (int)number;
        at = end + 1;
    }
    *region = (mrf_rectangle){numbers[0], numbers[1], numbers[2], numbers[3]};
    return (region->width > 0 && region->height > 0) ||
           mrf_fail(
               error, MRF_INVALID,
               "region must be X,Y,WIDTH,HEIGHT in whole pixels, with a width and a height of at least 1, "
               "such as 0,0,600,400");
}

bool selection_check(const restore_parameters *given, mrf_error *error) {
    if (!given->preview && (given->max_side != FIELD_UNSET || given->channel != FIELD_UNSET))
        return mrf_fail(error, MRF_INVALID, "%s needs preview=true",
                        given->max_side != FIELD_UNSET ? "max_side" : "channel");
    return !given->region || parse_region(given->region, &(mrf_rectangle){0}, error);
}

static bool plan_region(request_plan *plan, mrf_error *error) {
    const picture_header *header = &plan->header;
    const mrf_image *page = &header->chosen_page;
    const picture_point size = picture_displayed_size(header->orientation, page);
    mrf_rectangle region;
    if (!parse_region(plan->request->parameters->region, &region, error))
        return false;
    if (region.left + region.width > size.x || region.top + region.height > size.y)
        return mrf_fail(error, MRF_INVALID,
                        "the region reaches outside the picture, which is %dx%d as displayed", size.x,
                        size.y);
    plan->options.wanted = plan->excerpt.area = excerpt_stored_area(header->orientation, page, region);
    plan->excerpt.whole = (picture_point){page->width, page->height};
    return true;
}

bool selection_plan(request_plan *plan, mrf_error *error) {
    const restore_parameters *given = plan->request->parameters;
    const picture_header *header = &plan->header;
    if (given->page >= header->page_count)
        return mrf_fail(error, MRF_INVALID, "there is no page %d; they count from 0, and the last is %d",
                        given->page, header->page_count - 1);
    if (given->channel >= mrf_colours(&header->chosen_page))
        return mrf_fail(error, MRF_INVALID, "there is no channel %d; they count from 0, and the last is %d",
                        given->channel, mrf_colours(&header->chosen_page) - 1);
    plan->excerpt.is_one_page = header->page_count > 1 && (given->page != FIELD_UNSET || given->preview ||
                                                           plan->request->kind == RESTORE_MERGE);
    plan->excerpt.page = plan->reading.page;
    plan->options.wants_one_page = plan->excerpt.is_one_page;
    plan->options.wanted_page = plan->excerpt.page;
    return !given->region || plan_region(plan, error);
}

bool selection_check_pages(const request_plan *plan, const picture *upload, mrf_error *error) {
    const picture_excerpt *excerpt = &plan->excerpt;
    for (int page = 0; excerpt->area.width && !excerpt->is_one_page && page < upload->page_count; page++)
        if (upload->pages[page].width != excerpt->whole.x || upload->pages[page].height != excerpt->whole.y)
            return mrf_fail(error, MRF_INVALID, "the pages differ in size, so region needs page as well");
    return true;
}

mrf_image selection_first_page(const request_plan *plan) {
    mrf_image page = plan->header.chosen_page;
    if (plan->excerpt.area.width) {
        page.width = plan->excerpt.area.width;
        page.height = plan->excerpt.area.height;
    }
    return page;
}
