/* The XML in which an OME-TIFF describes its pages. */
#ifndef SERVER_IMAGE_TIFF_OME_H
#define SERVER_IMAGE_TIFF_OME_H

#include "server/image/tiff/axes.h"

const char *ome_type_name(mrf_sample_type type);

/* Takes the channel axis from the first image. */
bool ome_read_axes(const char *text, stack_axes *axes, mrf_error *error);

/* Appends the XML as it is true after the change; nothing if it is too damaged to be changed. */
bool ome_rewrite(const char *text, const axes_change *change, byte_buffer *result, mrf_error *error);

#endif
