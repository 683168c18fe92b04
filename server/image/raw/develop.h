/* A plain development of a camera's linear samples: its white balance and colours, and sRGB's curve. */
#ifndef SERVER_IMAGE_RAW_DEVELOP_H
#define SERVER_IMAGE_RAW_DEVELOP_H

#include "core/base/context.h"
#include "core/base/image.h"
#include "server/image/raw/camera.h"

/* Fills the samples of `developed`, which has the shape of `linear` and any type. They may be one image. */
bool raw_develop(const raw_camera *camera, const mrf_image *linear, const mrf_image *developed,
                 const mrf_context *context, mrf_error *error);

#endif
