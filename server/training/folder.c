#include "server/training/folder.h"

#include "server/datasets/names.h"
#include "server/image/picture.h"
#include "server/support/files.h"

#include <stdlib.h>
#include <string.h>

/* A file's part in the dataset, by the rules for uploads. */
typedef struct {
    const char *path;
    dataset_role role;
    dataset_name scene; /* without its extension */
} member;

typedef struct {
    const settings *limits;
    const mrf_context *context;
    size_t root_length;
    member *clean_halves; /* sorted by scene */
    size_t clean_count;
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

static int by_scene(const void *a, const void *b) {
    return strcmp(((const member *)a)->scene.text, ((const member *)b)->scene.text);
}

/* A folder above the root gives no role, so that --images clean/ means clean images. */
static member member_at(const folder_reading *reading, const char *path) {
    member file = {.path = path};
    file.role = dataset_role_of(path + reading->root_length, &file.scene);
    file.scene.text[dataset_stem_length(file.scene.text)] = '\0';
    return file;
}

static bool load_pair(const folder_reading *reading, const member *file, training_image *pair,
                      mrf_error *error) {
    if (file->role != DATASET_NOISY)
        return mrf_fail(error, MRF_UNPROCESSABLE, "the other images are pairs, in noisy/ and clean/");
    const member *partner =
        bsearch(file, reading->clean_halves, reading->clean_count, sizeof *file, by_scene);
    if (!partner)
        return mrf_fail(error, MRF_UNPROCESSABLE, "clean/ has no image of the same name");
    return load_first_page(reading, file->path, &pair->noisy, error) &&
           load_first_page(reading, partner->path, &pair->clean, error);
}

static bool load_files(folder_reading *reading, const path_list *files, FILE *notes, image_folder *folder,
                       mrf_error *error) {
    bool has_pairs = false;
    for (size_t i = 0; i < files->count; i++) {
        const member file = member_at(reading, files->paths[i]);
        has_pairs |= file.role == DATASET_NOISY;
        if (file.role == DATASET_CLEAN)
            reading->clean_halves[reading->clean_count++] = file;
    }
    qsort(reading->clean_halves, reading->clean_count, sizeof(member), by_scene);
    for (size_t i = 0; i < files->count; i++) {
        const member file = member_at(reading, files->paths[i]);
        training_image *image = &folder->images[folder->count];
        if (dataset_is_clutter(file.path + reading->root_length) || (has_pairs && file.role == DATASET_CLEAN))
            continue;
        if (has_pairs ? load_pair(reading, &file, image, error)
                      : load_first_page(reading, file.path, &image->clean, error)) {
            folder->count++;
            continue;
        }
        mrf_image_free(&image->noisy);
        if (error->status == MRF_CANCELLED || error->status == MRF_NO_MEMORY)
            return false;
        fprintf(notes, "skipped %s: %s\n", file.path, error->detail);
    }
    return true;
}

bool image_folder_load(const char *path, const settings *limits, const mrf_context *context, FILE *notes,
                       image_folder *folder, mrf_error *error) {
    folder_reading reading = {limits, context, .root_length = strlen(path)};
    path_list files = {0};
    *folder = (image_folder){0};
    bool ok = folder_list(path, &files, error);
    if (ok) {
        folder->images = calloc(files.count + 1, sizeof *folder->images);
        reading.clean_halves = calloc(files.count + 1, sizeof(member));
        ok = folder->images && reading.clean_halves ? load_files(&reading, &files, notes, folder, error)
                                                    : mrf_out_of_memory(error);
    }
    free(reading.clean_halves);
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
