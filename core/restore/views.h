/* The pictures that a restoration gives, and how levels become their samples. */
#ifndef MRF_RESTORE_VIEWS_H
#define MRF_RESTORE_VIEWS_H

#include "core/restore/analysis.h"

typedef enum {
    MRF_VIEW_IMAGE,
    MRF_VIEW_RESIDUAL,
    MRF_VIEW_WEIGHTS,
    MRF_VIEW_UNCERTAINTY,
    MRF_VIEW_SAMPLE,
    MRF_VIEW_NOISE,
} mrf_view_kind;
#define MRF_VIEW_KINDS 6

static inline bool mrf_view_is_picture(mrf_view_kind kind) {
    return kind == MRF_VIEW_IMAGE || kind == MRF_VIEW_SAMPLE;
}

/* stored = offset + gain · value, where the value is in the input's units. */
typedef struct {
    double offset, gain;
} mrf_stretch;

/* The samples that a view is wanted in. A zeroed one asks for the input's. */
typedef struct {
    bool changes_type;
    mrf_sample_type type;
    bool is_for_screen; /* integers span the models' scale, however little of its range the input fills */
    bool is_preview;    /* each page's stretch suits just the channels that are shown for `channel` */
    int channel;
    bool spares_pictures; /* the image and the sample stay in the input's samples, whatever the rest says */
} mrf_view_format;

typedef struct {
    int first, count;
} mrf_channels;

/* What a screen shows of a page for one channel: that alone, or red, green and blue if it is among them. */
static inline mrf_channels mrf_shown_channels(const mrf_image *page, int channel) {
    return page->is_rgb && channel < 3 ? (mrf_channels){0, 3} : (mrf_channels){channel, 1};
}

typedef struct {
    mrf_view_kind kind;
    int page_count;
    mrf_image *pages;
    mrf_stretch *stretches; /* of each page; only a preview's differ for the residual and the uncertainty */
} mrf_view;

/* Allocates a view, and gives it the input's alpha. `sigma` sets the stretch of the residual and the
 * uncertainty. If `only_page` is not negative, no other has samples. Call mrf_view_free afterwards, also on
 * failure. */
bool mrf_view_create(const mrf_analysis *analysis, mrf_view_kind kind, mrf_view_format format, double sigma,
                     int only_page, const mrf_context *context, mrf_view *view, mrf_error *error);

/* Fills a part's channels as if nothing were removed from it. */
bool mrf_view_start_unchanged(const mrf_view *view, const mrf_part *part, const mrf_context *context,
                              mrf_error *error);

/* Moves the integer samples of a run that happen to have the value for "no data" off it, by one step. */
void mrf_view_avoid_nodata(const mrf_image *page, size_t first_pixel, int count, mrf_channels channels);

/* Where a part's levels go. The edge map has one channel for each that it stands for, or a single one. */
mrf_planes mrf_view_planes(const mrf_view *view, const mrf_part *part);

/* Accepts a zeroed view. */
void mrf_view_free(mrf_view *view);

#endif
