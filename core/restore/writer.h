/* Carries what a solver writes for one part into one view. */
#ifndef MRF_RESTORE_WRITER_H
#define MRF_RESTORE_WRITER_H

#include "core/restore/views.h"

typedef struct {
    mrf_sink sink; /* refers to this struct, which must not move */
    mrf_planes planes;
    int copies;
    const uint8_t *states;
    bool writes[3]; /* by mrf_pixel_state */
    mrf_source observed;
    bool is_residual;
    float chroma_kept;    /* the share of the removed colour that is put back */
    const mrf_sink *next; /* NULL, or another that gets the same pixels */
} mrf_writer;

/* With `keeps_known`, nothing is removed from the known pixels, and they stay exactly as they are. */
void mrf_writer_open(mrf_writer *writer, const mrf_view *view, const mrf_part *part, bool keeps_known,
                     float chroma_strength);

#endif
