#include "server/cli/destinations.h"

#include "core/restore/views.h"
#include "server/image/picture.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define STANDARD_OUTPUT "/dev/stdout"

static bool is_one_file(const struct stat *first, const struct stat *second) {
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

/* Whether one of the folders between the output folder and the result is a link. */
static bool passes_link(const destination *place) {
    const char *slash = place->mirrored ? place->to + place->root_length : NULL;
    while (slash && (slash = strchr(slash + 1, '/'))) {
        char folder[PATH_MAX];
        struct stat status;
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - place->to), place->to);
        if (lstat(folder, &status) == 0 && S_ISLNK(status.st_mode))
            return true;
    }
    return false;
}

static destination_state state_of(const destination *place, const input_set *inputs) {
    struct stat there, entry = {0}, input = {0};
    if (lstat(place->to, &there) != 0)
        return passes_link(place) ? DESTINATION_LINKED : DESTINATION_FREE;
    lstat(place->from, &entry);
    stat(place->from, &input);
    if (is_one_file(&there, &entry) && (S_ISLNK(there.st_mode) || passes_link(place)))
        return inputs_list_target_of(inputs, place->from) ? DESTINATION_ALIAS : DESTINATION_LINKED;
    if (passes_link(place))
        return DESTINATION_LINKED;
    if (is_one_file(&there, &input))
        return DESTINATION_OWN_INPUT;
    return inputs_include(inputs, (file_identity){there.st_dev, there.st_ino}) ? DESTINATION_OTHER_INPUT
                                                                               : DESTINATION_TAKEN;
}

/* The extension chooses the format. */
static bool name_as_told(destination *place, const char *output, mrf_error *error) {
    picture_format named;
    const char *dot = strrchr(output, '.');
    if (picture_format_of_path(output, &named)) {
        if (place->format >= 0 && place->format != (int)named)
            return mrf_fail(error, MRF_INVALID, "the name %s does not suit the format asked for; change one",
                            output);
        place->format = (int)named;
    } else if (dot && !strchr(dot, '/') && place->format < 0) {
        return mrf_fail(error, MRF_INVALID,
                        "%s names no format; use an extension such as .png, .jpg or .tif, or give --format",
                        output);
    }
    struct stat status;
    if (strcmp(output, "-") == 0 || strcmp(output, STANDARD_OUTPUT) == 0) {
        place->state = DESTINATION_STREAM;
        output = "-";
    } else if (stat(output, &status) == 0 && !S_ISREG(status.st_mode)) {
        place->state = DESTINATION_STREAM;
    }
    /* The one link that is followed is one by which the user names the input itself. */
    const bool is_link_to_input = place->state != DESTINATION_STREAM && lstat(output, &status) == 0 &&
                                  S_ISLNK(status.st_mode) && is_same_file(place->from, output);
    place->to = is_link_to_input ? realpath(output, NULL) : strdup(output);
    return place->to || mrf_out_of_memory(error);
}

/* The result's format where the file's name cannot stay, as for a HEIC; otherwise unset. A file in a
 * format that is written keeps even a misleading name. */
static int new_format_of(const char *path, const void *file, size_t size, bool is_picture) {
    picture_format result, named;
    picture_header header;
    mrf_error ignored;
    const bool names_written = picture_format_of_path(path, &named);
    if (!picture_recognise(file, size, &result, &ignored))
        return FIELD_UNSET;
    if (result == PICTURE_DNG && !is_picture)
        return PICTURE_TIFF;
    if (names_written && named == result)
        return FIELD_UNSET;
    const bool changes =
        (!names_written && picture_result_of_path(path, &named)) ||
        (picture_probe(file, size, &(picture_reading){.destination = result}, &header, &ignored) &&
         header.format != result);
    return changes ? (int)result : FIELD_UNSET;
}

/* A file that cannot be opened keeps its name, and fails in its turn. */
static void choose_format(destination *place, bool is_picture) {
    const int descriptor = place->input_bytes ? open(place->from, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return;
    void *file = mmap(NULL, place->input_bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return;
    place->format = new_format_of(place->from, file, place->input_bytes, is_picture);
    munmap(file, place->input_bytes);
}

static bool keeps_name(const destination *place) {
    picture_format named;
    return place->format < 0 || (picture_format_of_path(place->from, &named) && (int)named == place->format);
}

/* A new extension replaces the old one, or follows it. */
static bool name_in_folder(destination *place, const char *folder, bool keeps_extension, mrf_error *error) {
    const char *name = place->mirrored, *dot = strrchr(name, '.');
    const bool is_renamed = !keeps_name(place);
    const bool is_cut = is_renamed && !keeps_extension && dot && !strchr(dot, '/');
    place->root_length = strlen(folder) - (folder[strlen(folder) - 1] == '/');
    char *path = NULL;
    if (asprintf(&path, "%.*s/%.*s%s%s", (int)place->root_length, folder,
                 (int)(is_cut ? (size_t)(dot - name) : strlen(name)), name, is_renamed ? "." : "",
                 is_renamed ? picture_format_traits_of((picture_format)place->format)->extension : "") < 0)
        return mrf_out_of_memory(error);
    free(place->to);
    place->to = path;
    return true;
}

static int by_result(const void *first, const void *second) {
    return strcmp(((const destination *)first)->to, ((const destination *)second)->to);
}

static int by_input(const void *first, const void *second) {
    return strcmp(((const destination *)first)->from, ((const destination *)second)->from);
}

static void mark_shared(destination *list, size_t count) {
    qsort(list, count, sizeof *list, by_result);
    for (size_t i = 0; i < count; i++) {
        const bool has_twin = (i > 0 && by_result(&list[i - 1], &list[i]) == 0) ||
                              (i + 1 < count && by_result(&list[i], &list[i + 1]) == 0);
        list[i].state = has_twin && !keeps_name(&list[i]) ? DESTINATION_SHARED : DESTINATION_FREE;
    }
    qsort(list, count, sizeof *list, by_input);
}

/* Pictures that differ only in their extensions keep them, before the new one. */
static bool name_all_in_folder(destination *list, const input_set *inputs, const char *folder,
                               bool is_picture, mrf_error *error) {
    const size_t count = inputs->pictures.count;
    for (destination *place = list; place < list + count; place++) {
        place->mirrored = place->from + inputs->root_length + strspn(place->from + inputs->root_length, "/");
        if (place->format < 0)
            choose_format(place, is_picture);
        if (!name_in_folder(place, folder, false, error))
            return false;
    }
    mark_shared(list, count);
    for (destination *place = list; place < list + count; place++)
        if (place->state == DESTINATION_SHARED && !name_in_folder(place, folder, true, error))
            return false;
    mark_shared(list, count);
    return true;
}

static bool name_all(destination *list, const input_set *inputs, const char *output, bool is_picture,
                     mrf_error *error) {
    struct stat status;
    if (inputs->folder &&
        (strcmp(output, "-") == 0 || (stat(output, &status) == 0 && !S_ISDIR(status.st_mode))))
        return mrf_fail(error, MRF_INVALID, "%s is a folder, so its results need one too, and %s is none",
                        inputs->folder, output);
    return inputs->folder || path_is_folder(output) || output[strlen(output) - 1] == '/'
               ? name_all_in_folder(list, inputs, output, is_picture, error)
               : name_as_told(list, output, error);
}

destination *destinations_plan(const input_set *inputs, const char *output, const restore_parameters *given,
                               mrf_error *error) {
    const int format = given->preview ? PICTURE_PNG : given->format;
    const size_t count = inputs->pictures.count;
    destination *list = calloc(count, sizeof *list);
    if (!list)
        return (void)mrf_out_of_memory(error), NULL;
    for (size_t i = 0; i < count; i++) {
        struct stat status = {0};
        stat(inputs->pictures.paths[i], &status);
        list[i] =
            (destination){inputs->pictures.paths[i], .format = format, .input_bytes = (size_t)status.st_size};
    }
    if (!name_all(list, inputs, output, mrf_view_is_picture((mrf_view_kind)given->output), error)) {
        destinations_free(list, count);
        return NULL;
    }
    for (destination *place = list; place < list + count; place++)
        if (place->state == DESTINATION_FREE && !path_is_folder(place->from))
            place->state = state_of(place, inputs);
    return list;
}

void destinations_free(destination *list, size_t count) {
    for (size_t i = 0; list && i < count; i++)
        free(list[i].to);
    free(list);
}

bool destination_check(const destination *place, bool overwrites, mrf_error *error) {
    switch (place->state) {
    case DESTINATION_FREE:
    case DESTINATION_STREAM:
        return true;
    case DESTINATION_TAKEN:
        return overwrites ||
               mrf_fail(error, MRF_CONFLICT,
                        "%s exists; write elsewhere, or add --overwrite or --skip-existing", place->to);
    case DESTINATION_OWN_INPUT:
    case DESTINATION_ALIAS:
        return overwrites ||
               mrf_fail(error, MRF_CONFLICT,
                        "the result would replace the input %s; write elsewhere, or add --overwrite",
                        place->to);
    case DESTINATION_LINKED:
        return mrf_fail(
            error, MRF_CONFLICT,
            "%s lies behind a symbolic link, and no result is written through one; write elsewhere",
            place->to);
    case DESTINATION_OTHER_INPUT:
        return mrf_fail(error, MRF_CONFLICT, "the result would replace another input, %s; write elsewhere",
                        place->to);
    default:
        return mrf_fail(error, MRF_CONFLICT, "another picture's result is also named %s; rename one of them",
                        place->to);
    }
}

/* `otherwise` for a pipe or a terminal, whose own permissions say nothing of the data. */
static mode_t permissions_of(const char *path, mode_t otherwise) {
    struct stat status;
    const bool is_stored = stat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    return is_stored ? (status.st_mode | S_IRWXU) & otherwise : otherwise;
}

/* Each mirrored folder takes its permissions from the input's, and those above are made as mkdir would. */
static bool create_folders(const destination *place, mrf_error *error) {
    char from[PATH_MAX], to[PATH_MAX];
    snprintf(to, sizeof to, "%.*s", (int)(place->mirrored ? place->root_length : strlen(place->to)),
             place->to);
    bool ok = folder_create(dirname(to), 0777, error);
    for (const char *rest = place->mirrored; ok && rest;
         rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL) {
        snprintf(from, sizeof from, "%.*s.", (int)(rest - place->from), place->from);
        snprintf(to, sizeof to, "%.*s", (int)place->root_length + 1 + (int)(rest - place->mirrored),
                 place->to);
        ok = folder_create(to, permissions_of(from, 0777), error);
    }
    return ok;
}

bool destination_write(const destination *place, const void *bytes, size_t size, mrf_error *error) {
    if (place->state == DESTINATION_STREAM && strcmp(place->to, "-") == 0)
        return (fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0) ||
               mrf_fail(error, MRF_NO_SPACE, "the standard output took only part of the result");
    if (place->state == DESTINATION_STREAM)
        return file_write(place->to, bytes, size, 0666, false, error);
    const file_placing placing = place->state == DESTINATION_FREE    ? FILE_NEW
                                 : place->state == DESTINATION_TAKEN ? FILE_REPLACES
                                                                     : FILE_REPLACES_DURABLY;
    return create_folders(place, error) &&
           file_place(place->to, bytes, size, permissions_of(place->from, 0666), placing, error);
}
