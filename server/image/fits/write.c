/* A FITS upload is written again unit by unit, with new samples in its pictures. Other pages get a new file.
 */
#include "server/image/fits/target.h"
#include "server/image/fits/write_samples.h"

#include <stdlib.h>

/* Fills a unit that has the upload's header. */
static bool fill_unit(const encoding *job, const fits_unit *unit, const mrf_image *pages,
                      fits_target *target) {
    const bool keeps_coding = pages->type == unit->shape.type && !job->picture->has_depth;
    const fits_coding coding = keeps_coding ? unit->coding : fits_state_coding(target, pages);
    if (coding.has_blank && !fits_has_key(target->handle, "BLANK"))
        fits_write_key_lng(target->handle, "BLANK", coding.blank, NULL, &target->status);
    if (!fits_succeeded(target->status, job->error) ||
        !fits_write_pages(job, target->handle, &coding, pages, unit->page_count, 1))
        return false;
    if (fits_has_key(target->handle, "CHECKSUM") || fits_has_key(target->handle, "DATASUM"))
        fits_write_chksum(target->handle, &target->status);
    return fits_succeeded(target->status, job->error);
}

/* Always without loss: the usual rounding of floats is sized by a noise that is no longer there. */
static bool rewrite_compressed(const encoding *job, fits_source *source, const fits_unit *unit,
                               const mrf_image *pages, fits_target *target) {
    fits_target plain;
    fits_target_create(&plain);
    if (!fits_has_key(source->handle, "ZSIMPLE")) /* it was an extension before it was packed, too */
        fits_create_img(plain.handle, BYTE_IMG, 0, NULL, &plain.status);
    fits_create_img(plain.handle, unit->coding.bitpix, unit->axis_count, (long *)unit->axes, &plain.status);
    if (plain.status == 0)
        fits_copy_cards(source->handle, ~CARD_LAYOUT, &plain);
    int bitpix = 0;
    const bool ok = fits_succeeded(plain.status, job->error) && fill_unit(job, unit, pages, &plain) &&
                    fits_succeeded(fits_get_img_type(plain.handle, &bitpix, &plain.status), job->error);
    if (ok) {
        fits_set_compression_type(target->handle, bitpix > 0 ? RICE_1 : GZIP_2, &target->status);
        fits_set_quantize_level(target->handle, 0, &target->status);
        fits_img_compress(plain.handle, target->handle, &target->status);
        if (fits_has_key(source->handle, "CHECKSUM"))
            fits_write_chksum(target->handle, &target->status);
    }
    fits_target_close(&plain);
    free(plain.bytes);
    return ok;
}

static bool rewrite_upload(const encoding *job, fits_source *source, fits_target *target) {
    const mrf_image *pages = job->picture->pages;
    bool ok = true;
    while (ok && fits_source_has_more(source)) {
        fits_unit unit;
        if (!fits_source_next(source, &unit, job->error))
            return false;
        if (!unit.is_picture) {
            fits_copy_hdu(source->handle, target->handle, 0, &target->status);
        } else if (unit.is_compressed) {
            ok = rewrite_compressed(job, source, &unit, pages, target);
        } else {
            fits_copy_header(source->handle, target->handle, &target->status);
            ok = fits_succeeded(target->status, job->error) && fill_unit(job, &unit, pages, target);
        }
        pages += unit.page_count;
        ok = ok && fits_succeeded(target->status, job->error);
    }
    return ok;
}

static bool has_shape(const mrf_image *page, const mrf_image *shape) {
    return page->width == shape->width && page->height == shape->height && page->channels == shape->channels;
}

/* FITS can state only the order of its rows, so other orientations are applied. */
static int turn_of(const encoding *job) {
    return job->picture->orientation == FITS_BOTTOM_UP ? 1 : job->picture->orientation;
}

/* Pages that are alike make a cube. */
static void create_image(const encoding *job, const mrf_image *page, int count, fits_target *target) {
    const picture_point size = picture_displayed_size(turn_of(job), page);
    const bool has_channels = page->channels > 1;
    long axes[] = {size.x, size.y, has_channels ? page->channels : count, count};
    fits_create_img(target->handle, BYTE_IMG, 2 + has_channels + (count > 1), axes, &target->status);
}

/* Fills a unit that was made anew, and may have some of the upload's cards. */
static bool fill_image(const encoding *job, const mrf_image *page, int count, fits_target *target) {
    if (!fits_succeeded(target->status, job->error))
        return false;
    const bool is_bottom_up = job->picture->orientation == FITS_BOTTOM_UP;
    fits_update_key_str(target->handle, "ROWORDER", is_bottom_up ? "BOTTOM-UP" : "TOP-DOWN", NULL,
                        &target->status);
    if (count * page->channels == 3 && !page->is_rgb && !fits_has_key(target->handle, "CTYPE3"))
        fits_write_key_str(target->handle, "CTYPE3", "FRAME", "not red, green and blue", &target->status);
    const fits_coding coding = fits_state_coding(target, page);
    return fits_succeeded(target->status, job->error) &&
           fits_write_pages(job, target->handle, &coding, page, count, turn_of(job));
}

static bool write_new_file(const encoding *job, fits_target *target) {
    const mrf_image *page = job->picture->pages, *end = page + job->picture->page_count;
    bool ok = true;
    for (int count = 0; ok && page < end; page += count) {
        for (count = 1;
             page + count < end && has_shape(page + count, page) && page[count].type == page->type;)
            count++;
        create_image(job, page, count, target);
        ok = fill_image(job, page, count, target);
    }
    return ok;
}

/* Writes what the result has of a unit: one page, or all if `plane` is negative. */
static bool write_part(const encoding *job, fits_source *source, fits_unit unit, int plane,
                       const mrf_image *pages, fits_target *target) {
    const mrf_rectangle area = job->metadata->excerpt.area;
    long offsets[FITS_MAX_AXES] = {area.left, area.top};
    for (int axis = 2, rest = plane; rest > 0 && axis < unit.axis_count; rest /= (int)unit.axes[axis++])
        offsets[axis] = rest % unit.axes[axis];
    unit.axes[0] = pages->width;
    unit.axes[1] = pages->height;
    if (plane < 0 && pages->channels == unit.shape.channels)
        fits_create_img(target->handle, BYTE_IMG, unit.axis_count, unit.axes, &target->status);
    else
        create_image(job, pages, 1, target);
    if (!fits_succeeded(target->status, job->error))
        return false;
    fits_copy_cards(source->handle, CARD_MOSAIC | (job->writing.strip_metadata ? 0 : CARD_SUBJECT), target);
    fits_move_origin(target, offsets);
    return fill_image(job, pages, plane < 0 ? unit.page_count : 1, target);
}

/* Only the pictures are written, under the primary header. One page may also stand for all, once merged. */
static bool write_parts(const encoding *job, fits_source *source, bool has_every_page, fits_target *target) {
    bool ok = true;
    for (int first = 0; ok && fits_source_has_more(source);) {
        fits_unit unit;
        if (!fits_source_next(source, &unit, job->error))
            return false;
        const int plane = job->metadata->excerpt.page - first;
        if (unit.is_picture && has_every_page)
            ok = write_part(job, source, unit, -1, job->picture->pages + first, target);
        else if (plane >= 0 && plane < unit.page_count)
            ok = write_part(job, source, unit, plane, job->picture->pages, target);
        else if (source->unit_count == 1 && unit.axis_count == 0 && !job->writing.strip_metadata)
            fits_copy_hdu(source->handle, target->handle, 0, &target->status);
        first += unit.page_count;
    }
    return ok;
}

static bool write_from_upload(const encoding *job, fits_source *source, fits_target *target) {
    const picture *result = job->picture;
    bool has_same_shapes = true;
    int page = 0;
    while (fits_source_has_more(source)) {
        fits_unit unit;
        if (!fits_source_next(source, &unit, job->error))
            return false;
        for (int index = 0; index < unit.page_count; index++, page++)
            has_same_shapes &= page < result->page_count && has_shape(&result->pages[page], &unit.shape);
    }
    fits_source_rewind(source);
    const bool has_every_page = page == result->page_count;
    if (has_every_page && has_same_shapes && !job->writing.strip_metadata)
        return rewrite_upload(job, source, target);
    return has_every_page || result->page_count == 1 ? write_parts(job, source, has_every_page, target)
                                                     : write_new_file(job, target);
}

static bool write_units(const encoding *job, fits_target *target) {
    const byte_buffer *upload = &job->metadata->fits_file;
    if (upload->size == 0)
        return write_new_file(job, target);
    fits_source source;
    const bool ok = fits_source_open(upload->bytes, upload->size, &source, job->error) &&
                    write_from_upload(job, &source, target);
    fits_source_close(&source);
    return ok;
}

bool write_fits(encoding *job) {
    fits_target target;
    fits_target_create(&target);
    LONGLONG end = 0;
    const bool ok = fits_succeeded(target.status, job->error) && write_units(job, &target);
    if (ok) {
        fits_flush_file(target.handle, &target.status);
        fits_get_hduaddrll(target.handle, NULL, NULL, &end, &target.status);
    }
    fits_target_close(&target);
    job->file = (byte_buffer){target.bytes, (size_t)end, target.capacity};
    return ok && fits_succeeded(target.status, job->error);
}
