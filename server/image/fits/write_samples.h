/* Pages into the image of a FITS file's current unit. */
#ifndef SERVER_IMAGE_FITS_WRITE_SAMPLES_H
#define SERVER_IMAGE_FITS_WRITE_SAMPLES_H

#include "server/image/fits/file.h"

/* Each channel of each page is a plane, turned by an EXIF orientation. The header must state `coding`. */
bool fits_write_pages(const encoding *job, fitsfile *handle, const fits_coding *coding,
                      const mrf_image *pages, int count, int turn);

#endif
