/* Restores stored images of any type, with any channels and pages. Each part that the analysis found is
 * solved straight from the input's samples into those of the views. */
#ifndef MRF_RESTORE_RESTORE_H
#define MRF_RESTORE_RESTORE_H

#include "core/kinds/kind.h"
#include "core/restore/views.h"

typedef struct {
    mrf_solve_options solving;
    float strength, chroma_strength; /* 1 removes the noise as it was measured or given */
    bool wants[MRF_VIEW_KINDS];      /* the map of the noise comes alone */
    mrf_view_format format;
    mrf_rectangle wanted; /* if it has a width, the views are right only there, and that is quicker */
    bool wants_one_page;  /* the views' other pages then have no samples */
    int wanted_page;
    int frames; /* the most pages that serve each page, itself included; 0 reads as 1 */
} mrf_restore_options;

typedef struct {
    mrf_view views[MRF_VIEW_KINDS]; /* zeroed unless wanted */
    double sigma;                   /* the level removed, in the samples' units */
    mrf_convergence convergence;    /* the worst of the parts */
} mrf_restoration;

/* Call mrf_restoration_free afterwards, also on failure. */
bool mrf_restore(const mrf_analysis *analysis, const mrf_restore_options *options, const mrf_context *context,
                 mrf_restoration *restoration, mrf_error *error);

void mrf_restoration_free(mrf_restoration *restoration);

#endif
