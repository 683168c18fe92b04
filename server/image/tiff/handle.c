#include "server/image/tiff/handle.h"

#include "core/base/numbers.h"

#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INFLATING_STEP 65536

static tmsize_t read_bytes(thandle_t owner, void *to, tmsize_t wanted) {
    tiff_handle *handle = owner;
    if (handle->position >= handle->job->size)
        return 0;
    const size_t left = handle->job->size - handle->position;
    const size_t size = (size_t)wanted < left ? (size_t)wanted : left;
    memcpy(to, handle->job->bytes + handle->position, size);
    handle->position += size;
    return (tmsize_t)size;
}

static tmsize_t refuse_writing(thandle_t owner, void *from, tmsize_t size) {
    (void)owner;
    (void)from;
    (void)size;
    return -1;
}

static toff_t file_size(thandle_t owner) {
    return ((const tiff_handle *)owner)->job->size;
}

static toff_t seek(thandle_t owner, toff_t offset, int whence) {
    tiff_handle *handle = owner;
    handle->position = offset + (whence == SEEK_CUR   ? handle->position
                                 : whence == SEEK_END ? file_size(owner)
                                                      : 0);
    return handle->position;
}

static int close_file(thandle_t owner) {
    (void)owner;
    return 0;
}

static int map_file(thandle_t owner, void **bytes, toff_t *size) {
    *bytes = (void *)((const tiff_handle *)owner)->job->bytes;
    *size = file_size(owner);
    return true;
}

/* These return true so that libtiff's process-wide handlers stay silent. */
__attribute__((format(printf, 4, 0))) static int on_error(TIFF *tiff, void *owner, const char *module,
                                                          const char *format, va_list arguments) {
    (void)tiff;
    (void)module;
    tiff_handle *handle = owner;
    (void)vsnprintf(handle->complaint, sizeof handle->complaint, format, arguments);
    handle->is_damaged = true;
    return true;
}

/* These warnings mean that a decompressor made pixels up. */
__attribute__((format(printf, 4, 0))) static int on_warning(TIFF *tiff, void *owner, const char *module,
                                                            const char *format, va_list arguments) {
    static const char *const losses[] = {"Corrupt JPEG", "Premature", "Improper JPEG strip",
                                         "Line length mismatch", "Discarding"};
    (void)tiff;
    (void)module;
    tiff_handle *handle = owner;
    char warning[sizeof handle->complaint];
    (void)vsnprintf(warning, sizeof warning, format, arguments);
    for (size_t index = 0; index < MRF_COUNT(losses); index++) {
        if (strstr(warning, losses[index])) {
            memcpy(handle->complaint, warning, sizeof warning);
            handle->is_damaged = true;
        }
    }
    return true;
}

bool tiff_open(const decoding *job, uint64_t offset, tiff_handle *handle, mrf_error *error) {
    *handle = (tiff_handle){.job = job};
    errno = 0;
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return mrf_out_of_memory(error);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, handle);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, handle);
    /* h reads no directory yet, and O reads the offsets of strips only when they are needed. */
    handle->tiff = TIFFClientOpenExt("TIFF", "rhO", handle, read_bytes, refuse_writing, seek, close_file,
                                     file_size, map_file, NULL, options);
    TIFFOpenOptionsFree(options);
    return (handle->tiff && TIFFSetSubDirectory(handle->tiff, offset)) || tiff_fail(handle, error);
}

void tiff_close(tiff_handle *handle) {
    if (handle->tiff)
        TIFFClose(handle->tiff);
    handle->tiff = NULL;
}

typedef struct {
    struct inflate_state inflater;
    uint8_t discarded[INFLATING_STEP];
    uint8_t reversed[]; /* the stream, where the file has its bits in the other order */
} stream_check;

/* The size of what a stream holds; 0 if it is damaged, or goes on far past `most` bytes. */
static size_t inflated_size(stream_check *check, const uint8_t *stream, size_t stream_size, size_t most) {
    struct inflate_state *inflater = &check->inflater;
    isal_inflate_init(inflater);
    inflater->crc_flag = ISAL_ZLIB;
    inflater->next_in = (uint8_t *)stream;
    inflater->avail_in = (uint32_t)stream_size;
    for (size_t size = 0; inflater->avail_out == 0 && size <= most;) {
        inflater->next_out = check->discarded;
        inflater->avail_out = INFLATING_STEP;
        if (isal_inflate(inflater) != ISAL_DECOMP_OK)
            return 0;
        size += INFLATING_STEP - inflater->avail_out;
        if (inflater->block_state == ISAL_BLOCK_FINISH)
            return size;
    }
    return 0;
}

bool tiff_check_block(tiff_handle *handle, uint32_t number, size_t size) {
    uint16_t compression = 0, bit_order = 0;
    TIFFGetFieldDefaulted(handle->tiff, TIFFTAG_COMPRESSION, &compression);
    TIFFGetFieldDefaulted(handle->tiff, TIFFTAG_FILLORDER, &bit_order);
    if (!tiff_is_deflate(compression))
        return true;
    const uint64_t offset = TIFFGetStrileOffset(handle->tiff, number);
    const uint64_t stream_size = TIFFGetStrileByteCount(handle->tiff, number);
    if (stream_size == 0 || offset > handle->job->size || stream_size > handle->job->size - offset)
        return true; /* libtiff judges these */
    const uint8_t *stream = handle->job->bytes + offset;
    stream_check *check = malloc(sizeof *check + (bit_order == FILLORDER_LSB2MSB ? stream_size : 0));
    if (!check)
        return false;
    if (bit_order == FILLORDER_LSB2MSB) {
        stream = memcpy(check->reversed, stream, stream_size);
        TIFFReverseBits(check->reversed, (tmsize_t)stream_size);
    }
    const uint64_t block_size = (TIFFIsTiled(handle->tiff) ? TIFFTileSize64 : TIFFStripSize64)(handle->tiff);
    const size_t held = inflated_size(check, stream, stream_size, 2 * block_size);
    free(check);
    if (held == 0)
        (void)snprintf(handle->complaint, sizeof handle->complaint,
                       "a Deflate strip or tile fails its checksum");
    /* Some writers pad the last strip. libtiff's quicker inflater then loses the end of what is wanted. */
    if (held > size)
        TIFFSetField(handle->tiff, TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
    return held > 0;
}

bool tiff_fail(const tiff_handle *handle, mrf_error *error) {
    return memory_sufficed(error) &&
           picture_fail_damaged(PICTURE_TIFF,
                                handle->complaint[0] ? handle->complaint : "a page cannot be read", error);
}
