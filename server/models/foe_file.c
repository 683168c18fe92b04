#include "server/models/foe_file.h"

#include "core/base/numbers.h"
#include "server/models/prior_json.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_AREA (MRF_MAX_FILTER_SIDE * MRF_MAX_FILTER_SIDE)

typedef struct {
    const char *next, *end;
    int line;
} reader;

/* Whether anything but white space is left. */
static bool skip_space(reader *text) {
    for (; text->next < text->end && isspace((unsigned char)*text->next); text->next++)
        text->line += *text->next == '\n';
    return text->next < text->end;
}

static reader start_reading(const void *bytes, size_t size) {
    const size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return (reader){(const char *)bytes + mark, (const char *)bytes + size, 1};
}

bool is_foe_file(const void *bytes, size_t size) {
    if (size == 0)
        return false;
    reader text = start_reading(bytes, size);
    return skip_space(&text) && isdigit((unsigned char)*text.next);
}

static bool read_number(reader *text, const char *what, double low, double high, double *number,
                        mrf_error *error) {
    if (!skip_space(text))
        return mrf_fail(error, MRF_INVALID, "the .foe file ends where %s should be; send the whole file",
                        what);
    char word[64] = "", *rest = NULL;
    size_t length = 0;
    while (text->next < text->end && !isspace((unsigned char)*text->next) && length < sizeof word - 1)
        word[length++] = *text->next++;
    *number = strtod(word, &rest);
    return (rest == word + length && length < sizeof word - 1 && *number >= low && *number <= high) ||
           mrf_fail(error, MRF_INVALID, "line %d of the .foe file: %s must be a number from %g to %g",
                    text->line, what, low, high);
}

static bool read_whole(reader *text, const char *what, int low, int high, int *whole, mrf_error *error) {
    double number = 0;
    if (!read_number(text, what, low, high, &number, error))
        return false;
    *whole = (int)number;
    return *whole == number ||
           mrf_fail(error, MRF_INVALID, "line %d of the .foe file: %s must be a whole number", text->line,
                    what);
}

/* Adds `unit` times each tap's distance from the least offset to its place. */
static bool read_offsets(reader *text, const char *what, int side, int unit, int *places, mrf_error *error) {
    int offsets[LARGEST_AREA], least = side;
    for (int t = 0; t < side * side; t++) {
        if (!read_whole(text, what, -side, side, &offsets[t], error))
            return false;
        least = mrf_min(least, offsets[t]);
    }
    for (int t = 0; t < side * side; t++) {
        if (offsets[t] - least >= side)
            return mrf_fail(error, MRF_INVALID, "the offsets in the .foe file span more than its side of %d",
                            side);
        places[t] += unit * (offsets[t] - least);
    }
    return true;
}

static bool read_places(reader *text, int side, int *places, mrf_error *error) {
    if (!read_offsets(text, "an x offset", side, 1, places, error) ||
        !read_offsets(text, "a y offset", side, side, places, error))
        return false;
    bool is_taken[LARGEST_AREA] = {false};
    for (int t = 0; t < side * side; t++) {
        if (is_taken[places[t]])
            return mrf_fail(error, MRF_INVALID, "the .foe file gives two taps the same x and y offsets");
        is_taken[places[t]] = true;
    }
    return true;
}

static bool read_experts(reader *text, int side, mrf_prior *prior, mrf_error *error) {
    int places[LARGEST_AREA] = {0};
    if (!read_places(text, side, places, error))
        return false;
    double number = 0;
    for (int i = 0; i < prior->expert_count; i++) {
        if (!read_number(text, "a weight alpha", 2 * PRIOR_SMALLEST_ALPHA, PRIOR_LARGEST_ALPHA, &number,
                         error))
            return false;
        prior->experts[i] = (mrf_expert){
            side, side, .potential = {MRF_LORENTZIAN, .alpha = (float)number, .beta = (float)M_SQRT1_2}};
    }
    for (int i = 0; i < prior->expert_count; i++)
        for (int t = 0; t < side * side; t++) {
            if (!read_number(text, "a filter's tap", -PRIOR_LARGEST_TAP, PRIOR_LARGEST_TAP, &number, error))
                return false;
            prior->experts[i].taps[places[t]] = (float)number;
        }
    return !skip_space(text) ||
           mrf_fail(error, MRF_INVALID,
                    "line %d of the .foe file: there is more after the last of its %d filters", text->line,
                    prior->expert_count);
}

mrf_prior *foe_file_parse(const void *bytes, size_t size, mrf_error *error) {
    reader text = start_reading(bytes, size);
    int side = 0, count = 0;
    if (!read_whole(&text, "the filters' side", 1, MRF_MAX_FILTER_SIDE, &side, error) ||
        !read_whole(&text, "the number of filters", 1, mrf_min(MRF_MAX_EXPERTS, MRF_MAX_TAPS / (side * side)),
                    &count, error))
        return NULL;
    mrf_prior *prior = mrf_prior_new(count, error);
    if (prior && read_experts(&text, side, prior, error))
        return prior;
    free(prior);
    return NULL;
}
