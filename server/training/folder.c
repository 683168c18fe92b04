#include "server/training/folder.h"

#include "server/image/picture.h"
#include "server/support/files.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const settings *limits;
    const mrf_context *context;
    size_t root_length;
} folder_reading;

static bool load_first_page(const folder_reading *reading, const char *path, mrf_image *image,
                            mrf_error *error) {
    byte_buffer file = {0};
    picture decoded = {0};
    const picture_reading options = {.limits = settings_picture_limits(reading->limits)};
    const bool ok = file_read(path, SIZE_MAX, &file, error) &&
                    picture_decode(file.bytes, file.size, &options, reading->context, &decoded, error);
    if (ok) {
        *image = decoded.pages[0];
        decoded.pages[0].samples = NULL;
    }
    picture_free(&decoded);
    buffer_free(&file);
    return ok;
}

/* Where, below the root, a path passes through a subfolder of this name. */
static char *subfolder_in(const folder_reading *reading, char *path, const char *name) {
    for (char *found = path + reading->root_length; (found = strstr(found, name)); found++)
        if (found[-1] == '/')
            return found;
    return NULL;
}

static bool load_pair(const folder_reading *reading, char *path, training_image *pair, mrf_error *error) {
    char *half = subfolder_in(reading, path, "noisy/");
    if (!half)
        return mrf_fail(error, MRF_UNPROCESSABLE, "the other images are pairs, in noisy/ and clean/");
    if (!load_first_page(reading, path, &pair->noisy, error))
        return false;
    char *partner = NULL;
    if (asprintf(&partner, "%.*sclean/%s", (int)(half - path), path, half + strlen("noisy/")) < 0)
        return mrf_out_of_memory(error);
    const bool ok = load_first_page(reading, partner, &pair->clean, error);
    free(partner);
    return ok;
}

bool image_folder_load(const char *path, const settings *limits, const mrf_context *context, FILE *notes,
                       image_folder *folder, mrf_error *error) {
    const folder_reading reading = {limits, context, strlen(path)};
    path_list files = {0};
    *folder = (image_folder){0};
    bool ok =
        folder_list(path, &files, error) &&
        ((folder->images = calloc(files.count + 1, sizeof *folder->images)) || mrf_out_of_memory(error));
    bool has_pairs = false;
    for (size_t i = 0; i < files.count; i++)
        has_pairs |= subfolder_in(&reading, files.paths[i], "noisy/") != NULL;
    for (size_t i = 0; ok && i < files.count; i++) {
        char *file = files.paths[i];
        training_image *image = &folder->images[folder->count];
        if (has_pairs && subfolder_in(&reading, file, "clean/") && !subfolder_in(&reading, file, "noisy/"))
            continue;
        if (has_pairs ? load_pair(&reading, file, image, error)
                      : load_first_page(&reading, file, &image->clean, error)) {
            folder->count++;
            continue;
        }
        mrf_image_free(&image->noisy);
        ok = error->status != MRF_CANCELLED && error->status != MRF_NO_MEMORY;
        if (ok)
            fprintf(notes, "skipped %s: %s\n", file, error->detail);
    }
    path_list_free(&files);
    return ok && (folder->count > 0 || mrf_fail(error, MRF_INVALID, "%s holds no usable image", path));
}

void image_folder_free(image_folder *folder) {
    for (size_t i = 0; i < folder->count; i++) {
        mrf_image_free(&folder->images[i].clean);
        mrf_image_free(&folder->images[i].noisy);
    }
    free(folder->images);
}
