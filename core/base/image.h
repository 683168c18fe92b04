/* A picture in its stored sample type. */
#ifndef MRF_BASE_IMAGE_H
#define MRF_BASE_IMAGE_H

#include "core/base/error.h"

#include <stddef.h>

typedef enum { MRF_U8, MRF_I8, MRF_U16, MRF_I16, MRF_U32, MRF_I32, MRF_F32, MRF_F64 } mrf_sample_type;

typedef struct {
    int width, height;
    int channels;   /* alpha included */
    bool is_rgb;    /* the first three channels are red, green and blue */
    bool has_alpha; /* the last channel is opacity */
    bool is_premultiplied;
    mrf_sample_type type;
    void *samples;  /* owned; interleaved, in native byte order, rows without padding */
    bool is_mosaic; /* the file says that its one channel lies under a 2×2 colour filter */
    bool has_nodata;
    double nodata; /* the sample value that stands for no measurement */
} mrf_image;

size_t mrf_sample_bytes(mrf_sample_type type);

static inline size_t mrf_image_row_bytes(const mrf_image *image) {
    return (size_t)image->width * (size_t)image->channels * mrf_sample_bytes(image->type);
}

static inline void *mrf_image_row(const mrf_image *image, int y) {
    return (char *)image->samples + (size_t)y * mrf_image_row_bytes(image);
}

/* Gives an image whose other fields are set its uninitialised samples. */
bool mrf_image_allocate(mrf_image *image, mrf_error *error);

/* Releases the samples. Accepts a zeroed image. */
void mrf_image_free(mrf_image *image);

#endif
