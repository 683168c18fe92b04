/* A picture of what a model has learned. */
#ifndef SERVER_MODELS_PICTURE_H
#define SERVER_MODELS_PICTURE_H

#include "core/base/image.h"
#include "core/base/model.h"

/* Draws each filter beside its potential or, for a cascade, the first stage's filters, as 8-bit RGB. */
bool model_picture(const mrf_model *model, mrf_image *picture, mrf_error *error);

#endif
