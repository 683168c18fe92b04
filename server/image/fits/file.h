/* CFITSIO over a file in memory, one header and data unit at a time. Its functions do nothing once their
 * status is set, so a run of them needs one check. */
#ifndef SERVER_IMAGE_FITS_FILE_H
#define SERVER_IMAGE_FITS_FILE_H

#include "server/image/codec.h"

#include <fitsio.h>

#define FITS_BLOCK_BYTES 2880
#define FITS_BOTTOM_UP 4 /* the usual order of rows, as an EXIF orientation */
#define FITS_MAX_AXES 9
#define FITS_SAMPLES_A_STEP 262144

/* How an image's samples are stored: value = zero + scale · stored. */
typedef struct {
    int bitpix;
    double zero, scale;
    bool has_blank;
    long long blank; /* the stored integer that stands for no data */
} fits_coding;

typedef struct {
    bool is_picture; /* or else it is copied as it is */
    bool is_compressed;
    bool has_frames; /* its planes are exposures of one scene, and not wavelengths or chips */
    fits_coding coding;
    int axis_count;
    long axes[FITS_MAX_AXES];
    mrf_image shape; /* of each page */
    int page_count;
} fits_unit;

/* It must stay where it is while it is open. */
typedef struct {
    fitsfile *handle;
    int status;
    void *bytes; /* in whole blocks */
    size_t size;
    size_t true_size; /* some programs leave the last block short */
    byte_buffer padded;
    size_t next_header;
    int unit_count, picture_count; /* so far */
} fits_source;

/* Call fits_source_close afterwards, also on failure. */
bool fits_source_open(const uint8_t *bytes, size_t size, fits_source *source, mrf_error *error);
void fits_source_close(fits_source *source);

bool fits_source_has_more(const fits_source *source);

static inline void fits_source_rewind(fits_source *source) {
    source->next_header = 0;
    source->unit_count = source->picture_count = 0;
}

/* Moves to the next unit, and describes it. */
bool fits_source_next(fits_source *source, fits_unit *unit, mrf_error *error);

/* Whether the status is clear. Otherwise it blames the file. */
bool fits_succeeded(int status, mrf_error *error);

/* Of the current unit; empty if the keyword is missing. */
void fits_text(fitsfile *handle, const char *keyword, char text[FLEN_VALUE]);

/* The coding that holds a type exactly. */
fits_coding fits_coding_of(mrf_sample_type type);

#endif
