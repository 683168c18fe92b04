/* What the samples of a PICTURE_CAMERA mean. */
#ifndef SERVER_IMAGE_RAW_CAMERA_H
#define SERVER_IMAGE_RAW_CAMERA_H

typedef struct {
    double black; /* the sample for no light */
} raw_camera;

#endif
