#include "server/support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool system_failure(const char *action, const char *path, int code, mrf_error *error) {
    const mrf_status status = code == ENOENT                     ? MRF_NOT_FOUND
                              : code == ENOSPC || code == EDQUOT ? MRF_NO_SPACE
                                                                 : MRF_INVALID;
    char reason[128];
    return mrf_fail(error, status, "cannot %s %s: %s", action, path, strerror_r(code, reason, sizeof reason));
}

bool file_read(const char *path, size_t limit, byte_buffer *contents, mrf_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return system_failure("read", path, errno, error);
    struct stat status = {0};
    fstat(fileno(file), &status);
    bool ok = true;
    for (size_t expected = (size_t)status.st_size; ok && !feof(file); expected = 0) {
        if (expected <= limit && (ok = buffer_reserve(contents, expected + 4096, error)))
            contents->size +=
                fread(contents->bytes + contents->size, 1, contents->capacity - contents->size, file);
        if (ferror(file))
            ok = system_failure("read", path, errno, error);
        else if (expected > limit || contents->size > limit)
            ok = mrf_fail(error, MRF_TOO_LARGE, "%s is larger than the limit of %zu bytes", path, limit);
    }
    fclose(file);
    if (!ok)
        buffer_free(contents);
    return ok;
}

static bool write_and_close(int descriptor, const char *bytes, size_t size, bool durable) {
    ssize_t written = 0;
    for (; size && (written = TEMP_FAILURE_RETRY(write(descriptor, bytes, size))) > 0; bytes += written)
        size -= (size_t)written;
    const bool ok = size == 0 && (!durable || fsync(descriptor) == 0);
    return close(descriptor) == 0 && ok;
}

/* NFS cannot refuse to replace, so there the test and the move are two steps. */
static bool move_unless_taken(const char *from, const char *to) {
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    struct stat status;
    errno = EEXIST;
    return lstat(to, &status) != 0 && rename(from, to) == 0;
}

/* Where the group cannot be kept, its rights must not pass to another. */
static void inherit_access(int descriptor, const struct stat *old, mode_t mode) {
    const bool keeps_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    fchmod(descriptor, mode & (keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

bool file_place(const char *path, const void *bytes, size_t size, mode_t mode, file_placing placing,
                mrf_error *error) {
    struct stat old;
    const bool has_old = placing != FILE_NEW && lstat(path, &old) == 0 && S_ISREG(old.st_mode);
    const bool inherits = has_old && placing == FILE_REPLACES_DURABLY;
    mode &= has_old ? old.st_mode : ACCESSPERMS;
    const char *slash = strrchr(path, '/');
    char draft[PATH_MAX + 32];
    uint64_t tag = 0;
    gnutls_rnd(GNUTLS_RND_NONCE, &tag, sizeof tag);
    snprintf(draft, sizeof draft, "%.*s.mrfd-%016" PRIx64, slash ? (int)(slash + 1 - path) : 0, path, tag);
    const int descriptor =
        open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, inherits ? mode & S_IRWXU : mode);
    if (descriptor < 0)
        return system_failure("write", path, errno, error);
    if (inherits)
        inherit_access(descriptor, &old, mode);
    if (write_and_close(descriptor, bytes, size, placing == FILE_REPLACES_DURABLY) &&
        (placing == FILE_NEW ? move_unless_taken(draft, path) : rename(draft, path) == 0))
        return true;
    system_failure("write", path, errno, error);
    unlink(draft);
    return false;
}

bool file_write(const char *path, const void *bytes, size_t size, mode_t mode, bool durable,
                mrf_error *error) {
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode)) {
        const int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return (descriptor >= 0 && write_and_close(descriptor, bytes, size, false)) ||
               system_failure("write", path, errno, error);
    }
    char resolved[PATH_MAX];
    return file_place(realpath(path, resolved) ? resolved : path, bytes, size, mode,
                      durable ? FILE_REPLACES_DURABLY : FILE_REPLACES, error);
}

bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool folder_create(const char *path, mode_t mode, mrf_error *error) {
    char prefix[PATH_MAX];
    const size_t length = strlen(path);
    if (length == 0 || length >= sizeof prefix)
        return system_failure("create", path, length ? ENAMETOOLONG : ENOENT, error);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        snprintf(prefix, sizeof prefix, "%.*s/", (int)end, path);
        if (access(prefix, F_OK) != 0 && mkdir(prefix, mode) != 0 &&
            (errno != EEXIST || access(prefix, F_OK) != 0))
            return system_failure("create", path, errno, error);
    }
    return true;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool path_list_add(path_list *list, const char *path, mrf_error *error) {
    char **paths = reallocarray(list->paths, list->count + 1, sizeof *paths);
    if (paths)
        list->paths = paths;
    if (!paths || !(paths[list->count] = strdup(path)))
        return mrf_out_of_memory(error);
    list->count++;
    return true;
}

static bool list_files(const char *folder, bool lists_unreadable, path_list *list, mrf_error *error) {
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return system_failure("list", folder, errno, error);
    bool ok = true;
    for (FTSENT *entry = NULL; ok && (entry = fts_read(walk));) {
        const bool is_unreadable =
            entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR;
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F || (lists_unreadable && entry->fts_level > 0 &&
                                              (is_unreadable || entry->fts_info == FTS_SLNONE)))
            ok = path_list_add(list, entry->fts_path, error);
        else if (is_unreadable)
            ok = system_failure("list", entry->fts_path, entry->fts_errno, error);
    }
    fts_close(walk);
    return ok;
}

bool folder_list(const char *folder, path_list *list, mrf_error *error) {
    return list_files(folder, false, list, error);
}

bool folder_list_with_unreadable(const char *folder, path_list *list, mrf_error *error) {
    return list_files(folder, true, list, error);
}

void path_list_free(path_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
    *list = (path_list){0};
}
