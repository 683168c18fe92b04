/* Whole files and folders. Errors name the path and the system's reason. */
#ifndef SERVER_SUPPORT_FILES_H
#define SERVER_SUPPORT_FILES_H

#include "server/support/buffer.h"

#include <sys/types.h>

/* Reads a file or pipe of at most `limit` bytes into an empty buffer, which stays empty on failure. */
bool file_read(const char *path, size_t limit, byte_buffer *contents, mrf_error *error);

/* Replaces a file in one step, so that a crash leaves the old one or the new. `mode` passes through the
 * umask. With `durable`, the bytes are on the disk before they replace the old ones. */
bool file_write(const char *path, const void *bytes, size_t size, mode_t mode, bool durable,
                mrf_error *error);

/* Makes a folder and any missing parents. */
bool folder_create(const char *path, mode_t mode, mrf_error *error);

typedef struct {
    char **paths;
    size_t count;
} path_list;

/* Adds the files under a folder and its subfolders, in the order of their names, leaving out hidden ones.
 * Each path starts with `folder`. */
bool folder_list(const char *folder, path_list *list, mrf_error *error);
void path_list_free(path_list *list);

#endif
