#include "server/datasets/contents.h"

#include "core/frames/target.h"
#include "server/datasets/names.h"
#include "server/store/database.h"
#include "server/support/json.h"

#include <stdlib.h>

typedef struct {
    const json_t *entry;
    const char *name; /* without the prefix */
    dataset_role role;
    bool is_used;
} member;

typedef struct {
    member *members;
    size_t count;
    json_t *clean_by_scene, *clean_by_stem; /* places among the members */
} sorting;

json_t *dataset_file_info(const picture_header *header, const char *digest) {
    return json_pack("{si si si si sI sI ss}", "width", header->first_page.width, "height",
                     header->first_page.height, "channels", header->first_page.channels, "pages",
                     header->page_count, "sample_bytes", (json_int_t)header->sample_bytes, "working_bytes",
                     (json_int_t)header->working_bytes, "sha256", digest);
}

static size_t fact(const json_t *entry, const char *name) {
    return (size_t)row_integer(json_object_get(entry, "info"), name);
}

bool dataset_note(json_t *notes, const char *name, const char *reason, mrf_error *error) {
    return json_array_append_new(notes, json_pack("{so so}", "name", json_lossy_string(name), "reason",
                                                  json_lossy_string(reason))) == 0 ||
           mrf_out_of_memory(error);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const member *)a)->name, ((const member *)b)->name);
}

/* Sorted here, since databases collate differently and a training must not depend on that. */
static bool gather(sorting *files, const json_t *listing, const char *prefix) {
    for (size_t i = 0; i < json_array_size(listing); i++) {
        const json_t *entry = json_array_get(listing, i);
        if (strncmp(row_text(entry, "name"), prefix, strlen(prefix)) == 0)
            files->members[files->count++] =
                (member){.entry = entry, .name = row_text(entry, "name") + strlen(prefix)};
    }
    qsort(files->members, files->count, sizeof *files->members, compare_names);
    for (size_t i = 0; i < files->count; i++) {
        dataset_name scene;
        files->members[i].role = dataset_role_of(files->members[i].name, &scene);
        if (files->members[i].role == DATASET_CLEAN &&
            (json_object_set_new_nocheck(files->clean_by_scene, scene.text, json_integer((json_int_t)i)) ||
             json_object_setn_new_nocheck(files->clean_by_stem, scene.text, dataset_stem_length(scene.text),
                                          json_integer((json_int_t)i))))
            return false;
    }
    return true;
}

/* The halves may differ in format, as noisy/x.jpg and clean/x.png do. */
static member *partner_of(const sorting *files, const member *noisy) {
    dataset_name scene;
    dataset_role_of(noisy->name, &scene);
    const json_t *place = json_object_get(files->clean_by_scene, scene.text);
    if (!place)
        place = json_object_getn(files->clean_by_stem, scene.text, dataset_stem_length(scene.text));
    return place ? &files->members[json_integer_value(place)] : NULL;
}

static bool have_one_shape(const json_t *a, const json_t *b) {
    return fact(a, "width") == fact(b, "width") && fact(a, "height") == fact(b, "height") &&
           fact(a, "pages") == fact(b, "pages");
}

static void find_examples(const sorting *files, dataset_contents *contents) {
    for (member *file = files->members; file < files->members + files->count; file++) {
        member *partner = file->role == DATASET_NOISY ? partner_of(files, file) : NULL;
        if (partner && have_one_shape(file->entry, partner->entry)) {
            contents->examples[contents->count++] = (dataset_example){partner->entry, file->entry};
            contents->has_pairs = file->is_used = partner->is_used = true;
        }
    }
    for (member *file = files->members; !contents->has_pairs && file < files->members + files->count;
         file++) {
        file->is_used = file->role != DATASET_NOISY;
        if (file->is_used)
            contents->examples[contents->count++] = (dataset_example){file->entry, NULL};
    }
}

static const char *why_unused(const sorting *files, const member *file) {
    if (file->role == DATASET_PLAIN)
        return "the dataset holds pairs, and this is in no folder called noisy or clean";
    if (file->role == DATASET_CLEAN)
        return "no noisy/ folder has a picture of the same name and size";
    return partner_of(files, file) ? "its partner in clean/ has another size or number of pages"
                                   : "no clean/ folder has a picture of the same name";
}

static void measure(dataset_contents *contents) {
    size_t passing_bytes = 0, target_bytes = 0, merging_bytes = 0;
    for (size_t i = 0; i < contents->count; i++) {
        const json_t *halves[] = {contents->examples[i].clean, contents->examples[i].noisy};
        contents->image_count += fact(halves[0], "pages");
        if (!halves[1] && fact(halves[0], "pages") > 1) {
            const int width = (int)fact(halves[0], "width"), height = (int)fact(halves[0], "height");
            const int channels = fact(halves[0], "channels") < 3 ? 1 : 3;
            const size_t merging =
                mrf_merge_bytes(width, height, channels, MRF_TARGET_NEIGHBOURS, MRF_TARGET_NEIGHBOURS);
            target_bytes += fact(halves[0], "pages") * mrf_merged_bytes(width, height, channels);
            merging_bytes = merging > merging_bytes ? merging : merging_bytes;
        }
        for (int half = 0; half < 2; half++) {
            const size_t passing =
                (size_t)row_integer(halves[half], "size") + fact(halves[half], "working_bytes");
            passing_bytes = passing > passing_bytes ? passing : passing_bytes;
            contents->memory_bytes += fact(halves[half], "sample_bytes");
        }
    }
    contents->memory_bytes += passing_bytes + merging_bytes +
                              (target_bytes < MRF_MOST_TARGET_BYTES ? target_bytes : MRF_MOST_TARGET_BYTES);
}

bool dataset_sort_out(const json_t *listing, const char *prefix, dataset_contents *contents,
                      mrf_error *error) {
    const size_t room = json_array_size(listing) + 1;
    sorting files = {calloc(room, sizeof(member)), 0, json_object(), json_object()};
    *contents = (dataset_contents){.examples = calloc(room, sizeof(dataset_example)), .unused = json_array()};
    bool ok = (files.members && files.clean_by_scene && files.clean_by_stem && contents->examples &&
               contents->unused && gather(&files, listing, prefix)) ||
              mrf_out_of_memory(error);
    if (ok) {
        find_examples(&files, contents);
        measure(contents);
    }
    for (size_t i = 0; ok && i < files.count; i++)
        ok = files.members[i].is_used || dataset_note(contents->unused, files.members[i].name,
                                                      why_unused(&files, &files.members[i]), error);
    json_decref(files.clean_by_scene);
    json_decref(files.clean_by_stem);
    free(files.members);
    return ok;
}

void dataset_contents_free(dataset_contents *contents) {
    free(contents->examples);
    json_decref(contents->unused);
    *contents = (dataset_contents){0};
}

bool dataset_check_usable(const dataset_contents *contents, mrf_error *error) {
    return contents->count > 0 ||
           mrf_fail(error, MRF_UNPROCESSABLE,
                    "the dataset has only noisy pictures; add each one's partner as clean/NAME, of the same "
                    "size");
}

static json_t *describe_files(const json_t *listing, json_int_t *bytes) {
    json_t *files = json_array();
    for (size_t i = 0; files && i < json_array_size(listing); i++) {
        const json_t *entry = json_array_get(listing, i);
        *bytes += row_integer(entry, "size");
        json_t *file = json_pack("{ss sI si si si si}", "name", row_text(entry, "name"), "bytes",
                                 (json_int_t)row_integer(entry, "size"), "width", (int)fact(entry, "width"),
                                 "height", (int)fact(entry, "height"), "channels",
                                 (int)fact(entry, "channels"), "pages", (int)fact(entry, "pages"));
        if (json_array_append_new(files, file)) {
            json_decref(files);
            files = NULL;
        }
    }
    return files;
}

json_t *dataset_describe(const char *name, const json_t *listing, mrf_error *error) {
    dataset_contents contents;
    json_t *description = NULL;
    if (dataset_sort_out(listing, "", &contents, error)) {
        json_int_t bytes = 0;
        json_t *files = describe_files(listing, &bytes);
        const json_int_t count = (json_int_t)contents.image_count;
        description =
            json_pack("{ss ss sI sI sI sO so}", "name", name, "kind", contents.has_pairs ? "pairs" : "clean",
                      "images", count, "pairs", contents.has_pairs ? count : 0, "bytes", bytes, "unused",
                      contents.unused, "files", files);
        if (!description)
            (void)mrf_out_of_memory(error);
    }
    dataset_contents_free(&contents);
    return description;
}
