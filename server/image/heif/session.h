/* libheif, for reading and writing alike. */
#ifndef SERVER_IMAGE_HEIF_SESSION_H
#define SERVER_IMAGE_HEIF_SESSION_H

#include "server/image/codec.h"

#include <libheif/heif.h>

/* Released by heif_context_free. It decodes on the calling thread. */
struct heif_context *heif_session_open(void);

/* The planes of an RGB picture, in the order of a page's channels. */
static inline enum heif_channel heif_plane_of(const mrf_image *page, int channel) {
    if (page->has_alpha && channel == page->channels - 1)
        return heif_channel_Alpha;
    return page->channels < 3 ? heif_channel_Y : (enum heif_channel)(heif_channel_R + channel);
}

#endif
