/* libtiff over a file in memory. Each thread needs a handle of its own. */
#ifndef SERVER_IMAGE_TIFF_HANDLE_H
#define SERVER_IMAGE_TIFF_HANDLE_H

#include "server/image/codec.h"

#include <tiffio.h>

typedef struct {
    TIFF *tiff;
    const decoding *job;
    uint64_t position;
    char complaint[200]; /* libtiff's latest */
} tiff_handle;

/* Opens the file at the directory that lies at `offset`. Call tiff_close afterwards, also on failure. */
bool tiff_open(const decoding *job, uint64_t offset, tiff_handle *handle, mrf_error *error);
void tiff_close(tiff_handle *handle);

/* Fails with libtiff's complaint. */
bool tiff_fail(const tiff_handle *handle, mrf_error *error);

#endif
