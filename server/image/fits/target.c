#include "server/image/fits/target.h"

#include "core/base/numbers.h"
#include "core/restore/samples.h"

#include <float.h>
#include <malloc.h>
#include <string.h>

#define GROWTH_BYTES ((size_t)1 << 20)

/* CFITSIO takes the spare room of a file in memory to hold zeros, and reads it back as part of a table. */
static void *resize_zeroed(void *block, size_t size) {
    const size_t before = malloc_usable_size(block);
    char *resized = realloc(block, size);
    if (resized && malloc_usable_size(resized) > before)
        memset(resized + before, 0, malloc_usable_size(resized) - before);
    return resized;
}

void fits_target_create(fits_target *target) {
    *target = (fits_target){0};
    fits_create_memfile(&target->handle, &target->bytes, &target->capacity, GROWTH_BYTES, resize_zeroed,
                        &target->status);
}

void fits_target_close(fits_target *target) {
    if (target->handle)
        fits_close_file(target->handle, &target->status);
}

bool fits_has_key(fitsfile *handle, const char *keyword) {
    char card[FLEN_CARD];
    return fits_read_card(handle, keyword, card, &(int){0}) == 0;
}

fits_coding fits_state_coding(fits_target *target, const mrf_image *page) {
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
    default:
        return CARD_SUBJECT;
    }
}

void fits_copy_cards(fitsfile *from, unsigned kinds, fits_target *target) {
    int count = 0;
    fits_get_hdrspace(from, &count, NULL, &target->status);
    for (int index = 1; index <= count && target->status == 0; index++) {
        char card[FLEN_CARD] = "";
        fits_read_record(from, index, card, &target->status);
        if (kind_of(card) & kinds)
            fits_write_record(target->handle, card, &target->status);
    }
}

static void subtract_from_key(fits_target *target, const char *keyword, long offset) {
    double value;
    if (offset && fits_read_key(target->handle, TDOUBLE, keyword, &value, NULL, &(int){0}) == 0)
        fits_update_key_dbl(target->handle, keyword, value - (double)offset, -DBL_DIG, NULL, &target->status);
}

void fits_move_origin(fits_target *target, const long offsets[FITS_MAX_AXES]) {
    char keyword[FLEN_KEYWORD], pattern[FLEN_VALUE], moved[5] = "";
    for (int axis = 0; axis < FITS_MAX_AXES; axis++) {
        for (const char *system = " ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *system; system++) {
            snprintf(keyword, sizeof keyword, "CRPIX%d%.*s", axis + 1, *system != ' ', system);
            subtract_from_key(target, keyword, offsets[axis]);
        }
        snprintf(keyword, sizeof keyword, "LTV%d", axis + 1); /* IRAF's place on the detector */
        subtract_from_key(target, keyword, offsets[axis]);
    }
    fits_text(target->handle, "BAYERPAT", pattern);
    if (strlen(pattern) != 4)
        return;
    for (int index = 0; index < 4; index++)
        moved[index] = pattern[index ^ (offsets[0] % 2 + offsets[1] % 2 * 2)];
    fits_update_key_str(target->handle, "BAYERPAT", moved, NULL, &target->status);
}
