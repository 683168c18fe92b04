#include "server/cli/destinations.h"

#include "server/image/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool identify(const char *path, file_identity *identity) {
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return false;
    *identity = (file_identity){status.st_dev, status.st_ino};
    return true;
}

static int compare_identities(const void *first, const void *second) {
    const file_identity *a = first, *b = second;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

bool input_set_create(const path_list *pictures, const char *const *others, size_t other_count,
                      input_set *set, mrf_error *error) {
    *set = (input_set){calloc(pictures->count + other_count, sizeof(file_identity)), 0};
    if (!set->files)
        return mrf_out_of_memory(error);
    for (size_t i = 0; i < pictures->count + other_count; i++)
        set->count +=
            identify(i < other_count ? others[i] : pictures->paths[i - other_count], &set->files[set->count]);
    qsort(set->files, set->count, sizeof(file_identity), compare_identities);
    return true;
}

bool input_set_holds(const input_set *set, const char *path) {
    file_identity identity;
    return identify(path, &identity) &&
           bsearch(&identity, set->files, set->count, sizeof identity, compare_identities);
}

bool is_same_file(const char *first, const char *second) {
    file_identity a, b;
    return identify(first, &a) && identify(second, &b) && compare_identities(&a, &b) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Whether one of the folders on a path, past its first `skipped` characters, is this one. */
static bool passes_through(char *path, size_t skipped, const file_identity *folder) {
    bool found = false;
    for (char *slash = strchr(path + skipped + 1, '/'); slash && !found; slash = strchr(slash + 1, '/')) {
        file_identity identity;
        *slash = '\0';
        found = identify(path, &identity) && compare_identities(&identity, folder) == 0;
        *slash = '/';
    }
    return found;
}

void leave_out_results(path_list *list, const char *input, const char *output) {
    file_identity results;
    if (!identify(output, &results))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (passes_through(list->paths[i], strlen(input), &results))
            free(list->paths[i]);
        else
            list->paths[kept++] = list->paths[i];
    }
    list->count = kept;
}

static size_t stem_length(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
}

/* The list is sorted, so the paths that start with a stem lie together. */
static bool shares_stem(const path_list *list, size_t index) {
    const char *path = list->paths[index];
    const size_t length = stem_length(path);
    for (int step = -1; step <= 1; step += 2)
        for (size_t i = index + step; i < list->count && strncmp(list->paths[i], path, length) == 0;
             i += step)
            if (stem_length(list->paths[i]) == length)
                return true;
    return false;
}

char *destination_of(const path_list *list, size_t index, size_t skipped, const char *folder, int format,
                     mrf_error *error) {
    const char *name = list->paths[index] + skipped;
    name += strspn(name, "/");
    picture_format named = PICTURE_PNG;
    const bool keeps_name = format < 0 || (picture_format_of_path(name, &named) && (int)named == format);
    const size_t length = keeps_name || shares_stem(list, index) ? strlen(name) : stem_length(name);
    char *path = NULL;
    if (asprintf(&path, "%s%s%.*s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", (int)length,
                 name, keeps_name ? "" : ".",
                 keeps_name ? "" : picture_format_traits_of((picture_format)format)->extension) >= 0)
        return path;
    (void)mrf_out_of_memory(error);
    return NULL;
}
