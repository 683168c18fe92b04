#include "server/datasets/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* More than the headers and padding of an honest entry take. */
#define HEADER_ALLOWANCE_BYTES 16384

struct unpacker {
    struct archive *reader;
    unpack_quota *quota;
    locale_t utf8; /* libarchive drops a name that the thread's locale can't spell */
    size_t unread_bytes;
    int64_t stream_allowance;
    bool is_broken;
    mrf_error damage;
};

static const char *reason_of(const unpacker *archive) {
    const char *reason = archive_error_string(archive->reader);
    return reason ? reason : "it ends too early";
}

static bool fail_as_damaged(unpacker *archive, mrf_error *error) {
    if (!archive->is_broken)
        mrf_error_set(&archive->damage, MRF_UNPROCESSABLE,
                      "the archive is damaged or cut short (%.200s); make or upload it again",
                      reason_of(archive));
    archive->is_broken = true;
    *error = archive->damage;
    return false;
}

/* Filters that libarchive lacks would run other programs, so each must be built in. A zip is read by its
 * directory, which gives the sizes beforehand, and which a zip that was cut short has lost. */
static bool choose_formats(struct archive *reader) {
    return archive_read_support_filter_gzip(reader) == ARCHIVE_OK &&
           archive_read_support_filter_bzip2(reader) == ARCHIVE_OK &&
           archive_read_support_filter_xz(reader) == ARCHIVE_OK &&
           archive_read_support_filter_zstd(reader) == ARCHIVE_OK &&
           archive_read_support_format_tar(reader) == ARCHIVE_OK &&
           archive_read_support_format_zip_seekable(reader) == ARCHIVE_OK;
}

static bool start_reading(unpacker *archive, const void *bytes, size_t size, mrf_error *error) {
    if (!archive->reader || !choose_formats(archive->reader))
        return mrf_out_of_memory(error);
    if (archive_read_open_memory(archive->reader, bytes, size) == ARCHIVE_OK)
        return archive_filter_count(archive->reader) <= 2 ||
               mrf_fail(error, MRF_UNPROCESSABLE,
                        "the archive is compressed more than once; compress it once");
    if (size >= 4 && memcmp(bytes, "PK\3\4", 4) == 0)
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "the zip has lost its directory, so it is damaged or cut short; upload it again");
    if (size >= 4 && memcmp(bytes, "PK\5\6", 4) == 0)
        return mrf_fail(error, MRF_UNPROCESSABLE, "the zip is empty; put the pictures in it");
    return mrf_fail(error, MRF_UNSUPPORTED, "this is not a zip or a tar (%.200s)", reason_of(archive));
}

unpacker *unpack_open(const void *bytes, size_t size, unpack_quota *quota, mrf_error *error) {
    unpacker *archive = malloc(sizeof *archive);
    if (!archive) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *archive = (unpacker){.reader = archive_read_new(),
                          .quota = quota,
                          .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL),
                          .stream_allowance = 4 << 20};
    if (start_reading(archive, bytes, size, error))
        return archive;
    unpack_close(archive);
    return NULL;
}

void unpack_close(unpacker *archive) {
    if (!archive)
        return;
    archive_read_free(archive->reader);
    if (archive->utf8)
        freelocale(archive->utf8);
    free(archive);
}

static bool charge_quota(unpacker *archive, int64_t bytes, mrf_error *error) {
    unpack_quota *quota = archive->quota;
    if (++quota->entries > quota->max_entries)
        return mrf_fail(error, MRF_TOO_LARGE,
                        "the archive has more than %lld entries; split it, or raise max_archive_entries",
                        (long long)quota->max_entries);
    /* A compressed tar can also hide bulk in its headers. */
    const bool is_padded = archive_filter_count(archive->reader) > 1 &&
                           archive_filter_bytes(archive->reader, 0) > archive->stream_allowance;
    if (bytes < 0 || bytes > quota->max_bytes - quota->bytes || is_padded)
        return mrf_fail(error, MRF_TOO_LARGE,
                        "the archive unpacks to more than %lld bytes; split it, or raise max_unpacked_bytes",
                        (long long)quota->max_bytes);
    quota->bytes += bytes;
    archive->stream_allowance += bytes + HEADER_ALLOWANCE_BYTES;
    return true;
}

static const char *obstacle_of(struct archive_entry *header) {
    if (archive_entry_hardlink(header) || archive_entry_filetype(header) == AE_IFLNK)
        return "it is a link; archive the file itself";
    if (archive_entry_filetype(header) != AE_IFREG)
        return "it is not an ordinary file";
    return archive_entry_is_encrypted(header) ? "it is encrypted; make the archive without a password" : NULL;
}

static bool next_entry(unpacker *archive, unpack_entry *entry, mrf_error *error) {
    struct archive_entry *header;
    do {
        const int status = archive_read_next_header(archive->reader, &header);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_as_damaged(archive, error);
        if (!charge_quota(archive, archive_entry_size(header), error))
            return false;
    } while (archive_entry_filetype(header) == AE_IFDIR);
    const char *name = archive_entry_pathname(header);
    archive->unread_bytes = (size_t)archive_entry_size(header);
    *entry = (unpack_entry){name ? name : "", archive->unread_bytes, obstacle_of(header)};
    return true;
}

bool unpack_next(unpacker *archive, unpack_entry *entry, mrf_error *error) {
    *entry = (unpack_entry){0};
    if (archive->is_broken)
        return fail_as_damaged(archive, error);
    const locale_t before = uselocale(archive->utf8);
    const bool ok = next_entry(archive, entry, error);
    uselocale(before);
    return ok;
}

static bool fail_in_entry(unpacker *archive, la_ssize_t status, mrf_error *error) {
    if (status == ARCHIVE_FATAL)
        return fail_as_damaged(archive, error);
    return mrf_fail(error, MRF_UNPROCESSABLE, "it can't be unpacked: %.200s",
                    status < 0 ? reason_of(archive) : "its size is not the one stated");
}

bool unpack_read(unpacker *archive, void *bytes, size_t size, mrf_error *error) {
    for (size_t done = 0; done < size;) {
        const la_ssize_t count = archive_read_data(archive->reader, (char *)bytes + done, size - done);
        if (count <= 0)
            return fail_in_entry(archive, count, error);
        done += (size_t)count;
    }
    archive->unread_bytes -= size;
    if (size == 0 || archive->unread_bytes > 0)
        return true;
    char extra;
    const la_ssize_t count = archive_read_data(archive->reader, &extra, 1);
    return count == 0 || fail_in_entry(archive, count, error);
}
