/* Files that the build puts inside the program: see EMBEDDED in the Makefile. */
#ifndef SERVER_SUPPORT_EMBEDDED_H
#define SERVER_SUPPORT_EMBEDDED_H

#include <stddef.h>
#include <string.h>

typedef struct {
    const char *path;  /* from the repository's root, or from the build's folder */
    const char *bytes; /* followed by a NUL */
    size_t size;
} embedded_file;

/* Ended by an entry whose path is NULL. */
extern const embedded_file embedded_files[];

/* NULL if there is no such file. */
static inline const embedded_file *embedded_find(const char *path) {
    for (const embedded_file *file = embedded_files; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

#endif
