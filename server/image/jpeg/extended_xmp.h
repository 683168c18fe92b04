/* XMP that is too large for one segment (XMP specification, part 3, section 1.1.3.1). The ordinary packet
 * names an extension by its MD5 digest, and further segments carry that in parts. */
#ifndef SERVER_IMAGE_JPEG_EXTENDED_XMP_H
#define SERVER_IMAGE_JPEG_EXTENDED_XMP_H

#include "server/image/jpeg/segments.h"

#define EXTENDED_XMP_NAME "http://ns.adobe.com/xmp/extension/"

/* Adds the part in a segment's data to the extension, if it is the next one. */
bool extended_xmp_collect(const uint8_t *data, size_t size, byte_buffer *extension, mrf_error *error);

/* Moves the extension's descriptions into the ordinary packet. */
bool extended_xmp_merge(const byte_buffer *extension, byte_buffer *xmp, mrf_error *error);

/* Appends the segments that hold all of the picture's XMP as an extension. */
bool extended_xmp_write(encoding *job);

#endif
