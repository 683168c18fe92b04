#include "server/cli/inputs.h"

#include "server/image/picture.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define RECOGNISABLE_BYTES 4096

static int compare_identities(const void *first, const void *second) {
    const file_identity *a = first, *b = second;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

/* A link and the file behind it both count. */
static void add_identities(input_set *set, const char *path) {
    struct stat status;
    if (path && lstat(path, &status) == 0)
        set->identities[set->identity_count++] = (file_identity){status.st_dev, status.st_ino};
    if (path && stat(path, &status) == 0)
        set->identities[set->identity_count++] = (file_identity){status.st_dev, status.st_ino};
}

bool inputs_include(const input_set *set, file_identity file) {
    return bsearch(&file, set->identities, set->identity_count, sizeof file, compare_identities);
}

bool inputs_list_target_of(const input_set *set, const char *path) {
    char folder[PATH_MAX], target[PATH_MAX];
    if (!set->folder || !realpath(set->folder, folder) || !realpath(path, target))
        return false;
    const size_t length = strlen(folder);
    return strncmp(target, folder, length) == 0 && target[length] == '/' && !strstr(target + length, "/.");
}

/* Whether one of the folders on a path, past its first `skipped` characters, is this one. */
static bool passes_through(char *path, size_t skipped, const char *folder) {
    bool found = false;
    for (char *slash = strchr(path + skipped + 1, '/'); slash && !found; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        found = is_same_file(path, folder);
        *slash = '/';
    }
    return found;
}

static bool may_be_picture(const char *path) {
    if (picture_result_of_path(path, &(picture_format){0}))
        return true;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno != ENOENT;
    char start[RECOGNISABLE_BYTES];
    const size_t size = fread(start, 1, sizeof start, file);
    const bool has_failed = ferror(file);
    fclose(file);
    return has_failed || picture_is_image_file(start, size);
}

static bool list_folder(const char *output, FILE *notes, input_set *set, mrf_error *error) {
    path_list *list = &set->pictures;
    set->root_length = strlen(set->folder);
    if (!folder_list_with_unreadable(set->folder, list, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        char *path = list->paths[i];
        const bool is_result = passes_through(path, set->root_length, output);
        if (!is_result && may_be_picture(path)) {
            list->paths[kept++] = path;
            continue;
        }
        if (!is_result && notes)
            fprintf(notes, "%s skipped: it is not a picture\n", path);
        free(path);
    }
    list->count = kept;
    return kept > 0 || mrf_fail(error, MRF_NOT_FOUND, "there are no pictures in %s", set->folder);
}

bool inputs_list(const char *input, const char *output, const char *const *others, size_t other_count,
                 FILE *notes, input_set *set, mrf_error *error) {
    const char *path = strcmp(input, "-") == 0 ? "/dev/stdin" : input, *slash = strrchr(path, '/');
    *set = (input_set){path_is_folder(path) ? path : NULL, .root_length = slash ? (size_t)(slash - path) : 0};
    if (!(set->folder ? list_folder(output, notes, set, error) : path_list_add(&set->pictures, path, error)))
        return false;
    if (!(set->identities = calloc(set->pictures.count + other_count, 2 * sizeof(file_identity))))
        return mrf_out_of_memory(error);
    for (size_t i = 0; i < set->pictures.count; i++)
        add_identities(set, set->pictures.paths[i]);
    for (size_t i = 0; i < other_count; i++)
        add_identities(set, others[i]);
    qsort(set->identities, set->identity_count, sizeof(file_identity), compare_identities);
    return true;
}

void inputs_free(input_set *set) {
    path_list_free(&set->pictures);
    free(set->identities);
    *set = (input_set){0};
}
