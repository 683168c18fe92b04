/* The colour that a HEIC or AVIF file states, so that an AVIF made from it can state the same. */
#ifndef SERVER_IMAGE_HEIF_CODING_H
#define SERVER_IMAGE_HEIF_CODING_H

typedef struct {
    int primaries, transfer; /* code points of ITU-T H.273; 0 where the file gives none */
} heif_coding;

#endif
