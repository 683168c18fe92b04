/* What the samples of a PICTURE_CAMERA mean: sample = black + (65535 − black) · balance · light, where light
 * is 1 when that colour of the sensor is full. Noise reaches below black. */
#ifndef SERVER_IMAGE_RAW_CAMERA_H
#define SERVER_IMAGE_RAW_CAMERA_H

#include "server/image/light.h"

#include <stdbool.h>

typedef struct {
    char make[64], model[64];
    int width, height; /* of the whole picture */
    int black;
    double balance[3];     /* the white balance as shot; the largest is 1 */
    double daylight[3];    /* the same for D65 */
    colour_matrix to_srgb; /* from balanced light */
    double exposure;       /* the factor that a DNG asks of every development */
    bool is_bayer;
    uint8_t pattern[4]; /* the colours of a Bayer sensor's first 2×2 pixels */
} raw_camera;

/* Denoising leaves a full sensor a little short of full, where a highlight would take on a colour. */
static inline float camera_light(const raw_camera *camera, uint16_t sample, float inverse_span) {
    const float light = (float)(sample - camera->black) * inverse_span;
    return light > 0.985F ? 1 : light;
}

static inline float camera_inverse_span(const raw_camera *camera, int colour) {
    return (float)(1 / ((UINT16_MAX - camera->black) * camera->balance[colour]));
}

#endif
