/* An uploaded archive, from its bytes to the pairs that its names make. */
#include "server/datasets/contents.h"
#include "server/datasets/names.h"
#include "server/datasets/unpack.h"
#include "server/support/json.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BYTES (1 << 18)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void list(json_t *listing, const char *path) {
    json_t *text = json_lossy_string(path);
    dataset_name name;
    if (dataset_tidy_name(json_string_value(text), &name) && !dataset_is_clutter(name.text)) {
        if (name.text[0] == '/' || strstr(name.text, "/../") ||
            json_array_append_new(listing, json_pack("{ss s{si}}", "name", name.text, "info", "pages", 1)))
            abort();
    }
    json_decref(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t contents[MAX_BYTES];
    unpack_quota quota = {.max_entries = 64, .max_bytes = MAX_BYTES};
    mrf_error error;
    json_t *listing = json_array();
    unpacker *archive = unpack_open(data, size, &quota, &error);
    for (unpack_entry entry; archive && unpack_next(archive, &entry, &error) && entry.name;) {
        const size_t head = entry.size / 3;
        if (!entry.obstacle && unpack_read(archive, contents, head, &error))
            unpack_read(archive, contents + head, entry.size - head, &error);
        list(listing, entry.name);
    }
    unpack_close(archive);
    json_t *description = dataset_describe("fuzzed", listing, &error);
    if (!description)
        abort();
    json_decref(description);
    json_decref(listing);
    return 0;
}
