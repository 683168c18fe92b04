/* The names of a dataset's files. They come from users, and are only ever labels. */
#ifndef SERVER_DATASETS_NAMES_H
#define SERVER_DATASETS_NAMES_H

#include <stdbool.h>
#include <stddef.h>

#define DATASET_NAME_BYTES 600

typedef struct {
    char text[DATASET_NAME_BYTES];
} dataset_name;

typedef enum { DATASET_PLAIN, DATASET_NOISY, DATASET_CLEAN } dataset_role;

/* Joins a path's parts by single slashes, without "." and "..". False if it is too long. */
bool dataset_tidy_name(const char *path, dataset_name *name);

/* Whether a tidy name is one that systems and editors leave behind, such as __MACOSX/x or .DS_Store. */
bool dataset_is_clutter(const char *name);

/* The last folder called noisy or clean, in any case, gives a file its role. `scene` becomes the name
 * without that folder, which both halves of a pair share. */
dataset_role dataset_role_of(const char *name, dataset_name *scene);

/* The length of a name without its extension. */
size_t dataset_stem_length(const char *name);

#endif
