/* The tags that tie a GeoTIFF's pixels to places on the ground. */
#ifndef SERVER_IMAGE_TIFF_GEOREFERENCE_H
#define SERVER_IMAGE_TIFF_GEOREFERENCE_H

#include "server/image/tags.h"

/* Makes them true of a picture that starts at the pixel (left, top) of the one that they describe. */
void georeference_move(tag_set *tags, int left, int top);

#endif
