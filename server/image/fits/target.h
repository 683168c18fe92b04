/* A FITS file that is being written in memory, and the headers of its units. */
#ifndef SERVER_IMAGE_FITS_TARGET_H
#define SERVER_IMAGE_FITS_TARGET_H

#include "server/image/fits/file.h"

/* It must stay where it is while it is open. */
typedef struct {
    fitsfile *handle;
    void *bytes;
    size_t capacity;
    int status;
} fits_target;

void fits_target_create(fits_target *target);

/* The caller frees the bytes. */
void fits_target_close(fits_target *target);

bool fits_has_key(fitsfile *handle, const char *keyword);

/* What a card of a header speaks of. */
typedef enum { CARD_LAYOUT = 1, CARD_CODING = 2, CARD_MOSAIC = 4, CARD_SUBJECT = 8 } card_kind;

/* Copies from the current unit the cards whose kinds are in a set. */
void fits_copy_cards(fitsfile *from, unsigned kinds, fits_target *target);

/* Replaces what the header says of the coding with one that holds the page's type. */
fits_coding fits_state_coding(fits_target *target, const mrf_image *page);

/* Makes the coordinates and the Bayer pattern true of an image that starts this far along each axis. */
void fits_move_origin(fits_target *target, const long offsets[FITS_MAX_AXES]);

#endif
