/* Zeiss's LSM block points all over its file and cannot be copied. What measurements need is restated. */
#ifndef SERVER_IMAGE_TIFF_LSM_H
#define SERVER_IMAGE_TIFF_LSM_H

#include "server/image/metadata.h"

/* Gives a picture, whose first directory had these tags, an OME description of its axes and of the size of
 * its pixels. It does nothing without an LSM block. */
bool lsm_restate(const tag_set *first, picture *decoded, mrf_error *error);

#endif
