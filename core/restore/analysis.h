/* What is known of a picture before it is solved: its parts, and the scale, gaps and noise of each. */
#ifndef MRF_RESTORE_ANALYSIS_H
#define MRF_RESTORE_ANALYSIS_H

#include "core/restore/planes.h"
#include "core/restore/removal.h"

typedef struct {
    const mrf_image *pages;
    int page_count;
    const int *page_channels; /* NULL, or each page's place on a stack's channel axis */
    const uint8_t *mask;      /* NULL, or a byte for each pixel of every page: non-zero is to be inpainted */
    double sigma;             /* of white noise, in the samples' units; NAN measures the noise */
    bool is_independent;      /* red, green and blue are solved apart */
    bool needs_colour;        /* they are solved together even if they are equal, or one is empty */
    bool keeps_outliers;      /* no lone pixel is taken for a fault */
    mrf_surveys surveys;      /* needed unless sigma is 0 */
    const int *page_tracks;   /* NULL, or a number that pages share if they may show the same scene */
} mrf_input;

/* What a pixel's value is worth. */
typedef enum {
    MRF_PIXEL_KNOWN,
    MRF_PIXEL_KEPT,   /* transparent, no data, or far outside the scale: never used, and never changed */
    MRF_PIXEL_MASKED, /* to be inpainted */
} mrf_pixel_state;

/* The channels of one page that are solved together. */
typedef struct {
    int page;
    mrf_planes planes;
    int copies;      /* 3 for grey saved as RGB, else 1 */
    uint8_t *states; /* an mrf_pixel_state for each pixel, or NULL if all are known */
    bool has_known_pixels;
    mrf_noise_map map; /* zeroed if sigma is 0, or no pixel is known */
    /* In a long stack `map` has no blocks or findings, to bound the memory, and these few stand for them. */
    mrf_noise_map excerpt;
    mrf_noise_summary found;
    float sigma;   /* in levels: the one that was given, or else found */
    size_t series; /* the first of the parts, in other pages, that share its scale and noise */
} mrf_part;

typedef struct {
    const mrf_input *input;
    mrf_part *parts; /* in the order of pages and channels */
    size_t part_count;
} mrf_analysis;

/* The caller keeps `input`, and calls mrf_analysis_free afterwards, also on failure. */
bool mrf_analyse(const mrf_input *input, const mrf_context *context, mrf_analysis *analysis,
                 mrf_error *error);

void mrf_analysis_free(mrf_analysis *analysis);

/* Surveys a part, again if only an excerpt was kept. Release the map afterwards, also on failure. */
bool mrf_part_find_map(const mrf_input *input, const mrf_part *part, const mrf_context *context,
                       mrf_noise_map *map, mrf_error *error);

/* The noise's standard deviation in the samples' units. */
static inline double mrf_part_sigma(const mrf_part *part) {
    return part->sigma / part->planes.scale.gain;
}

/* The root mean square of that over all parts, or the sigma that was given. */
double mrf_analysis_sigma(const mrf_analysis *analysis);

#endif
