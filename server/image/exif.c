#include "server/image/exif.h"

#include <math.h>
#include <string.h>

#define TAG_INTEROPERABILITY_INDEX 1

static int upright_if_unset(int orientation) {
    return orientation ? orientation : 1;
}

/* Cameras mark Adobe RGB with tags, and embed no profile. */
static bool says_adobe_rgb(const tag_set *tags) {
    for (size_t index = 0; index < tags_count(tags); index++) {
        const tag *entry = tags_at(tags, index);
        if (entry->group == TAGS_INTEROPERABILITY && entry->id == TAG_INTEROPERABILITY_INDEX)
            return entry->size >= 3 && memcmp(tag_bytes(tags, entry), "R03", 3) == 0;
    }
    return false;
}

static bool describes_colour(const tag *entry) {
    switch (entry->group) {
    case TAGS_MAIN:
        return entry->id == TIFFTAG_WHITEPOINT || entry->id == TIFFTAG_PRIMARYCHROMATICITIES;
    case TAGS_EXIF:
        return entry->id == EXIFTAG_COLORSPACE || entry->id == EXIFTAG_GAMMA;
    default:
        return entry->group == TAGS_INTEROPERABILITY && entry->id == TAG_INTEROPERABILITY_INDEX;
    }
}

static bool put_fraction(tag_set *tags, uint16_t id, double value, mrf_error *error) {
    /* PNG's whole pixels a metre turn 300 an inch into 299.9994. */
    const bool is_whole = value >= 1 && fabs(value - round(value)) < 0.013;
    const double divisor = is_whole ? 1 : fmax(1, fmin(floor(UINT32_MAX / value), 1e6));
    const uint64_t fraction[2] = {(uint64_t)fmin(round(value * divisor), UINT32_MAX), (uint64_t)divisor};
    return tags_put_numbers(tags, id, TIFF_RATIONAL, fraction, 2, error);
}

static bool put_resolution(const picture_resolution *resolution, bool is_swapped, tag_set *tags,
                           mrf_error *error) {
    return put_fraction(tags, TIFFTAG_XRESOLUTION, is_swapped ? resolution->y : resolution->x, error) &&
           put_fraction(tags, TIFFTAG_YRESOLUTION, is_swapped ? resolution->x : resolution->y, error) &&
           tags_put_number(tags, TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT,
                           resolution->is_relative ? RESUNIT_NONE : RESUNIT_INCH, error);
}

/* Comments follow the description that is there. */
static bool put_comments(const byte_buffer *comments, tag_set *tags, mrf_error *error) {
    const tag *old = tags_find(tags, TIFFTAG_IMAGEDESCRIPTION);
    const size_t old_size = old ? strnlen((const char *)tag_bytes(tags, old), old->size) : 0;
    byte_buffer text = {0};
    const bool ok = (old_size == 0 || (buffer_append(&text, tag_bytes(tags, old), old_size, error) &&
                                       buffer_append(&text, "\n", 1, error))) &&
                    buffer_append(&text, comments->bytes, comments->size, error) &&
                    buffer_append(&text, "", 1, error) &&
                    tags_put(tags, TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, text.bytes, text.size, error);
    buffer_free(&text);
    return ok;
}

static bool lacks_orientation(const tag_set *tags, const exif_needs *needs) {
    return tags_number(tags, TIFFTAG_ORIENTATION, 1) != upright_if_unset(needs->orientation);
}

static bool lacks_resolution(const encoding *job, const tag_set *tags, const exif_needs *needs) {
    const picture_resolution *wanted = &job->metadata->resolution;
    const picture_resolution tagged = metadata_tagged_resolution(tags);
    return needs->holds_resolution && wanted->x > 0 &&
           (needs->swaps_resolution || tagged.x != wanted->x || tagged.y != wanted->y);
}

static bool lacks_comments(const encoding *job, const exif_needs *needs) {
    return needs->holds_comments && !job->writing.strip_metadata && job->metadata->comments.size > 0;
}

bool exif_tags(encoding *job, const exif_needs *needs, tag_set *tags) {
    const picture_metadata *metadata = job->metadata;
    const bool strips = job->writing.strip_metadata;
    tags->is_big_endian = metadata->tags.is_big_endian;
    if ((!strips || says_adobe_rgb(&metadata->tags)) &&
        !tags_copy(&metadata->tags, strips ? describes_colour : NULL, tags, job->error))
        return false;
    if (lacks_orientation(tags, needs) &&
        !tags_put_number(tags, TIFFTAG_ORIENTATION, TIFF_SHORT,
                         (uint64_t)upright_if_unset(needs->orientation), job->error))
        return false;
    if (lacks_resolution(job, tags, needs) &&
        !put_resolution(&metadata->resolution, needs->swaps_resolution, tags, job->error))
        return false;
    return !lacks_comments(job, needs) || put_comments(&metadata->comments, tags, job->error);
}

static bool own_block_will_do(const encoding *job, const exif_needs *needs) {
    const picture_metadata *metadata = job->metadata;
    return !job->writing.strip_metadata && metadata->exif.size > 0 &&
           metadata->exif.size <= needs->max_bytes && !lacks_orientation(&metadata->tags, needs) &&
           !lacks_resolution(job, &metadata->tags, needs) && !lacks_comments(job, needs);
}

static bool write_block(const tag_set *tags, byte_buffer *block, mrf_error *error) {
    size_t link = 0;
    block->size = 0;
    return tags_count(tags) == 0 || (tags_write_header(tags->is_big_endian, false, block, &link, error) &&
                                     tags_write(tags, false, block, &link, error));
}

/* Drops the tags that are over half the size of the largest. */
static void drop_largest(tag_set *tags) {
    size_t largest = 0;
    for (size_t index = 0; index < tags_count(tags); index++)
        if (tags_at(tags, index)->size > largest)
            largest = tags_at(tags, index)->size;
    size_t kept = 0;
    for (size_t index = 0; index < tags_count(tags); index++)
        if (tags_at(tags, index)->size <= largest / 2)
            ((tag *)tags->entries.bytes)[kept++] = *tags_at(tags, index);
    tags->entries.size = kept * sizeof(tag);
}

bool exif_block(encoding *job, const exif_needs *needs, byte_buffer *block) {
    if (own_block_will_do(job, needs))
        return buffer_append(block, job->metadata->exif.bytes, job->metadata->exif.size, job->error);
    tag_set tags = {0};
    bool ok = exif_tags(job, needs, &tags) && write_block(&tags, block, job->error);
    while (ok && block->size > needs->max_bytes) {
        drop_largest(&tags);
        ok = write_block(&tags, block, job->error);
    }
    tags_free(&tags);
    return ok;
}
