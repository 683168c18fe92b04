#include "server/image/tiff/axes.h"

#include "server/image/tiff/imagej.h"
#include "server/image/tiff/ome.h"
#include "server/support/json.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define MAX_AXIS 1000000
#define SHORTEST_SERIES 4 /* that serves a page better than its many neighbours in depth */
#define MAX_JSON_BYTES 1000000

/* As a string to free; empty if there is none. */
static char *text_of(const tag_set *tags, const tag *description) {
    return description && tag_type_bytes(description->type) == 1
               ? strndup((const char *)tag_bytes(tags, description), description->size)
               : strdup("");
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static axes_kind kind_of(const char *text) {
    if (starts_with(text, "ImageJ="))
        return AXES_IMAGEJ;
    if (text[0] == '<' && strstr(text, "OME") && strstr(text, "DimensionOrder"))
        return AXES_OME;
    return text[0] == '{' && strstr(text, "\"shape\"") ? AXES_TIFFFILE : AXES_NONE;
}

int axes_bounded(long long size) {
    return size < 1 ? 1 : size > MAX_AXIS ? MAX_AXIS : (int)size;
}

/* 1 if the key is absent. */
static int number_after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? axes_bounded(strtoll(found + strlen(key), NULL, 10)) : 1;
}

/* The axes are listed from the slowest, as in TCZYX, and those before Y count pages. */
static void read_tifffile(const char *text, stack_axes *axes) {
    json_t *root = strlen(text) < MAX_JSON_BYTES ? json_from_text(text, 0) : NULL;
    const json_t *shape = json_object_get(root, "shape");
    const char *names = json_string_value(json_object_get(root, "axes"));
    const size_t count = names ? strcspn(names, "Y") : 0;
    if (count > 0)
        axes->times.size = 1;
    for (size_t at = count, stride = 1; at-- > 0;) {
        const stack_axis axis = {axes_bounded(json_integer_value(json_array_get(shape, at))), (int)stride};
        if (names[at] == 'C')
            axes->channels = axis;
        else if (names[at] == 'Z')
            axes->slices = axis;
        else if (names[at] == 'T' ||
                 (strchr("IQ", names[at]) && !strchr(names, 'T') && axis.size > axes->times.size))
            axes->times = axis;
        stride = names[at] == 'S' ? stride : (size_t)axes_bounded((long long)stride * axis.size);
    }
    axes->hides_pages = json_is_true(json_object_get(root, "truncated"));
    json_decref(root);
}

bool axes_read(const tag_set *tags, stack_axes *axes, mrf_error *error) {
    char *text = text_of(tags, tags_find(tags, TIFFTAG_IMAGEDESCRIPTION));
    if (text && kind_of(text) == AXES_NONE) {
        free(text);
        text = text_of(tags, tags_find_second(tags, TIFFTAG_IMAGEDESCRIPTION));
    }
    if (!text)
        return mrf_out_of_memory(error);
    *axes = (stack_axes){kind_of(text), .channels = {1, 1}, .times = {MAX_AXIS, 1}, .slices = {1, 1}};
    if (axes->kind == AXES_IMAGEJ) {
        axes->channels.size = number_after(text, "\nchannels=");
        axes->slices = (stack_axis){number_after(text, "\nslices="), axes->channels.size};
        axes->times.stride = axes_bounded((long long)axes->slices.size * axes->slices.stride);
        if (axes->times.stride > 1)
            axes->times.size = number_after(text, "\nframes=");
        axes->hides_pages = number_after(text, "\nimages=") > tags_number(tags, TIFFTAG_SAMPLESPERPIXEL, 1);
    } else if (axes->kind == AXES_TIFFFILE) {
        read_tifffile(text, axes);
    }
    const bool ok = axes->kind != AXES_OME || ome_read_axes(text, axes, error);
    free(text);
    return ok;
}

int axes_track(const stack_axes *axes, int page) {
    if (axes->regular_pages && page >= axes->regular_pages)
        return page;
    const bool is_series = axes->times.size >= SHORTEST_SERIES || axes->times.size >= axes->slices.size;
    const stack_axis along = is_series ? axes->times : axes->slices;
    return page - axis_place(along, page) * along.stride;
}

static bool strip_tifffile(const char *text, byte_buffer *result, mrf_error *error) {
    json_t *root = strlen(text) < MAX_JSON_BYTES ? json_from_text(text, 0) : NULL;
    json_t *axes =
        json_pack("{sOsO*}", "shape", json_object_get(root, "shape"), "axes", json_object_get(root, "axes"));
    char *stripped = json_to_text(axes, 0);
    const bool ok = !stripped || buffer_append(result, stripped, strlen(stripped), error);
    free(stripped);
    json_decref(axes);
    json_decref(root);
    return ok;
}

/* The rows and columns are the last two neighbours in the shape that have the page's size. */
static bool crop_tifffile(const char *text, const picture_excerpt *excerpt, byte_buffer *result,
                          mrf_error *error) {
    json_t *root = strlen(text) < MAX_JSON_BYTES ? json_from_text(text, 0) : NULL;
    const json_t *shape = json_object_get(root, "shape");
    char *cropped = NULL;
    for (size_t end = json_array_size(shape); end >= 2; end--) {
        json_t *rows = json_array_get(shape, end - 2), *columns = json_array_get(shape, end - 1);
        if (json_integer_value(rows) == excerpt->whole.y && json_integer_value(columns) == excerpt->whole.x) {
            json_integer_set(rows, excerpt->area.height);
            json_integer_set(columns, excerpt->area.width);
            cropped = json_to_text(root, 0);
            break;
        }
    }
    const bool ok = !cropped || buffer_append(result, cropped, strlen(cropped), error);
    free(cropped);
    json_decref(root);
    return ok;
}

static bool rewrite(const char *text, const axes_change *change, byte_buffer *result, mrf_error *error) {
    const axes_kind kind = kind_of(text);
    if (kind == AXES_IMAGEJ)
        return imagej_rewrite_description(text, change, result, error);
    if (kind != AXES_NONE && (change->has_new_channels || change->excerpt.is_one_page))
        return true;
    const bool is_cropped = change->excerpt.area.width > 0;
    if (kind == AXES_OME && (change->strips || change->type != change->old_type || is_cropped))
        return ome_rewrite(text, change, result, error);
    if (kind == AXES_TIFFFILE && is_cropped)
        return crop_tifffile(text, &change->excerpt, result, error);
    if (!change->strips)
        return buffer_append(result, text, strlen(text), error);
    return kind == AXES_NONE || strip_tifffile(text, result, error);
}

static bool carry(const tag_set *from, const tag *description, const axes_change *change, tag_set *to,
                  mrf_error *error) {
    char *text = text_of(from, description);
    if (!text)
        return mrf_out_of_memory(error);
    byte_buffer result = {0};
    bool ok = rewrite(text, change, &result, error);
    const tag carried = {TAGS_MAIN, TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, .size = result.size + 1,
                         .is_second = tags_find(to, TIFFTAG_IMAGEDESCRIPTION) != NULL};
    ok = ok && (result.size == 0 ||
                (buffer_append(&result, "", 1, error) && tags_add(to, carried, result.bytes, error)));
    buffer_free(&result);
    free(text);
    return ok;
}

bool axes_carry(const tag_set *from, const axes_change *change, tag_set *to, mrf_error *error) {
    imagej_retype_ranges(to, change->old_type, change->type);
    tags_remove(to, TIFFTAG_IMAGEDESCRIPTION);
    return carry(from, tags_find(from, TIFFTAG_IMAGEDESCRIPTION), change, to, error) &&
           carry(from, tags_find_second(from, TIFFTAG_IMAGEDESCRIPTION), change, to, error);
}

bool axes_cut(tag_set *tags, const picture_excerpt *excerpt, mrf_error *error) {
    tag_set whole = {0};
    const bool ok = tags_copy(tags, NULL, &whole, error) &&
                    axes_carry(&whole, &(axes_change){.excerpt = *excerpt}, tags, error);
    tags_free(&whole);
    return ok;
}

bool axes_inherit_calibration(const tag_set *first, tag_set *later, mrf_error *error) {
    const tag *description = tags_find(first, TIFFTAG_IMAGEDESCRIPTION);
    char *text = text_of(first, description);
    const bool ok = text ? kind_of(text) != AXES_IMAGEJ ||
                               tags_add(later, *description, tag_bytes(first, description), error)
                         : mrf_out_of_memory(error);
    free(text);
    return ok;
}
