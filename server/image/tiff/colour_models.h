/* The colour models of a TIFF that become RGB as it is read. */
#ifndef SERVER_IMAGE_TIFF_COLOUR_MODELS_H
#define SERVER_IMAGE_TIFF_COLOUR_MODELS_H

#include "core/base/image.h"

/* Turns `count` pixels of an 8 or 16-bit page from L*a*b* into sRGB, from the pixel numbered `first`. */
void tiff_lab_to_srgb(const mrf_image *page, int photometric, size_t first, size_t count);

void tiff_xyz_to_linear_rgb(const float xyz[3], float rgb[3]);

#endif
