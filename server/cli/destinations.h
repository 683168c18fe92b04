/* Where `mrfd denoise` writes, and which files it must not replace. */
#ifndef SERVER_CLI_DESTINATIONS_H
#define SERVER_CLI_DESTINATIONS_H

#include "server/support/files.h"

typedef struct {
    dev_t device;
    ino_t inode;
} file_identity;

/* The files that are read, known by identity so that no link or other spelling of a path hides one. */
typedef struct {
    file_identity *files; /* released by free() */
    size_t count;
} input_set;

/* Paths that are NULL or do not exist are left out. */
bool input_set_create(const path_list *pictures, const char *const *others, size_t other_count,
                      input_set *set, mrf_error *error);

bool input_set_holds(const input_set *set, const char *path);

bool is_same_file(const char *first, const char *second);

bool path_is_folder(const char *path);

/* Takes the files under `output` off the list of `input`, if the one folder lies inside the other. */
void leave_out_results(path_list *list, const char *input, const char *output);

/* The path in `folder` for the list's file numbered `index`, without its first `skipped` characters.
 * `format` is a picture_format, or negative to keep the extension. Two files that differ only in theirs keep
 * it, and get the new one after it. Released by free(). */
char *destination_of(const path_list *list, size_t index, size_t skipped, const char *folder, int format,
                     mrf_error *error);

#endif
