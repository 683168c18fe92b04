/* Turns a dataset into the pictures that a learner trains and is validated on. */
#ifndef SERVER_TRAINING_PICTURES_H
#define SERVER_TRAINING_PICTURES_H

#include "core/restore/planes.h"
#include "core/train/example.h"
#include "server/training/training.h"

typedef struct {
    mrf_planes planes;
    mrf_source source;
} training_view;

typedef struct {
    mrf_training_picture *pictures; /* those for training, then those held out */
    size_t training_count, held_out_count;
    training_view *views;
} training_pictures;

bool dataset_is_mostly_colour(const training_image *images, size_t count);

/* A colour learner gets the colour images, and a grey one gets all. Every 25th is held out, up to 16 of
 * them, unless there is only one. With a `survey`, each pair gets the noise that it finds. Call
 * training_pictures_free afterwards, also on failure. */
bool training_pictures_open(const training_image *images, size_t count, int channels, const float *survey,
                            const mrf_context *context, training_pictures *set, mrf_error *error);
void training_pictures_free(training_pictures *set);

#endif
