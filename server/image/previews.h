/* Second copies of a picture's pixels, which would still show what inpainting took out. They hide in many
 * places, so only metadata that is known to be free of them is kept. */
#ifndef SERVER_IMAGE_PREVIEWS_H
#define SERVER_IMAGE_PREVIEWS_H

#include "server/image/metadata.h"

/* Cleans the tags, XMP and comments. Each reader cleans what only its own format holds. */
bool previews_drop(picture_metadata *metadata, mrf_error *error);

/* These work in place, and give the size that remains. */

/* Cuts out data in base64 or hexadecimal. Nothing remains of bytes that are not text. */
size_t previews_clean_text(uint8_t *text, size_t size);

/* Keeps the IPTC texts and the paths among Photoshop's image resources. */
size_t previews_clean_resources(uint8_t *resources, size_t size);

#endif
