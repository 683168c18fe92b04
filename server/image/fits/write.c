/* A FITS upload is written again unit by unit, with new samples in its pictures. Other pages get a new file.
 */
#include "core/base/numbers.h"
#include "core/restore/samples.h"
#include "server/image/fits/write_samples.h"

#include <malloc.h>
#include <string.h>

#define GROWTH_BYTES ((size_t)1 << 20)

/* It must stay where it is while it is open. */
typedef struct {
    fitsfile *handle;
    void *bytes;
    size_t capacity;
    int status;
} fits_target;

/* CFITSIO takes the spare room of a file in memory to hold zeros, and reads it back as part of a table. */
static void *resize_zeroed(void *block, size_t size) {
    const size_t before = malloc_usable_size(block);
    char *resized = realloc(block, size);
    if (resized && malloc_usable_size(resized) > before)
        memset(resized + before, 0, malloc_usable_size(resized) - before);
    return resized;
}

static void create_target(fits_target *target) {
    *target = (fits_target){0};
    fits_create_memfile(&target->handle, &target->bytes, &target->capacity, GROWTH_BYTES, resize_zeroed,
                        &target->status);
}

/* The caller frees the bytes. */
static void close_target(fits_target *target) {
    if (target->handle)
        fits_close_file(target->handle, &target->status);
}

static bool has_key(fitsfile *handle, const char *keyword) {
    char card[FLEN_CARD];
    return fits_read_card(handle, keyword, card, &(int){0}) == 0;
}

/* Replaces what the header says of the coding with one that holds the page's type. */
static fits_coding state_coding(fits_target *target, const mrf_image *page) {
    static const char *const stale[] = {"BZERO", "BSCALE", "BLANK", "DATAMIN", "DATAMAX"};
    fits_coding coding = fits_coding_of(page->type);
    for (size_t index = 0; index < MRF_COUNT(stale); index++)
        fits_delete_key(target->handle, stale[index], &(int){0});
    fits_update_key(target->handle, TINT, "BITPIX", &coding.bitpix, NULL, &target->status);
    if (coding.zero != 0) {
        fits_write_key_lng(target->handle, "BSCALE", 1, NULL, &target->status);
        fits_write_key_lng(target->handle, "BZERO", (LONGLONG)coding.zero, NULL, &target->status);
    }
    const mrf_range range = mrf_nominal_range(page->type);
    coding.has_blank =
        coding.bitpix > 0 && page->has_nodata && page->nodata >= range.low && page->nodata <= range.high;
    coding.blank = coding.has_blank ? (long long)(page->nodata - coding.zero) : 0;
    if (coding.has_blank)
        fits_write_key_lng(target->handle, "BLANK", coding.blank, NULL, &target->status);
    return coding;
}

/* Fills a unit that has the upload's header. */
static bool fill_unit(const encoding *job, const fits_unit *unit, const mrf_image *pages,
                      fits_target *target) {
    const bool keeps_coding = pages->type == unit->shape.type && !job->picture->has_depth;
    const fits_coding coding = keeps_coding ? unit->coding : state_coding(target, pages);
    if (coding.has_blank && !has_key(target->handle, "BLANK"))
        fits_write_key_lng(target->handle, "BLANK", coding.blank, NULL, &target->status);
    if (!fits_succeeded(target->status, job->error) ||
        !fits_write_pages(job, target->handle, &coding, pages, unit->page_count, 1))
        return false;
    if (has_key(target->handle, "CHECKSUM") || has_key(target->handle, "DATASUM"))
        fits_write_chksum(target->handle, &target->status);
    return fits_succeeded(target->status, job->error);
}

/* What a card of the header depends on. */
typedef enum {
    CARD_LAYOUT = 1,
    CARD_CODING = 2,
    CARD_MOSAIC = 4,
    CARD_PLACE = 8,
    CARD_NOTHING = 16
} card_kind;

static card_kind kind_of(char *card) {
    static const char *const of_tiles[] = {"ZTENSION", "ZPCOUNT ", "ZGCOUNT ", "ZHECKSUM",
                                           "ZDATASUM", "ZQUANTIZ", "ZDITHER0"};
    for (size_t index = 0; index < MRF_COUNT(of_tiles); index++)
        if (strncmp(card, of_tiles[index], 8) == 0)
            return CARD_LAYOUT;
    if (strncmp(card, "BAYERPAT", 8) == 0 || strncmp(card + 1, "BAYROFF", 7) == 0)
        return CARD_MOSAIC;
    switch (fits_get_keyclass(card)) {
    case TYP_STRUC_KEY:
    case TYP_CMPRS_KEY:
    case TYP_CKSUM_KEY:
        return CARD_LAYOUT;
    case TYP_SCAL_KEY:
    case TYP_NULL_KEY:
    case TYP_RANG_KEY:
        return CARD_CODING;
    case TYP_WCS_KEY:
        return CARD_PLACE;
    default:
        return CARD_NOTHING;
    }
}

/* From the current unit, those of the kinds in a set. */
static void copy_cards(fitsfile *from, unsigned kinds, fits_target *target) {
    int count = 0;
    fits_get_hdrspace(from, &count, NULL, &target->status);
    for (int index = 1; index <= count && target->status == 0; index++) {
        char card[FLEN_CARD] = "";
        fits_read_record(from, index, card, &target->status);
        if (kind_of(card) & kinds)
            fits_write_record(target->handle, card, &target->status);
    }
}

/* Always without loss: the usual rounding of floats is sized by a noise that is no longer there. */
static bool rewrite_compressed(const encoding *job, fits_source *source, const fits_unit *unit,
                               const mrf_image *pages, fits_target *target) {
    fits_target plain;
    create_target(&plain);
    if (!has_key(source->handle, "ZSIMPLE")) /* it was an extension before it was packed, too */
        fits_create_img(plain.handle, BYTE_IMG, 0, NULL, &plain.status);
    fits_create_img(plain.handle, unit->coding.bitpix, unit->axis_count, (long *)unit->axes, &plain.status);
    if (plain.status == 0)
        copy_cards(source->handle, ~CARD_LAYOUT, &plain);
    int bitpix = 0;
    const bool ok = fits_succeeded(plain.status, job->error) && fill_unit(job, unit, pages, &plain) &&
                    fits_succeeded(fits_get_img_type(plain.handle, &bitpix, &plain.status), job->error);
    if (ok) {
        fits_set_compression_type(target->handle, bitpix > 0 ? RICE_1 : GZIP_2, &target->status);
        fits_set_quantize_level(target->handle, 0, &target->status);
        fits_img_compress(plain.handle, target->handle, &target->status);
        if (has_key(source->handle, "CHECKSUM"))
            fits_write_chksum(target->handle, &target->status);
    }
    close_target(&plain);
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

/* What the upload has, where the pages are only part of it or its header is to be stripped. */
typedef struct {
    bool has_same_pages;
    int first_picture;    /* the number of its unit */
    bool has_same_pixels; /* as that has */
} upload_match;

static bool match_upload(const encoding *job, fits_source *source, upload_match *match) {
    const picture *result = job->picture;
    *match = (upload_match){.has_same_pages = true};
    int page = 0;
    while (fits_source_has_more(source)) {
        fits_unit unit;
        if (!fits_source_next(source, &unit, job->error))
            return false;
        if (unit.is_picture && page == 0) {
            match->first_picture = source->unit_count;
            match->has_same_pixels = has_shape(result->pages, &unit.shape);
        }
        for (int index = 0; index < unit.page_count; index++, page++)
            match->has_same_pages &=
                page < result->page_count && has_shape(&result->pages[page], &unit.shape);
    }
    match->has_same_pages &= page == result->page_count;
    fits_source_rewind(source);
    return true;
}

/* Pages that are alike make a cube. `source` is NULL unless the upload was FITS. */
static bool write_new_file(const encoding *job, fits_source *source, const upload_match *match,
                           fits_target *target) {
    const picture *result = job->picture;
    const int turn = result->orientation == FITS_BOTTOM_UP ? 1 : result->orientation;
    bool ok = true;
    for (int first = 0, count = 0; ok && first < result->page_count; first += count) {
        const mrf_image *page = &result->pages[first];
        for (count = 1; first + count < result->page_count && has_shape(&page[count], page) &&
                        page[count].type == page->type;)
            count++;
        const picture_point size = picture_displayed_size(turn, page);
        const bool has_channels = page->channels > 1;
        long axes[] = {size.x, size.y, has_channels ? page->channels : count, count};
        fits_create_img(target->handle, BYTE_IMG, 2 + has_channels + (count > 1), axes, &target->status);
        if (!fits_succeeded(target->status, job->error))
            return false;
        if (source && first == 0) {
            const unsigned sound = CARD_NOTHING | (match->has_same_pixels ? CARD_MOSAIC | CARD_PLACE : 0);
            fits_movabs_hdu(source->handle, match->first_picture, NULL, &target->status);
            copy_cards(source->handle, job->writing.strip_metadata ? sound & CARD_MOSAIC : sound, target);
        }
        fits_update_key_str(target->handle, "ROWORDER",
                            result->orientation == FITS_BOTTOM_UP ? "BOTTOM-UP" : "TOP-DOWN", NULL,
                            &target->status);
        if (axes[2] == 3 && !page->is_rgb && !has_key(target->handle, "CTYPE3"))
            fits_write_key_str(target->handle, "CTYPE3", "FRAME", "not red, green and blue", &target->status);
        const fits_coding coding = state_coding(target, page);
        ok = fits_succeeded(target->status, job->error) &&
             fits_write_pages(job, target->handle, &coding, page, count, turn);
    }
    return ok;
}

static bool write_units(const encoding *job, fits_target *target) {
    const byte_buffer *upload = &job->metadata->fits_file;
    if (upload->size == 0)
        return write_new_file(job, NULL, NULL, target);
    fits_source source;
    upload_match match;
    const bool ok =
        fits_source_open(upload->bytes, upload->size, &source, job->error) &&
        match_upload(job, &source, &match) &&
        (match.has_same_pages && !job->writing.strip_metadata ? rewrite_upload(job, &source, target)
                                                              : write_new_file(job, &source, &match, target));
    fits_source_close(&source);
    return ok;
}

bool write_fits(encoding *job) {
    fits_target target;
    create_target(&target);
    LONGLONG end = 0;
    const bool ok = fits_succeeded(target.status, job->error) && write_units(job, &target);
    if (ok) {
        fits_flush_file(target.handle, &target.status);
        fits_get_hduaddrll(target.handle, NULL, NULL, &end, &target.status);
    }
    close_target(&target);
    job->file = (byte_buffer){target.bytes, (size_t)end, target.capacity};
    return ok && fits_succeeded(target.status, job->error);
}
