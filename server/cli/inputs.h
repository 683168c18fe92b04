/* The files that `mrfd denoise` reads. */
#ifndef SERVER_CLI_INPUTS_H
#define SERVER_CLI_INPUTS_H

#include "server/support/files.h"

#include <stdio.h>

typedef struct {
    dev_t device;
    ino_t inode;
} file_identity;

typedef struct {
    const char *folder; /* NULL for a single picture */
    path_list pictures;
    size_t root_length; /* of the part of each path that the results do not mirror */
    /* All that is read, by identity, so that no link or other spelling of a path hides a file. */
    file_identity *identities;
    size_t identity_count;
} input_set;

/* Lists the picture `input`, or those under that folder but not under `output`. What cannot be opened counts
 * as a picture, so that it fails in its turn. Other files are named on `notes`, unless that is NULL.
 * `others` are further paths that are read, or NULL. Call inputs_free afterwards, also on failure. */
bool inputs_list(const char *input, const char *output, const char *const *others, size_t other_count,
                 FILE *notes, input_set *set, mrf_error *error);

bool inputs_include(const input_set *set, file_identity file);

/* Whether a path leads, through links, to a file that is listed under its own name. */
bool inputs_list_target_of(const input_set *set, const char *path);

void inputs_free(input_set *set);

#endif
