/* One page of a picture, one rectangle of it, or both, as a picture of its own. */
#ifndef SERVER_IMAGE_EXCERPT_H
#define SERVER_IMAGE_EXCERPT_H

#include "core/base/raster.h"
#include "server/image/picture.h"

/* A zeroed one is the whole picture. */
typedef struct {
    bool is_one_page; /* of several */
    int page;
    mrf_rectangle area;  /* in stored pixels; all of them unless it has a width */
    picture_point whole; /* the size of the pages that the area lies in */
} picture_excerpt;

/* The stored pixels of a page that a viewer shows in a rectangle. */
mrf_rectangle excerpt_stored_area(int orientation, const mrf_image *page, mrf_rectangle displayed);

/* Keeps only the area's samples, in the page's own memory. */
void excerpt_crop(mrf_image *page, mrf_rectangle area);

/* Makes a decoded picture's metadata true of an excerpt. It must have been read with `drops_previews`. */
bool excerpt_restate_metadata(picture_metadata *metadata, const picture_excerpt *excerpt, mrf_error *error);

#endif
