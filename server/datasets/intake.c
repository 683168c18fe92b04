#include "server/datasets/intake.h"

#include "server/datasets/contents.h"
#include "server/datasets/names.h"
#include "server/store/digest.h"
#include "server/support/json.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_NAMED_SKIPS 1000
#define HEAD_BYTES 4096               /* enough to tell a file's format */
#define PIECE_BYTES ((size_t)1 << 20) /* unpacked between two chances to give way */

static bool skip(dataset_intake *intake, const char *name, const char *reason, mrf_error *error) {
    char shown[DATASET_NAME_BYTES];
    snprintf(shown, sizeof shown, "%s", name);
    return intake->skipped_count++ >= MAX_NAMED_SKIPS || dataset_note(intake->skipped, shown, reason, error);
}

/* A fault of one file skips it. Any other ends the upload. */
static bool skip_or_fail(dataset_intake *intake, const char *name, mrf_error *error) {
    const mrf_error cause = *error;
    return (cause.status == MRF_INVALID || cause.status == MRF_UNSUPPORTED ||
            cause.status == MRF_UNPROCESSABLE || cause.status == MRF_TOO_LARGE) &&
           skip(intake, name, cause.detail, error);
}

bool intake_begin(dataset_intake *intake, mrf_error *error) {
    intake->digests = json_object();
    intake->skipped = json_array();
    if (!intake->digests || !intake->skipped)
        return mrf_out_of_memory(error);
    work_step_aside(intake->work);
    json_t *listing = store_dataset(intake->store, intake->owner, intake->dataset, error);
    work_step_back(intake->work);
    intake->is_new = !listing && error->status == MRF_NOT_FOUND;
    bool ok = listing || intake->is_new;
    for (size_t i = 0; ok && i < json_array_size(listing); i++) {
        const json_t *entry = json_array_get(listing, i);
        ok = json_object_set(intake->digests, row_text(entry, "name"),
                             json_object_get(json_object_get(entry, "info"), "sha256")) == 0 ||
             mrf_out_of_memory(error);
    }
    json_decref(listing);
    return ok;
}

/* Decodes it in full, so that a training never meets a damaged file. */
static bool examine(const dataset_intake *intake, const store_file *file, picture_header *header,
                    mrf_error *error) {
    const picture_reading reading = {.limits = intake->limits};
    picture decoded;
    if (!picture_probe(file->bytes, file->size, &reading, header, error) ||
        !work_claim_memory(intake->work, file->size + header->sample_bytes + header->working_bytes, error) ||
        !picture_decode(file->bytes, file->size, &reading, intake->context, &decoded, error))
        return false;
    picture_free(&decoded);
    return true;
}

/* Two pictures of one name are both kept, the later under a name that includes its digest. Half of a pair
 * can't be renamed, since its partner would not follow. */
static const char *settle_name(dataset_intake *intake, dataset_name *name, const store_digest *digest) {
    const char *known = row_text(intake->digests, name->text);
    if (!name->text[0] || (known && strcmp(known, digest->text) != 0)) {
        dataset_name old;
        if (dataset_role_of(name->text, &old) != DATASET_PLAIN)
            return "the dataset has another picture of this name; rename the pair, or delete the dataset";
        const size_t stem = dataset_stem_length(old.text);
        snprintf(name->text, sizeof name->text, "%.12s%s%.*s%.20s", digest->text, stem ? "-" : "",
                 (int)(stem < 500 ? stem : 0), old.text, old.text + stem);
        known = row_text(intake->digests, name->text);
    }
    intake->repeated_count += known != NULL;
    return known ? "the dataset has it already" : NULL;
}

static bool stage(dataset_intake *intake, store_file file, const picture_header *header,
                  const store_digest *digest, mrf_error *error) {
    json_t *info = dataset_file_info(header, digest->text);
    if (!info || json_object_set(intake->digests, file.name, json_object_get(info, "sha256"))) {
        json_decref(info);
        return mrf_out_of_memory(error);
    }
    file.info = info;
    work_step_aside(intake->work);
    const bool ok = store_stage(intake->store, &intake->upload, intake->owner, &file, error);
    work_step_back(intake->work);
    json_decref(info);
    return ok;
}

static bool add_picture(dataset_intake *intake, const dataset_name *given, const void *bytes, size_t size,
                        mrf_error *error) {
    dataset_name name = *given;
    const store_file file = {name.text, bytes, size, NULL};
    picture_header header;
    store_digest digest;
    if (!examine(intake, &file, &header, error))
        return skip_or_fail(intake, given->text, error);
    if (!store_digest_of(bytes, size, &digest, error))
        return false;
    const char *obstacle = settle_name(intake, &name, &digest);
    return obstacle ? skip(intake, given->text, obstacle, error)
                    : stage(intake, file, &header, &digest, error);
}

/* Fails with MRF_UNPROCESSABLE for a name that rules its file out. */
static bool accept_name(const dataset_intake *intake, const char *given, dataset_name *name,
                        mrf_error *error) {
    json_t *text = json_lossy_string(given);
    if (!text)
        return mrf_out_of_memory(error);
    char path[4 * DATASET_NAME_BYTES];
    const bool fits =
        snprintf(path, sizeof path, "%s/%s", intake->folder, json_string_value(text)) < (int)sizeof path &&
        dataset_tidy_name(path, name);
    json_decref(text);
    if (!fits)
        return mrf_fail(error, MRF_UNPROCESSABLE, "its name is longer than %d bytes", DATASET_NAME_BYTES - 2);
    return !dataset_is_clutter(name->text) ||
           mrf_fail(error, MRF_UNPROCESSABLE, "it is a hidden file, or one that a system leaves behind");
}

/* Only a picture is unpacked in full. */
static bool unpack_picture(const dataset_intake *intake, unpacker *archive, size_t size,
                           byte_buffer *contents, mrf_error *error) {
    uint8_t head[HEAD_BYTES];
    const size_t head_size = size < sizeof head ? size : sizeof head;
    picture_format format;
    if (!unpack_read(archive, head, head_size, error) ||
        !picture_recognise(head, head_size, &format, error) ||
        !work_claim_memory(intake->work, size, error) || !buffer_reserve(contents, size, error) ||
        !buffer_append(contents, head, head_size, error))
        return false;
    while (contents->size < size) {
        const size_t piece = size - contents->size < PIECE_BYTES ? size - contents->size : PIECE_BYTES;
        mrf_progress(intake->context, 0);
        if (!mrf_keep_going(intake->context, error) ||
            !unpack_read(archive, contents->bytes + contents->size, piece, error))
            return false;
        contents->size += piece;
    }
    return true;
}

static bool add_entry(dataset_intake *intake, unpacker *archive, const unpack_entry *entry,
                      mrf_error *error) {
    if (entry->obstacle)
        return skip(intake, entry->name, entry->obstacle, error);
    dataset_name name;
    byte_buffer contents = {0};
    const bool ok = accept_name(intake, entry->name, &name, error) &&
                            unpack_picture(intake, archive, entry->size, &contents, error)
                        ? add_picture(intake, &name, contents.bytes, contents.size, error)
                        : skip_or_fail(intake, entry->name, error);
    buffer_free(&contents);
    return ok;
}

static bool add_entries(dataset_intake *intake, unpacker *archive, mrf_error *error) {
    unpack_entry entry;
    while (mrf_keep_going(intake->context, error) && unpack_next(archive, &entry, error)) {
        if (!entry.name)
            return true;
        if (!add_entry(intake, archive, &entry, error))
            return false;
        mrf_progress(intake->context, 0);
    }
    return false;
}

bool intake_add(dataset_intake *intake, const char *folder, const char *name, const void *bytes, size_t size,
                mrf_error *error) {
    intake->folder = folder;
    picture_format format;
    mrf_error not_a_picture;
    dataset_name tidy;
    if (picture_recognise(bytes, size, &format, &not_a_picture))
        return accept_name(intake, name, &tidy, error) ? add_picture(intake, &tidy, bytes, size, error)
                                                       : skip_or_fail(intake, name, error);
    unpacker *archive = unpack_open(bytes, size, &intake->quota, error);
    if (!archive && error->status == MRF_UNSUPPORTED) {
        const mrf_error not_an_archive = *error;
        mrf_error_set(error, MRF_UNSUPPORTED, "%.250s; and %.250s", not_an_archive.detail,
                      not_a_picture.detail);
        return skip_or_fail(intake, name, error);
    }
    const bool ok = archive && add_entries(intake, archive, error);
    unpack_close(archive);
    return ok;
}

static bool refuse_as_empty(const dataset_intake *intake, mrf_error *error) {
    char reasons[400] = "";
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(intake->skipped) && used < sizeof reasons; i++) {
        const json_t *note = json_array_get(intake->skipped, i);
        const char *name = row_text(note, "name");
        used += (size_t)snprintf(reasons + used, sizeof reasons - used, ". Skipped %s: %s",
                                 name[0] ? name : "the body", row_text(note, "reason"));
    }
    return mrf_fail(error, MRF_UNPROCESSABLE,
                    "the upload has no usable picture; send pictures, or a zip or tar of them%s", reasons);
}

json_t *intake_commit(dataset_intake *intake, mrf_error *error) {
    const json_int_t added = intake->upload.file_count;
    if (added == 0 && intake->repeated_count == 0 && !refuse_as_empty(intake, error))
        return NULL;
    work_step_aside(intake->work);
    json_t *listing = NULL;
    if (store_commit_upload(intake->store, &intake->upload, intake->owner, intake->dataset, error)) {
        intake->upload.file_count = 0;
        listing = store_dataset(intake->store, intake->owner, intake->dataset, error);
    }
    work_step_back(intake->work);
    json_t *reply = listing ? dataset_describe(intake->dataset, listing, error) : NULL;
    json_decref(listing);
    if (reply && json_object_update_new(reply, json_pack("{sI sI sO}", "added", added, "skipped_count",
                                                         (json_int_t)intake->skipped_count, "skipped",
                                                         intake->skipped))) {
        json_decref(reply);
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    return reply;
}

/* If this fails too, a later sweep removes what was staged. */
void intake_end(dataset_intake *intake) {
    if (intake->upload.file_count > 0) {
        mrf_error ignored;
        work_step_aside(intake->work);
        store_discard_upload(intake->store, &intake->upload, &ignored);
        work_step_back(intake->work);
    }
    json_decref(intake->digests);
    json_decref(intake->skipped);
}
