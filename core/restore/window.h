/* The pages of a stack that serve one part of a page. */
#ifndef MRF_RESTORE_WINDOW_H
#define MRF_RESTORE_WINDOW_H

#include "core/noise/outliers.h"
#include "core/restore/analysis.h"

typedef struct {
    int count;
    mrf_neighbour neighbours[MRF_MOST_FRAMES]; /* these refer to the window, which must not move */
    mrf_planes planes[MRF_MOST_FRAMES];
    mrf_faulty_picture pictures[MRF_MOST_FRAMES];
} mrf_window;

/* Takes the nearest `frames` − 1 pages of the part's track that have its size and its channels, and leaves
 * out those that are copies of another. `frames` is at most MRF_MOST_FRAMES. */
void mrf_window_open(const mrf_analysis *analysis, const mrf_part *part, int frames, mrf_window *window);

#endif
