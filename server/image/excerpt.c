#include "server/image/excerpt.h"

#include "core/base/numbers.h"
#include "server/image/metadata.h"
#include "server/image/tiff/axes.h"
#include "server/image/tiff/georeference.h"
#include "server/image/tiff/imagej.h"
#include "server/image/tiff/page_tags.h"
#include "server/image/xmp.h"

#include <stdlib.h>
#include <string.h>

mrf_rectangle excerpt_stored_area(int orientation, const mrf_image *page, mrf_rectangle displayed) {
    const picture_point size = picture_displayed_size(orientation, page);
    const mrf_image screen = {.width = size.x, .height = size.y};
    const int back = picture_inverse_orientation(orientation);
    const picture_point first = picture_displayed_at(back, &screen, displayed.left, displayed.top);
    const picture_point last = picture_displayed_at(back, &screen, displayed.left + displayed.width - 1,
                                                    displayed.top + displayed.height - 1);
    return (mrf_rectangle){mrf_min(first.x, last.x), mrf_min(first.y, last.y), abs(last.x - first.x) + 1,
                           abs(last.y - first.y) + 1};
}

void excerpt_crop(mrf_image *page, mrf_rectangle area) {
    const mrf_image whole = *page;
    const size_t skipped = (size_t)area.left * page->channels * mrf_sample_bytes(page->type);
    page->width = area.width;
    page->height = area.height;
    for (int y = 0; y < area.height; y++)
        memmove(mrf_image_row(page, y), (char *)mrf_image_row(&whole, area.top + y) + skipped,
                mrf_image_row_bytes(page));
}

static bool is_free_of_places(const tag *entry) {
    if (entry->group == TAGS_EXIF)
        return entry->id != EXIFTAG_PIXELXDIMENSION && entry->id != EXIFTAG_PIXELYDIMENSION &&
               entry->id != EXIFTAG_SUBJECTAREA && entry->id != EXIFTAG_SUBJECTLOCATION;
    return entry->id != TIFFTAG_XPOSITION && entry->id != TIFFTAG_YPOSITION && entry->id != TIFFTAG_PHOTOSHOP;
}

static bool restate_tags(tag_set *tags, const picture_excerpt *excerpt, mrf_error *error) {
    if (excerpt->is_one_page)
        tags_remove(tags, TIFFTAG_PAGENUMBER);
    if (excerpt->is_one_page || (excerpt->area.width && imagej_holds_outlines(tags))) {
        tags_remove(tags, TAG_IMAGEJ_SIZES);
        tags_remove(tags, TAG_IMAGEJ_METADATA);
    }
    if (excerpt->area.width)
        tags_keep(tags, is_free_of_places);
    georeference_move(tags, excerpt->area.left, excerpt->area.top);
    if (!axes_cut(tags, excerpt, error))
        return false;
    const tag *packet = tags_find(tags, TIFFTAG_XMLPACKET);
    if (!packet)
        return true;
    byte_buffer xmp = {0};
    bool ok =
        buffer_append(&xmp, tag_bytes(tags, packet), packet->size, error) && xmp_drop_places(&xmp, error);
    tags_remove(tags, TIFFTAG_XMLPACKET);
    ok = ok && (xmp.size == 0 || tags_put(tags, TIFFTAG_XMLPACKET, TIFF_BYTE, xmp.bytes, xmp.size, error));
    buffer_free(&xmp);
    return ok;
}

/* The page's own tags take the place of the first page's, which other formats are written from. */
static bool keep_tiff_page(picture_metadata *metadata, int index, mrf_error *error) {
    tiff_page_metadata *pages = metadata->tiff_pages;
    const tiff_page_metadata kept = pages[index];
    pages[index] = pages[0];
    pages[0] = kept;
    if (index > 0 && !axes_inherit_calibration(&pages[index].tags, &pages->tags, error))
        return false;
    while (metadata->tiff_page_count > 1)
        tags_free(&pages[--metadata->tiff_page_count].tags);
    tags_free(&metadata->tags);
    return tags_copy(&pages->tags, tag_suits_exif, &metadata->tags, error);
}

bool excerpt_restate_metadata(picture_metadata *metadata, const picture_excerpt *excerpt, mrf_error *error) {
    metadata->excerpt = *excerpt;
    if (!excerpt->is_one_page && !excerpt->area.width)
        return true;
    bool ok = !excerpt->is_one_page || metadata->tiff_page_count == 0 ||
              keep_tiff_page(metadata, excerpt->page, error);
    for (int index = 0; ok && index < metadata->tiff_page_count; index++)
        ok = restate_tags(&metadata->tiff_pages[index].tags, excerpt, error);
    return ok && restate_tags(&metadata->tags, excerpt, error) && xmp_drop_places(&metadata->xmp, error);
}
