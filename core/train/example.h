/* Draws training examples: a patch of a picture, with noise that came with it or is added here. */
#ifndef MRF_TRAIN_EXAMPLE_H
#define MRF_TRAIN_EXAMPLE_H

#include "core/base/raster.h"
#include "core/train/learner.h"

typedef struct {
    mrf_source clean;
    mrf_source noisy;   /* its `read` is NULL unless the picture is a pair */
    mrf_source weights; /* likewise, unless some pixels of a pair count less than others */
    mrf_tones tones;    /* of a pair's noisy half, as a survey finds them */
    float sigma;
    bool is_clipped_low;
} mrf_training_picture;

typedef struct {
    int side;
    float sigma_low, sigma_high; /* of white noise */
    float clipped_share;         /* of the examples: white noise, rounded and clipped */
    float camera_share;          /* of the examples: synthetic sensor noise */
    float drawn_share;           /* of the examples, with any noise: drawn over with text and lines */
    float upload_share;          /* of the examples, before all other shares: any simulated upload */
    bool finds_noise;            /* the learner is given uploads, and not always told the noise */
    mrf_isa isa;
} mrf_example_recipe;

size_t mrf_example_bytes(const mrf_example_recipe *recipe, int channels);

/* The example points into `memory`, which holds mrf_example_bytes. */
mrf_example mrf_example_draw(const mrf_example_recipe *recipe, const mrf_training_picture *picture,
                             mrf_random random, void *memory) __attribute__((nonnull));

/* The brightness (Rec. 601) of a colour source, which the caller keeps. */
mrf_source mrf_brightness_source(const mrf_source *colour);

#endif
