#include "server/http/keys.h"

#include "server/support/files.h"
#include "server/support/json.h"
#include "server/support/log.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIGEST_BYTES = 32, RANDOM_BYTES = 24, MOST_FILE_BYTES = 1 << 20 };

typedef struct named_key {
    char name[65];
    bool can_train;
    uint8_t digest[DIGEST_BYTES];
} named_key;

static const named_key *find(const keyring *ring, const uint8_t *digest) {
    const named_key *found = NULL;
    for (size_t i = 0; i < ring->count; i++)
        if (gnutls_memcmp(ring->keys[i].digest, digest, DIGEST_BYTES) == 0)
            found = &ring->keys[i];
    return found;
}

bool keyring_identify(const keyring *ring, const char *key, http_caller *caller) {
    if (ring->count == 0) {
        *caller = (http_caller){HTTP_DEFAULT_CALLER, true};
        return true;
    }
    uint8_t digest[DIGEST_BYTES];
    const named_key *found =
        gnutls_hash_fast(GNUTLS_DIG_SHA256, key, strlen(key), digest) == 0 ? find(ring, digest) : NULL;
    if (found)
        *caller = (http_caller){found->name, found->can_train};
    return found != NULL;
}

/* A secret that came through a file often ends in a new line, which no header could carry. */
static size_t trim(const char **text, size_t length) {
    for (; length && isspace((unsigned char)**text); length--)
        ++*text;
    while (length && isspace((unsigned char)(*text)[length - 1]))
        length--;
    return length;
}

static bool add_key(keyring *ring, const char *name, const char *key, size_t length, bool can_train,
                    mrf_error *error) {
    named_key added = {.can_train = can_train};
    if (!*name || snprintf(added.name, sizeof added.name, "%s", name) >= (int)sizeof added.name)
        return mrf_fail(error, MRF_INVALID, "a key's name must have 1 to 64 bytes, unlike '%.80s'", name);
    length = trim(&key, length);
    bool is_printable = length > 0;
    for (size_t i = 0; i < length; i++)
        is_printable &= isprint((unsigned char)key[i]) != 0;
    if (!is_printable)
        return mrf_fail(error, MRF_INVALID, "the key '%s' must be printable ASCII, and not empty", name);
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, key, length, added.digest))
        return mrf_out_of_memory(error);
    const named_key *twin = find(ring, added.digest);
    if (twin)
        return mrf_fail(error, MRF_INVALID, "the keys '%s' and '%s' are the same; give each its own",
                        twin->name, name);
    named_key *keys = realloc(ring->keys, (ring->count + 1) * sizeof *keys);
    if (!keys)
        return mrf_out_of_memory(error);
    keys[ring->count++] = added;
    ring->keys = keys;
    return true;
}

/* Messages give a key's place, never its text. */
static bool add_listed_keys(keyring *ring, json_t *list, const char *source, mrf_error *error) {
    static const char form[] =
        "{\"name\": \"NAME\", \"key\": \"SECRET\"}, with an optional \"can_train\": true";
    if (!json_is_array(list))
        return mrf_fail(error, MRF_INVALID, "%.200s must be a JSON list of %s", source, form);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = NULL, *key = NULL;
        int can_train = false;
        if (json_unpack(json_array_get(list, i), "{ss ss s?b !}", "name", &name, "key", &key, "can_train",
                        &can_train))
            return mrf_fail(error, MRF_INVALID, "entry %zu of %.200s must be %s", i + 1, source, form);
        if (!add_key(ring, name, key, strlen(key), can_train, error))
            return false;
    }
    return true;
}

static bool add_keys_from_file(keyring *ring, const char *path, mrf_error *error) {
    json_t *list = json_from_secret_file(path, MOST_FILE_BYTES, error);
    const bool is_added = list && add_listed_keys(ring, list, path, error);
    json_decref(list);
    return is_added;
}

static bool write_new_key(const char *path, mrf_error *error) {
    uint8_t random[RANDOM_BYTES];
    char text[2 * RANDOM_BYTES + 1];
    size_t size = sizeof text;
    if (gnutls_rnd(GNUTLS_RND_KEY, random, sizeof random) ||
        gnutls_hex_encode(&(gnutls_datum_t){random, sizeof random}, text, &size))
        return mrf_fail(error, MRF_INTERNAL, "cannot draw a random key; set api_key");
    text[sizeof text - 1] = '\n';
    return file_write(path, text, sizeof text, 0600, true, error);
}

static bool add_own_key(keyring *ring, const settings *chosen, mrf_error *error) {
    if (chosen->database)
        return mrf_fail(error, MRF_INVALID,
                        "daemons that share a database and listen beyond loopback must share their keys too: "
                        "set api_key, api_keys or api_keys_file");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/api-key", chosen->data_dir);
    byte_buffer key = {0};
    const bool is_added = folder_create(chosen->data_dir, 0700, error) &&
                          (access(path, F_OK) == 0 || write_new_key(path, error)) &&
                          file_read(path, MOST_FILE_BYTES, &key, error) &&
                          add_key(ring, HTTP_DEFAULT_CALLER, (const char *)key.bytes, key.size, true, error);
    buffer_free(&key);
    if (is_added)
        log_event("key", json_pack("{so ss}", "file", json_lossy_string(path), "message",
                                   "Requests need the key in this file: send 'Authorization: Bearer KEY'."));
    return is_added;
}

bool keyring_load(keyring *ring, const settings *chosen, bool is_loopback, mrf_error *error) {
    if (chosen->api_key &&
        !add_key(ring, HTTP_DEFAULT_CALLER, chosen->api_key, strlen(chosen->api_key), true, error))
        return false;
    if (chosen->api_keys && !add_listed_keys(ring, chosen->api_keys, "the setting api_keys", error))
        return false;
    if (chosen->api_keys_file && !add_keys_from_file(ring, chosen->api_keys_file, error))
        return false;
    if (ring->count == 0 && (chosen->api_keys || chosen->api_keys_file))
        return mrf_fail(error, MRF_INVALID, "%.200s lists no key; add one, or remove the setting",
                        chosen->api_keys_file ? chosen->api_keys_file : "api_keys");
    return ring->count > 0 || is_loopback || chosen->allow_unauthenticated ||
           add_own_key(ring, chosen, error);
}

void keyring_free(keyring *ring) {
    free(ring->keys);
    *ring = (keyring){0};
}
