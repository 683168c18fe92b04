#include "server/training/folder.h"

#include "server/datasets/names.h"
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

static mrf_image take_page(picture *decoded, int page) {
    if (page >= decoded->page_count)
        return (mrf_image){0};
    const mrf_image taken = decoded->pages[page];
    decoded->pages[page].samples = NULL;
    return taken;
}

bool image_folder_add(image_folder *folder, picture *clean, picture *noisy, mrf_error *error) {
    const size_t first = folder->count, pages = (size_t)clean->page_count;
    if (noisy->page_count && noisy->page_count != clean->page_count)
        return mrf_fail(error, MRF_UNPROCESSABLE, "its partner in clean/ has another number of pages");
    training_image *images = reallocarray(folder->images, first + pages, sizeof *images);
    if (!images)
        return mrf_out_of_memory(error);
    folder->images = images;
    for (int page = 0; page < clean->page_count; page++)
        images[folder->count++] = (training_image){take_page(clean, page), take_page(noisy, page), pages,
                                                   first + (size_t)picture_page_track(clean, page)};
    return true;
}

static bool load_picture(const folder_reading *reading, const char *path, picture *decoded,
                         mrf_error *error) {
    byte_buffer file = {0};
    const picture_reading options = {.limits = settings_picture_limits(reading->limits)};
    const bool ok = file_read(path, SIZE_MAX, &file, error) &&
                    picture_decode(file.bytes, file.size, &options, reading->context, decoded, error);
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

static bool load_pair(const folder_reading *reading, const member *file, picture *clean, picture *noisy,
                      mrf_error *error) {
    if (file->role != DATASET_NOISY)
        return mrf_fail(error, MRF_UNPROCESSABLE, "the other images are pairs, in noisy/ and clean/");
    const member *partner =
        bsearch(file, reading->clean_halves, reading->clean_count, sizeof *file, by_scene);
    if (!partner)
        return mrf_fail(error, MRF_UNPROCESSABLE, "clean/ has no image of the same name");
    return load_picture(reading, file->path, noisy, error) &&
           load_picture(reading, partner->path, clean, error);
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
        if (dataset_is_clutter(file.path + reading->root_length) || (has_pairs && file.role == DATASET_CLEAN))
            continue;
        picture clean = {0}, noisy = {0};
        const bool is_added = (has_pairs ? load_pair(reading, &file, &clean, &noisy, error)
                                         : load_picture(reading, file.path, &clean, error)) &&
                              image_folder_add(folder, &clean, &noisy, error);
        picture_free(&clean);
        picture_free(&noisy);
        if (is_added)
            continue;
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
        reading.clean_halves = calloc(files.count + 1, sizeof(member));
        ok = reading.clean_halves ? load_files(&reading, &files, notes, folder, error)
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
