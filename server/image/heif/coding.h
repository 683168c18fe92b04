/* How a HEIC or AVIF picture was coded, so that an AVIF can be written in the same way. */
#ifndef SERVER_IMAGE_HEIF_CODING_H
#define SERVER_IMAGE_HEIF_CODING_H

#include <stdbool.h>

typedef struct {
    int bits;                /* of a sample; 0 for a picture from another format */
    int primaries, transfer; /* code points of ITU-T H.273; 0 where the file gives none */
    bool has_own_profile;    /* the metadata's ICC profile is the file's, and not made from those */
} heif_coding;

#endif
