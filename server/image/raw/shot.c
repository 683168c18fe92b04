/* LibRaw's summary goes in first, and the file's own tags, where it has any, go over it. */
#include "server/image/raw/shot.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define SEARCHED_BYTES ((size_t)256 << 10)
#define SRGB_COLOUR_SPACE 1

/* Files that are no TIFFs hold TIFF directories behind a mark. */
static const struct {
    const char *mark;
    size_t mark_size;
    tag_group group; /* that its first directory stands for */
} blocks[] = {
    {"Exif\0", 6, TAGS_MAIN}, /* in the preview that opens a RAF */
    {"\0TTW", 8, TAGS_MAIN},  /* MRW */
    {"CMT1", 4, TAGS_MAIN},   /* CR3 */
    {"CMT2", 4, TAGS_EXIF},   {"CMT4", 4, TAGS_GPS},
};

/* Maker notes depend on their place in the file. The other tags left out describe the camera's own JPEG. */
static bool describes_shot(const tag *entry) {
    static const uint16_t main_tags[] = {
        TIFFTAG_IMAGEDESCRIPTION,   TIFFTAG_MAKE,        TIFFTAG_MODEL,     TIFFTAG_SOFTWARE,
        TIFFTAG_DATETIME,           TIFFTAG_ARTIST,      TIFFTAG_COPYRIGHT, TIFFTAG_LENSINFO,
        TIFFTAG_CAMERASERIALNUMBER, TIFFTAG_RICHTIFFIPTC};
    static const uint16_t stale_tags[] = {EXIFTAG_MAKERNOTE,       EXIFTAG_COLORSPACE,
                                          EXIFTAG_GAMMA,           EXIFTAG_PIXELXDIMENSION,
                                          EXIFTAG_PIXELYDIMENSION, EXIFTAG_CFAPATTERN};
    const bool is_main = entry->group == TAGS_MAIN;
    const uint16_t *listed = is_main ? main_tags : stale_tags;
    for (size_t index = 0; index < (is_main ? MRF_COUNT(main_tags) : MRF_COUNT(stale_tags)); index++)
        if (entry->id == listed[index])
            return is_main;
    return entry->group == TAGS_EXIF || entry->group == TAGS_GPS;
}

/* Adds a set whose main group stands for `group`, and frees it. */
static bool take_tags(tag_set *from, tag_group group, tag_filter *passes, tag_set *to, mrf_error *error) {
    bool ok = true;
    for (size_t index = 0; ok && index < tags_count(from); index++) {
        tag entry = *tags_at(from, index);
        entry.group = entry.group == TAGS_MAIN ? group : entry.group;
        ok = (passes && !passes(&entry)) || tags_add(to, entry, tag_bytes(from, &entry), error);
    }
    tags_free(from);
    return ok;
}

static bool put_text(tag_set *tags, uint16_t id, const char *text, mrf_error *error) {
    return !*text || tags_put(tags, id, TIFF_ASCII, text, strlen(text) + 1, error);
}

static bool put_measure(tag_set *tags, uint16_t id, double value, mrf_error *error) {
    if (!(value > 1e-6 && value < 1e6))
        return true;
    const bool is_short = value < 0.26; /* as exposures of 1/4 s and less are written */
    const uint64_t fraction[2] = {is_short ? 1 : lround(value * 10), is_short ? lround(1 / value) : 10};
    return tags_put_numbers(tags, id, TIFF_RATIONAL, fraction, 2, error);
}

static bool put_summary(const libraw_data_t *raw, tag_set *tags, mrf_error *error) {
    const libraw_imgother_t *shot = &raw->other;
    char time[32] = "";
    struct tm parts;
    if (shot->timestamp > 0 && gmtime_r(&shot->timestamp, &parts))
        strftime(time, sizeof time, "%Y:%m:%d %H:%M:%S", &parts);
    tag_set exif = {.is_big_endian = tags->is_big_endian};
    const bool ok = put_text(tags, TIFFTAG_MAKE, raw->idata.make, error) &&
                    put_text(tags, TIFFTAG_MODEL, raw->idata.model, error) &&
                    put_text(tags, TIFFTAG_ARTIST, shot->artist, error) &&
                    tags_put(&exif, EXIFTAG_EXIFVERSION, TIFF_UNDEFINED, "0230", 4, error) &&
                    tags_put_number(&exif, EXIFTAG_COLORSPACE, TIFF_SHORT, SRGB_COLOUR_SPACE, error) &&
                    put_text(&exif, EXIFTAG_DATETIMEORIGINAL, time, error) &&
                    put_text(&exif, EXIFTAG_LENSMODEL, raw->lens.Lens, error) &&
                    put_measure(&exif, EXIFTAG_EXPOSURETIME, shot->shutter, error) &&
                    put_measure(&exif, EXIFTAG_FNUMBER, shot->aperture, error) &&
                    put_measure(&exif, EXIFTAG_FOCALLENGTH, shot->focal_len, error) &&
                    (!(shot->iso_speed >= 1) ||
                     tags_put_number(&exif, EXIFTAG_ISOSPEEDRATINGS, TIFF_SHORT,
                                     (uint64_t)fminf(roundf(shot->iso_speed), UINT16_MAX), error));
    return take_tags(&exif, TAGS_EXIF, NULL, tags, error) && ok;
}

/* Olympus and Panasonic change only the version number in a TIFF's header. */
static bool open_whole_file(const decoding *job, tag_file *file) {
    *file = (tag_file){0};
    return tag_file_open(job->bytes, job->size, file) ||
           (file->bytes && memcmp(job->bytes + 6, "HEAP", 4) != 0);
}

static bool open_block(const decoding *job, size_t index, tag_file *file) {
    const size_t searched = job->size < SEARCHED_BYTES ? job->size : SEARCHED_BYTES;
    const uint8_t *mark = memmem(job->bytes, searched, blocks[index].mark, 4);
    const size_t start = mark ? (size_t)(mark - job->bytes) + blocks[index].mark_size : job->size;
    return start < job->size && tag_file_open(job->bytes + start, job->size - start, file);
}

static bool add_directory(const tag_file *file, tag_group group, tag_set *tags, mrf_error *error) {
    tag_set own = {0};
    const bool ok =
        file->is_big_endian != tags->is_big_endian || tags_read(file, file->first_directory, &own, error);
    return take_tags(&own, group, describes_shot, tags, error) && ok;
}

bool shot_read(const decoding *job, const libraw_data_t *raw) {
    picture_metadata *metadata = job->picture->metadata;
    struct {
        tag_file file;
        tag_group group;
    } found[MRF_COUNT(blocks)] = {0};
    const bool is_tiff = open_whole_file(job, &found->file);
    size_t count = is_tiff;
    for (size_t index = 0; !is_tiff && index < MRF_COUNT(blocks); index++)
        if (open_block(job, index, &found[count].file))
            found[count++].group = blocks[index].group;
    metadata->tags.is_big_endian = count > 0 && found->file.is_big_endian;
    bool ok = put_summary(raw, &metadata->tags, job->error);
    for (size_t index = 0; ok && index < count; index++)
        ok = add_directory(&found[index].file, found[index].group, &metadata->tags, job->error);
    const char *xmp = raw->idata.xmpdata;
    return ok && (!xmp || buffer_append(&metadata->xmp, xmp, strnlen(xmp, raw->idata.xmplen), job->error));
}
