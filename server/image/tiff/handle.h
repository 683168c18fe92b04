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
    bool is_damaged;     /* libtiff met wrong or missing data, though it may have gone on */
} tiff_handle;

/* Opens the file at the directory that lies at `offset`. Call tiff_close afterwards, also on failure. */
bool tiff_open(const decoding *job, uint64_t offset, tiff_handle *handle, mrf_error *error);
void tiff_close(tiff_handle *handle);

static inline bool tiff_is_deflate(uint16_t compression) {
    return compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
}

/* Verifies the checksum of a Deflate block of which `size` bytes are wanted. libtiff may stop before it. */
bool tiff_check_block(tiff_handle *handle, uint32_t number, size_t size);

/* Fails with libtiff's complaint. */
bool tiff_fail(const tiff_handle *handle, mrf_error *error);

#endif
