/* Changes to an XMP packet. */
#ifndef SERVER_IMAGE_XMP_H
#define SERVER_IMAGE_XMP_H

#include "server/support/buffer.h"

/* Takes out what names places in the picture, its size, or further pictures that lie over it. Nothing
 * remains of a packet that is not XML. */
bool xmp_drop_places(byte_buffer *xmp, mrf_error *error);

#endif
