/* Where noise comes from. Each of these fills the canvas's noise, for its scene. */
#ifndef MRF_SIMULATE_SENSOR_H
#define MRF_SIMULATE_SENSOR_H

#include "core/simulate/canvas.h"

void mrf_sensor_white(const mrf_canvas *canvas, float sigma);

/* Shot and read noise through demosaicing, a colour matrix, a tone curve, and the camera's own smoothing and
 * sharpening. */
void mrf_sensor_camera(const mrf_canvas *canvas, float level);

/* Film grain, and blotches of colour. */
void mrf_sensor_grain(const mrf_canvas *canvas);

/* The error of dithering to a few levels. */
void mrf_sensor_dither(const mrf_canvas *canvas, int levels);

typedef struct {
    float gain;   /* grey levels for each photon */
    float offset; /* that it added to the scene */
    float read;   /* the deviation of its read noise, which may be 0 */
} mrf_detector;

/* Counts photons, with pulses of uneven height, smear along the scan, an offset and read noise. The scene
 * becomes the detector's mean signal. */
mrf_detector mrf_sensor_photons(const mrf_canvas *canvas, float gain);

/* The same for a raw file in colour: linear light, demosaiced and white-balanced. */
mrf_detector mrf_sensor_raw(const mrf_canvas *canvas, float gain);

#endif
