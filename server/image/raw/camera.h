/* What the samples of a PICTURE_CAMERA mean. They are the sensor's light, with nothing clipped and no tone
 * curve, in coordinates that suit the models and can be undone exactly: white-balanced sRGB primaries, under
 * a square root that evens out photon noise. */
#ifndef SERVER_IMAGE_RAW_CAMERA_H
#define SERVER_IMAGE_RAW_CAMERA_H

#include "server/image/light.h"

#include <stdbool.h>

typedef struct {
    char make[64], model[64];
    int width, height;     /* of the whole picture */
    float gains[3];        /* the white balance as shot; the least is 1 */
    double daylight[3];    /* the same for D65, at any scale */
    colour_matrix to_srgb; /* from balanced light */
    float exposure;        /* the factor that a DNG asks of every development */
    bool is_bayer;
    uint8_t pattern[4]; /* the colours of a Bayer sensor's first 2×2 pixels */

    colour_matrix to_page, from_page; /* between the sensor's light and what the root is taken of */
    float lowest, step;               /* root = lowest + step · sample */
} raw_camera;

/* Sets the last four members from the others. */
void camera_choose_coding(raw_camera *camera);

/* Light is 0 at a colour's black level and 1 where it is full, and noise reaches below 0. A grey pixel has
 * one sample, and three equal amounts of light. */
void camera_store(const raw_camera *camera, const float light[3], int channels, uint16_t *pixel);
void camera_load(const raw_camera *camera, const uint16_t *pixel, int channels, float light[3]);

#endif
