/* What is in front of the sensor. Each of these fills the canvas's scene, and may use all its other planes.
 */
#ifndef MRF_SIMULATE_SCENE_H
#define MRF_SIMULATE_SCENE_H

#include "core/base/raster.h"
#include "core/simulate/canvas.h"

/* A random part of a photograph, flipped at random and magnified by `zoom`, which is at least 2/3. Detail
 * under `cleaning` grey levels is smoothed away first: it is the photograph's own grain and JPEG's traces,
 * which would pass for truth. */
void mrf_scene_photograph(const mrf_canvas *canvas, const mrf_source *source, float zoom, float cleaning);

/* Overlapping shaded discs and boxes of all sizes, which have a photograph's statistics and no noise at all.
 */
void mrf_scene_leaves(const mrf_canvas *canvas);

/* Nothing but slow changes of light. */
void mrf_scene_haze(const mrf_canvas *canvas);

/* Screened print: dots whose size gives the tone. */
void mrf_scene_halftone(const mrf_canvas *canvas);

/* What looks random or is as fine as noise, and is meant: bar codes, pixel art, hatching and grids of dots.
 */
void mrf_scene_pattern(const mrf_canvas *canvas);

/* These change the scene that is there. */

/* Covers most of it with its own most even texture, if it has any. Grass, sand and gravel are as fine as
 * grain, and too few photographs are full of them. */
void mrf_scene_spread_texture(const mrf_canvas *canvas);

/* Covers most of a colour scene with a rough surface, such as a lawn. Its light and shade have the surface's
 * own colour, which is all that tells them from grain. */
void mrf_scene_roughen(const mrf_canvas *canvas);

/* Another exposure, contrast and tint. */
void mrf_scene_regrade(const mrf_canvas *canvas);

/* Stars or beads, whose peaks follow a power law from `faintest` up. */
void mrf_scene_add_stars(const mrf_canvas *canvas, float faintest, float brightest);

/* Only the brighter parts glow, on a dark ground, as a stained specimen does. */
void mrf_scene_stain(const mrf_canvas *canvas);

/* Windows and lamps, up to `ratio` times as bright as the rest. */
void mrf_scene_add_lights(const mrf_canvas *canvas, float ratio);

/* Lays a 2×2 colour filter over a grey scene. */
void mrf_scene_filter_colours(const mrf_canvas *canvas);

#endif
