/* From a sensor's numbers to a page of PICTURE_CAMERA samples. */
#ifndef SERVER_IMAGE_RAW_SENSOR_H
#define SERVER_IMAGE_RAW_SENSOR_H

#include "server/image/codec.h"

#include <libraw/libraw.h>

/* What sensor_read needs beside the page, for a file that is open. */
size_t sensor_working_bytes(const libraw_data_t *raw);

/* Fills the picture's page and its metadata's camera, from a file that is unpacked. */
bool sensor_read(decoding *job, libraw_data_t *raw);

/* Whether LibRaw's code stands for success. Otherwise it sets the error. */
bool raw_succeeded(const decoding *job, int code);

#endif
