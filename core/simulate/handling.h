/* What happens to a picture between the sensor and the upload. */
#ifndef MRF_SIMULATE_HANDLING_H
#define MRF_SIMULATE_HANDLING_H

#include "core/simulate/canvas.h"

/* The noise changes in strength across the picture, as when vignetting is corrected or shadows are raised. */
void mrf_handling_vary(const mrf_canvas *canvas);

/* Each row, or each column, gets an offset of its own. */
void mrf_handling_band(const mrf_canvas *canvas);

/* Scene and noise together. `extent` pixels become the new side. */
void mrf_handling_resize(mrf_canvas *canvas, float extent, int side);

/* Part of the picture becomes a caption, a frame or another window, with little or no noise. */
void mrf_handling_add_panel(const mrf_canvas *canvas);

/* Compresses `picture` as JPEG does, or at times more as WebP does. The scene loses its finest colour with
 * it. */
void mrf_handling_compress(const mrf_canvas *canvas, float *const picture[3], float quality);

/* Hot pixels, or salt and pepper, in interleaved samples that span `low` to `high`. */
void mrf_handling_add_faults(const mrf_canvas *canvas, float *samples, float low, float high,
                             bool is_limited);

#endif
