/* The input is tried as a config file, and line by line as the environment. What loads must read back
 * the same from its own JSON, and its keys must never admit a caller without one. */
#include "server/http/keys.h"
#include "server/settings/settings.h"
#include "server/support/json.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const settings *loaded) {
    json_t *first = fields_to_json(&settings_table, loaded); /* NULL for text that is not UTF-8 */
    if (!first)
        return;
    mrf_error error;
    settings again;
    if (!fields_initialise(&settings_table, &again, &error) ||
        !fields_set_object(&settings_table, &again, first, &error))
        abort();
    json_t *second = fields_to_json(&settings_table, &again);
    if (!json_equal(first, second))
        abort();
    json_decref(first);
    json_decref(second);
    settings_free(&again);
}

static void use(settings *loaded) {
    check_round_trip(loaded);
    mrf_error error;
    keyring ring = {0};
    http_caller caller;
    settings without_files = *loaded;
    without_files.api_keys_file = NULL;
    if (keyring_load(&ring, &without_files, true, &error) && ring.count &&
        keyring_identify(&ring, "", &caller))
        abort();
    keyring_free(&ring);
}

static void try_as_file(const uint8_t *data, size_t size) {
    mrf_error error;
    settings loaded;
    json_t *object = json_from_bytes(data, size, "the input", &error);
    if (fields_initialise(&settings_table, &loaded, &error) && object &&
        fields_set_object(&settings_table, &loaded, object, &error))
        use(&loaded);
    settings_free(&loaded);
    json_decref(object);
}

static void try_as_environment(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size), *rest = text, *variables[17] = {0};
    for (int i = 0; i < 16 && rest; i++)
        variables[i] = strsep(&rest, "\n");
    mrf_error error;
    settings loaded;
    if (settings_load(&loaded, NULL, variables, &error))
        use(&loaded);
    settings_free(&loaded);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_as_file(data, size);
    try_as_environment(data, size);
    return 0;
}
