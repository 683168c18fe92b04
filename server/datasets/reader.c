#include "server/datasets/reader.h"

#include "server/datasets/names.h"
#include "server/store/database.h"
#include "server/support/files.h"

#include <stdlib.h>
#include <string.h>

static mrf_image take_page(picture *decoded, int page) {
    if (page >= decoded->page_count)
        return (mrf_image){0};
    const mrf_image taken = decoded->pages[page];
    decoded->pages[page].samples = NULL;
    return taken;
}

static bool take_pages(dataset_images *set, picture *clean, picture *noisy, mrf_error *error) {
    const size_t first = set->count, pages = (size_t)clean->page_count;
    training_image *images = reallocarray(set->images, first + pages, sizeof *images);
    if (!images)
        return mrf_out_of_memory(error);
    set->images = images;
    for (int page = 0; page < clean->page_count; page++)
        images[set->count++] = (training_image){take_page(clean, page), take_page(noisy, page), pages,
                                                first + (size_t)picture_page_track(clean, page)};
    return true;
}

static bool decode_entry(const dataset_source *source, const json_t *entry, picture *decoded,
                         mrf_error *error) {
    mrf_context context = *source->context;
    context.report_progress = NULL;
    byte_buffer file = {0};
    const bool ok = mrf_keep_going(&context, error) && source->read(source->owner, entry, &file, error) &&
                    picture_decode(file.bytes, file.size, &(picture_reading){.limits = source->limits},
                                   &context, decoded, error);
    buffer_free(&file);
    return ok;
}

static bool pass_over(FILE *notes, const char *name, const mrf_error *error) {
    if (!notes || error->status == MRF_CANCELLED || error->status == MRF_NO_MEMORY)
        return false;
    fprintf(notes, "skipped %s: %s\n", name, error->detail);
    return true;
}

bool dataset_read(const dataset_contents *contents, const dataset_source *source, dataset_images *images,
                  mrf_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < contents->count; i++) {
        const dataset_example example = contents->examples[i];
        picture clean = {0}, noisy = {0};
        if (!decode_entry(source, example.clean, &clean, error))
            ok = pass_over(source->notes, row_text(example.clean, "name"), error);
        else if (example.noisy && !decode_entry(source, example.noisy, &noisy, error))
            ok = pass_over(source->notes, row_text(example.noisy, "name"), error);
        else
            ok = take_pages(images, &clean, &noisy, error);
        picture_free(&clean);
        picture_free(&noisy);
    }
    return ok;
}

static bool read_path(void *owner, const json_t *entry, byte_buffer *contents, mrf_error *error) {
    (void)owner;
    return file_read(row_text(entry, "name"), SIZE_MAX, contents, error);
}

/* Lists a file as the store would, with its path for a name. */
static bool list_file(const char *path, picture_limits limits, json_t *listing, mrf_error *error) {
    byte_buffer file = {0};
    picture_header header;
    const bool is_picture =
        file_read(path, SIZE_MAX, &file, error) &&
        picture_probe(file.bytes, file.size, &(picture_reading){.limits = limits}, &header, error);
    buffer_free(&file);
    return is_picture &&
           (json_array_append_new(listing, json_pack("{so so}", "name", json_string_nocheck(path), "info",
                                                     dataset_file_info(&header, ""))) == 0 ||
            mrf_out_of_memory(error));
}

bool dataset_read_folder(const char *path, picture_limits limits, const mrf_context *context, FILE *notes,
                         dataset_images *images, mrf_error *error) {
    path_list files = {0};
    dataset_contents contents = {0};
    json_t *listing = json_array();
    bool ok = listing ? folder_list(path, &files, error) : mrf_out_of_memory(error);
    for (size_t i = 0; ok && i < files.count; i++)
        ok = dataset_is_clutter(files.paths[i] + strlen(path)) ||
             (mrf_keep_going(context, error) && list_file(files.paths[i], limits, listing, error)) ||
             pass_over(notes, files.paths[i], error);
    /* The folder's own path gives no role, so that --images clean/ means clean images. */
    ok = ok && dataset_sort_out(listing, path, &contents, error);
    for (size_t i = 0; ok && i < json_array_size(contents.unused); i++) {
        const json_t *note = json_array_get(contents.unused, i);
        fprintf(notes, "skipped %s%s: %s\n", path, row_text(note, "name"), row_text(note, "reason"));
    }
    ok = ok &&
         dataset_read(&contents, &(dataset_source){read_path, NULL, limits, context, notes}, images, error);
    dataset_contents_free(&contents);
    json_decref(listing);
    path_list_free(&files);
    return ok && (images->count > 0 || mrf_fail(error, MRF_INVALID, "%s holds no usable image", path));
}

void dataset_images_free(dataset_images *images) {
    for (size_t i = 0; i < images->count; i++) {
        mrf_image_free(&images->images[i].clean);
        mrf_image_free(&images->images[i].noisy);
    }
    free(images->images);
}
