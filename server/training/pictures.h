/* Turns a dataset into the pictures that a learner trains and is validated on. */
#ifndef SERVER_TRAINING_PICTURES_H
#define SERVER_TRAINING_PICTURES_H

#include "core/frames/target.h"
#include "core/restore/planes.h"
#include "core/train/example.h"
#include "server/training/training.h"

typedef struct {
    mrf_planes planes;
    mrf_source source;
} training_view;

/* A picture, and all that its sources refer to. */
typedef struct {
    mrf_training_picture picture;
    training_view views[2];
    mrf_frame_target target;
    bool is_noisy_page;
} training_member;

typedef struct {
    mrf_training_picture *pictures; /* those for training, then those held out */
    size_t training_count, held_out_count;
    size_t stack_page_count; /* of both: noisy pages that learn from their neighbours */
    float sigma_in_clean; /* 0, unless most of the pictures that are taken for clean have this much noise */
    training_member *members;
    size_t member_count;
} training_pictures;

typedef struct {
    int channels;
    const float *survey;    /* NULL leaves all noise unmeasured */
    bool pairs_stack_pages; /* noisy ones, with their neighbours; this needs a survey */
} training_needs;

bool dataset_is_mostly_colour(const training_image *images, size_t count);

/* A colour learner gets the colour images, and a grey one gets all. Every 25th is held out, up to 16 of
 * them, unless there is only one. Call
 * training_pictures_free afterwards, also on failure. */
bool training_pictures_open(const training_image *images, size_t count, training_needs needs,
                            const mrf_context *context, training_pictures *set, mrf_error *error);
void training_pictures_free(training_pictures *set);

#endif
