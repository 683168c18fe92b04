/* Variational Mode Learning for a cascade: the loss is that of whatever its stages return. */
#ifndef MRF_CASCADE_LEARNER_H
#define MRF_CASCADE_LEARNER_H

#include "core/cascade/cascade.h"
#include "core/train/learner.h"

typedef struct {
    mrf_cascade_shape shape; /* `from`'s own wins, if it has a part with these channels */
    const mrf_model *from;   /* may be NULL; its other part goes into the new model unchanged */
    int side;                /* of the examples: a multiple of 4 */
    uint64_t seed;
    mrf_isa isa;
    int added_stages;    /* to the part of `from`, or dropped from it if negative */
    const float *survey; /* to start from, or NULL for random weights */
    bool trains_survey;
    bool narrows; /* the part of `from`, to the stages of `shape` */
} mrf_cascade_training;

mrf_learner *mrf_cascade_learner_new(const mrf_cascade_training *training, mrf_error *error);

#endif
