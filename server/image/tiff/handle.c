#include "server/image/tiff/handle.h"

#include <stdio.h>
#include <string.h>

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
    return true;
}

static int on_warning(TIFF *tiff, void *owner, const char *module, const char *format, va_list arguments) {
    (void)tiff;
    (void)owner;
    (void)module;
    (void)format;
    (void)arguments;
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

bool tiff_fail(const tiff_handle *handle, mrf_error *error) {
    return memory_sufficed(error) &&
           picture_fail_damaged(PICTURE_TIFF,
                                handle->complaint[0] ? handle->complaint : "a page cannot be read", error);
}
