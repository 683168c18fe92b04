/* The keys that callers may present. Only their digests are kept. */
#ifndef SERVER_HTTP_KEYS_H
#define SERVER_HTTP_KEYS_H

#include "server/http/request.h"

typedef struct {
    struct named_key *keys;
    size_t count; /* 0 lets everyone in */
} keyring;

/* Gathers api_key, api_keys and api_keys_file into a zeroed ring. Beyond loopback with none of them, it
 * uses the key in the data folder, and makes that if need be. Free the ring also on failure. */
bool keyring_load(keyring *ring, const settings *chosen, bool is_loopback, mrf_error *error);

void keyring_free(keyring *ring);

/* The time that this takes tells nothing about the keys. */
bool keyring_identify(const keyring *ring, const char *key, http_caller *caller);

#endif
