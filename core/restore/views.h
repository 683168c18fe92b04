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

/* stored = offset + gain · value, where the value is in the input's units. */
typedef struct {
    double offset, gain;
} mrf_stretch;

/* The samples that a view is wanted in. A zeroed one asks for the input's. */
typedef struct {
    bool changes_type;
    mrf_sample_type type;
    bool is_for_screen; /* integers span the models' scale, however little of its range the input fills */
} mrf_view_format;

typedef struct {
    mrf_view_kind kind;
    int page_count;
    mrf_image *pages;
    mrf_stretch *stretches; /* of each page; all are equal for the residual and the uncertainty */
} mrf_view;

/* Allocates a view, and gives it the input's alpha. `sigma` sets the stretch of the residual and the
 * uncertainty. Call mrf_view_free afterwards, also on failure. */
bool mrf_view_create(const mrf_analysis *analysis, mrf_view_kind kind, mrf_view_format format, double sigma,
                     const mrf_context *context, mrf_view *view, mrf_error *error);

/* Fills a part's channels as if nothing were removed from it. */
bool mrf_view_start_unchanged(const mrf_view *view, const mrf_part *part, const mrf_context *context,
                              mrf_error *error);

/* Where a part's levels go. The edge map has one channel for each that it stands for, or a single one. */
mrf_planes mrf_view_planes(const mrf_view *view, const mrf_part *part);

/* Accepts a zeroed view. */
void mrf_view_free(mrf_view *view);

#endif
