/* Tag numbers are those of the DNG specification 1.6. */
#include "server/image/raw/dng_tags.h"

#include "server/image/byte_order.h"

#define TAG_OPCODES_ON_COLOUR 51022
#define TAG_USER_CROP 51125
#define TAG_GAIN_TABLE_MAP 52525
#define COMPRESSION_LOSSY_JPEG 34892
#define MAX_SUBDIRECTORIES 8

static size_t count_of(const tag *entry) {
    return entry ? entry->size / tag_type_bytes(entry->type) : 0;
}

static double number_at(const tag_set *tags, const tag *entry, size_t index) {
    const size_t width = tag_type_bytes(entry->type);
    const uint8_t *bytes = tag_bytes(tags, entry) + index * width;
    if (entry->type != TIFF_RATIONAL)
        return (double)number_load(bytes, width, tags->is_big_endian);
    const uint64_t divisor = number_load(bytes + 4, 4, tags->is_big_endian);
    return divisor ? (double)number_load(bytes, 4, tags->is_big_endian) / (double)divisor : 0;
}

static bool lies_in_file(const decoding *job, const tag_set *tags, uint16_t offsets_id, uint16_t sizes_id) {
    const tag *offsets = tags_find(tags, offsets_id), *sizes = tags_find(tags, sizes_id);
    for (size_t index = 0; index < count_of(offsets) && index < count_of(sizes); index++)
        if (number_at(tags, offsets, index) + number_at(tags, sizes, index) > (double)job->size)
            return false;
    return true;
}

static bool holds_sensor_data(const tag_set *tags) {
    const double photometric = tags_number(tags, TIFFTAG_PHOTOMETRIC, 0);
    return tags_number(tags, TIFFTAG_SUBFILETYPE, 0) == 0 &&
           (photometric == PHOTOMETRIC_CFA || photometric == PHOTOMETRIC_LINEAR_RAW);
}

bool dng_tags_read(const decoding *job, tag_set *tags) {
    tag_file file;
    if (!tag_file_open(job->bytes, job->size, &file))
        return true;
    bool ok = tags_read(&file, file.first_directory, tags, job->error), is_found = holds_sensor_data(tags);
    const tag *children = tags_find(tags, TIFFTAG_SUBIFD);
    for (size_t index = 0; ok && !is_found && index < count_of(children) && index < MAX_SUBDIRECTORIES;
         index++) {
        const double offset = number_at(tags, children, index);
        tag_set child = {0};
        ok = offset >= (double)job->size || tags_read(&file, (uint64_t)offset, &child, job->error);
        is_found = holds_sensor_data(&child);
        ok = ok && (!is_found || tags_copy(&child, NULL, tags, job->error));
        tags_free(&child);
    }
    return ok && ((is_found && lies_in_file(job, tags, TIFFTAG_STRIPOFFSETS, TIFFTAG_STRIPBYTECOUNTS) &&
                   lies_in_file(job, tags, TIFFTAG_TILEOFFSETS, TIFFTAG_TILEBYTECOUNTS)) ||
                  picture_fail_damaged(PICTURE_RAW, "the sensor's data is not all there", job->error));
}

bool dng_tag_describes_colour(const tag *entry) {
    static const struct {
        uint16_t first, last;
    } ranges[] = {
        {TIFFTAG_UNIQUECAMERAMODEL, TIFFTAG_LOCALIZEDCAMERAMODEL},
        {TIFFTAG_COLORMATRIX1, TIFFTAG_CAMERACALIBRATION2},
        {TIFFTAG_ANALOGBALANCE, TIFFTAG_BASELINEEXPOSURE},
        {TIFFTAG_LINEARRESPONSELIMIT, TIFFTAG_LINEARRESPONSELIMIT},
        {TIFFTAG_CALIBRATIONILLUMINANT1, TIFFTAG_CALIBRATIONILLUMINANT2},
        {50879, 50879}, /* the colorimetric reference */
        {50931, 50932}, /* the signatures of calibration and profile */
        {50934, 50942}, /* the profile's names, hue tables and tone curve */
        {50964, 50965}, /* forward matrices */
        {50981, 50982}, /* the look table */
        {51107, 51110}, /* how those tables are coded; exposure and black in rendering */
        {52529, 52535}, /* a third illuminant */
        {52537, 52537}, /* and its hue table */
    };
    for (size_t index = 0; entry->group == TAGS_MAIN && index < MRF_COUNT(ranges); index++)
        if (entry->id >= ranges[index].first && entry->id <= ranges[index].last)
            return true;
    return false;
}

/* LibRaw may trim the active area by a pixel, and stretches pixels that are not square. */
static bool crop_fits(const tag_set *tags, const mrf_image *page) {
    const tag *origin = tags_find(tags, TIFFTAG_DEFAULTCROPORIGIN),
              *size = tags_find(tags, TIFFTAG_DEFAULTCROPSIZE);
    const tag *scale = tags_find(tags, TIFFTAG_DEFAULTSCALE);
    return count_of(origin) == 2 && count_of(size) == 2 &&
           (count_of(scale) != 2 || number_at(tags, scale, 0) == number_at(tags, scale, 1)) &&
           number_at(tags, origin, 0) + number_at(tags, size, 0) <= page->width &&
           number_at(tags, origin, 1) + number_at(tags, size, 1) <= page->height;
}

static bool still_holds(const decoding *job, const tag_set *tags, const tag *entry) {
    switch (entry->id) {
    case TIFFTAG_DEFAULTCROPORIGIN:
    case TIFFTAG_DEFAULTCROPSIZE:
    case TAG_USER_CROP:
        return crop_fits(tags, job->picture->pages);
    case TAG_OPCODES_ON_SENSOR:
        /* They address a mosaic by its pattern, and LibRaw applies those of a lossy file. */
        return tags_number(tags, TIFFTAG_COMPRESSION, 0) != COMPRESSION_LOSSY_JPEG &&
               (job->picture->metadata->camera.is_bayer ||
                tags_number(tags, TIFFTAG_PHOTOMETRIC, 0) != PHOTOMETRIC_CFA);
    case TAG_OPCODES_ON_COLOUR:
        return true;
    case TAG_GAIN_TABLE_MAP:
        return !job->reading.drops_previews; /* it follows the outlines of the scene */
    default:
        return dng_tag_describes_colour(entry);
    }
}

bool dng_tags_keep(const decoding *job, const tag_set *tags) {
    tag_set *kept = &job->picture->metadata->dng_tags;
    kept->is_big_endian = tags->is_big_endian;
    for (size_t index = 0; index < tags_count(tags); index++) {
        const tag *entry = tags_at(tags, index);
        if (entry->group == TAGS_MAIN && still_holds(job, tags, entry) &&
            !tags_add(kept, *entry, tag_bytes(tags, entry), job->error))
            return false;
    }
    return true;
}
