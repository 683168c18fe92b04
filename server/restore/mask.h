/* Inpainting masks. A mask is drawn over the picture as a viewer shows it, and marks the pixels that are
 * brighter than half or, if its alpha varies, more than half opaque. */
#ifndef SERVER_RESTORE_MASK_H
#define SERVER_RESTORE_MASK_H

#include "server/restore/restore.h"

/* Reads the headers of the request's mask, which must have the picture's displayed size. */
bool mask_probe(const restore_request *request, const picture_header *target, picture_header *header,
                mrf_error *error);

/* A byte for each stored pixel of the picture's pages, 1 where it is marked; released by mrf_free. */
uint8_t *mask_decode(const restore_request *request, const picture *target, const mrf_context *context,
                     mrf_error *error);

#endif
