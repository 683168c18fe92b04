/* Reads the files of a zip or tar that lies in memory. Nothing touches the disk: a name is only a label. */
#ifndef SERVER_DATASETS_UNPACK_H
#define SERVER_DATASETS_UNPACK_H

#include "core/base/error.h"

#include <stddef.h>
#include <stdint.h>

/* What an upload may still unpack. Several archives may draw on one. */
typedef struct {
    int64_t max_entries, max_bytes;
    int64_t entries, bytes;
} unpack_quota;

typedef struct {
    const char *name;     /* any bytes; NULL after the last entry */
    size_t size;          /* no more is ever read */
    const char *obstacle; /* why the entry can't be read, or NULL */
} unpack_entry;

typedef struct unpacker unpacker;

/* A zip, or a tar that is plain or compressed by gzip, bzip2, xz or zstd. Fails with MRF_UNSUPPORTED for
 * anything else. The bytes and the quota are borrowed. */
unpacker *unpack_open(const void *bytes, size_t size, unpack_quota *quota, mrf_error *error);

/* Moves to the next entry that is not a folder. Fails with MRF_TOO_LARGE past the quota, before anything
 * of that entry is unpacked, and with MRF_UNPROCESSABLE for a damaged archive. */
bool unpack_next(unpacker *archive, unpack_entry *entry, mrf_error *error);

/* Reads the entry's next `size` bytes, and with its last ones checks its checksum. After a failure,
 * unpack_next tells whether the damage reaches beyond this entry. */
bool unpack_read(unpacker *archive, void *bytes, size_t size, mrf_error *error);

/* Accepts NULL. */
void unpack_close(unpacker *archive);

#endif
