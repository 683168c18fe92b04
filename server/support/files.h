/* Whole files and folders. Errors name the path and the system's reason. */
#ifndef SERVER_SUPPORT_FILES_H
#define SERVER_SUPPORT_FILES_H

#include "server/support/buffer.h"

#include <sys/types.h>

/* Reads a file or pipe of at most `limit` bytes into an empty buffer, which stays empty on failure. */
bool file_read(const char *path, size_t limit, byte_buffer *contents, mrf_error *error);

typedef enum {
    FILE_NEW, /* fails if the name is taken */
    FILE_REPLACES,
    FILE_REPLACES_DURABLY, /* the bytes reach the disk first, and the old file's owner and group stay */
} file_placing;

/* Gives a file its name in one step, so that a crash leaves the old one or the new. A link of that name is
 * replaced, not followed. The file has no permission that `mode` or the old file lacks. The umask applies,
 * unless the old owner stays. */
bool file_place(const char *path, const void *bytes, size_t size, mode_t mode, file_placing placing,
                mrf_error *error);

/* Replaces the file that a path leads to in the same way, or writes into a pipe or device. */
bool file_write(const char *path, const void *bytes, size_t size, mode_t mode, bool durable,
                mrf_error *error);

/* These follow links. */
bool is_same_file(const char *first, const char *second);
bool path_is_folder(const char *path);

/* Makes a folder and any missing parents. */
bool folder_create(const char *path, mode_t mode, mrf_error *error);

typedef struct {
    char **paths;
    size_t count;
} path_list;

/* Adds the files under a folder and its subfolders, in the order of their names, leaving out hidden ones.
 * Each path starts with `folder`. */
bool folder_list(const char *folder, path_list *list, mrf_error *error);

/* The same, but a subfolder that cannot be read, or a broken link, is listed as if it were a file. */
bool folder_list_with_unreadable(const char *folder, path_list *list, mrf_error *error);

bool path_list_add(path_list *list, const char *path, mrf_error *error);
void path_list_free(path_list *list);

#endif
