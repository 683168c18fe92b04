#ifndef SERVER_STORE_DIGEST_H
#define SERVER_STORE_DIGEST_H

#include "core/base/error.h"

#include <gnutls/crypto.h>

/* SHA-256, in hexadecimal. */
typedef struct {
    char text[65];
} store_digest;

static inline bool store_digest_of(const void *bytes, size_t size, store_digest *digest, mrf_error *error) {
    unsigned char bits[32];
    size_t length = sizeof digest->text;
    return (gnutls_hash_fast(GNUTLS_DIG_SHA256, bytes, size, bits) == 0 &&
            gnutls_hex_encode(&(gnutls_datum_t){bits, sizeof bits}, digest->text, &length) == 0) ||
           mrf_out_of_memory(error);
}

#endif
