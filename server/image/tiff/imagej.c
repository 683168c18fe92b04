#include "server/image/tiff/imagej.h"

#include "core/base/numbers.h"
#include "core/restore/samples.h"
#include "server/image/byte_order.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LAST_POLYNOMIAL 3 /* the calibration functions from 0 up to this one have the degrees 1 to 4 */

#define FOUR_LETTERS(text) number_load((const uint8_t *)(text), 4, true)
#define ROI_SUBTYPE_OFFSET 48
#define ROI_SUBTYPE_IMAGE 4

/* The factor on the values as ImageJ holds them, which is without a sign. 0 where it depends on the data. */
static double gain_between(mrf_sample_type from, mrf_sample_type to) {
    if (from == to || mrf_is_float(to))
        return 1;
    if (mrf_sample_bytes(from) > 2)
        return 0;
    const mrf_range before = mrf_nominal_range(from), after = mrf_nominal_range(to);
    return (after.high - after.low) / (before.high - before.low);
}

static bool has_key(const char *line, const char *key) {
    return strncmp(line, key, strlen(key)) == 0 && line[strlen(key)] == '=';
}

static bool is_polynomial(const char *text) {
    const char *function = strstr(text, "\ncf=");
    return function && strtoul(function + strlen("\ncf="), NULL, 10) <= LAST_POLYNOMIAL;
}

static bool append_changed(const char *line, double factor, double shift, byte_buffer *result,
                           mrf_error *error) {
    const int key = (int)strcspn(line, "=");
    char changed[48];
    snprintf(changed, sizeof changed, "%.*s=%.12g\n", key, line,
             factor * strtod(line + key + 1, NULL) + shift);
    return buffer_append(result, changed, strlen(changed), error);
}

static bool describes_stack(const char *line) {
    static const char *const keys[] = {"images",    "channels", "slices", "frames",  "hyperstack",
                                       "mode",      "loop",     "fps",    "spacing", "zorigin",
                                       "finterval", "min",      "max"};
    for (size_t index = 0; index < MRF_COUNT(keys); index++)
        if (has_key(line, keys[index]))
            return true;
    return false;
}

/* What cannot be rescaled is left out. */
bool imagej_rewrite_description(const char *text, const axes_change *change, byte_buffer *result,
                                mrf_error *error) {
    const double gain = gain_between(change->old_type, change->type);
    const bool keeps_calibration = gain > 0 && is_polynomial(text);
    const mrf_rectangle *area = &change->excerpt.area;
    bool ok = true;
    for (size_t length = 0; ok && *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        const bool is_range = has_key(text, "min") || has_key(text, "max");
        const bool is_coefficient = text[0] == 'c' && text[1] >= '0' && text[1] <= '9' && text[2] == '=';
        const bool is_calibration = is_coefficient || has_key(text, "cf") || has_key(text, "vunit");
        if ((gain != 1 && ((is_range && gain == 0) || (is_calibration && !keeps_calibration))) ||
            (change->excerpt.is_one_page && describes_stack(text)))
            continue;
        const double factor = is_range ? gain : is_coefficient ? pow(gain, '0' - text[1]) : 1;
        const int shift = has_key(text, "xorigin") ? -area->left : has_key(text, "yorigin") ? -area->top : 0;
        ok = factor != 1 || shift ? append_changed(text, factor, shift, result, error)
                                  : buffer_append(result, text, length, error);
    }
    return ok;
}

/* The metadata tag holds a header and then the entries, and the other tag the size of each. After its first
 * four bytes the header lists kinds of entries, each with their number. */
typedef struct {
    uint64_t kind;
    size_t start, size;     /* in the set's values */
    size_t index;           /* among the sizes */
    size_t kinds, kind_end; /* how many have begun, and the index at which the next does */
} imagej_entry;

/* Steps to the next entry, or from a zeroed one to the first. */
static bool next_entry(const tag_set *tags, const tag *sizes, const tag *data, imagej_entry *entry) {
    if (!sizes || !data || 4 * (entry->index + 2) > sizes->size)
        return false;
    const size_t header_size = number_load(tag_bytes(tags, sizes), 4, tags->is_big_endian);
    entry->start = entry->index++ ? entry->start + entry->size : data->start + header_size;
    entry->size = number_load(tag_bytes(tags, sizes) + 4 * entry->index, 4, tags->is_big_endian);
    if (entry->start + entry->size > data->start + data->size)
        return false;
    while (entry->index > entry->kind_end) {
        const size_t at = 4 + 8 * entry->kinds++;
        if (at + 8 > header_size)
            return false;
        entry->kind = number_load(tag_bytes(tags, data) + at, 4, tags->is_big_endian);
        entry->kind_end += number_load(tag_bytes(tags, data) + at + 4, 4, tags->is_big_endian);
    }
    return true;
}

void imagej_retype_ranges(tag_set *tags, mrf_sample_type from, mrf_sample_type to) {
    const double gain = gain_between(from, to);
    const tag *sizes = tags_find(tags, TAG_IMAGEJ_SIZES), *data = tags_find(tags, TAG_IMAGEJ_METADATA);
    for (imagej_entry entry = {0}; next_entry(tags, sizes, data, &entry);) {
        for (size_t index = 0; entry.kind == FOUR_LETTERS("rang") && index < entry.size / 8; index++) {
            uint8_t *stored = tags->values.bytes + entry.start + 8 * index;
            const double fallback = index % 2 ? mrf_nominal_range(to).high : 0;
            double_store(stored, tags->is_big_endian,
                         gain > 0 ? gain * double_load(stored, tags->is_big_endian) : fallback);
        }
    }
}

static bool is_outline(const imagej_entry *entry) {
    return entry->kind == FOUR_LETTERS("roi ") || entry->kind == FOUR_LETTERS("over");
}

bool imagej_holds_outlines(const tag_set *tags) {
    const tag *sizes = tags_find(tags, TAG_IMAGEJ_SIZES), *data = tags_find(tags, TAG_IMAGEJ_METADATA);
    for (imagej_entry entry = {0}; next_entry(tags, sizes, data, &entry);)
        if (is_outline(&entry))
            return true;
    return false;
}

static bool is_free_of_pixels(const tag_set *tags, const imagej_entry *entry) {
    if (is_outline(entry))
        return entry->size >= ROI_SUBTYPE_OFFSET + 2 &&
               number_load(tags->values.bytes + entry->start + ROI_SUBTYPE_OFFSET, 2, true) !=
                   ROI_SUBTYPE_IMAGE;
    return entry->kind == FOUR_LETTERS("info") || entry->kind == FOUR_LETTERS("labl") ||
           entry->kind == FOUR_LETTERS("rang") || entry->kind == FOUR_LETTERS("luts") ||
           entry->kind == FOUR_LETTERS("prop");
}

bool imagej_holds_pictures(const tag_set *tags) {
    const tag *sizes = tags_find(tags, TAG_IMAGEJ_SIZES), *data = tags_find(tags, TAG_IMAGEJ_METADATA);
    size_t checked_end = 0;
    for (imagej_entry entry = {0}; next_entry(tags, sizes, data, &entry) && is_free_of_pixels(tags, &entry);)
        checked_end = entry.start + entry.size;
    return !data || checked_end != data->start + data->size;
}
