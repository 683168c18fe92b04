/* What the training of each kind of model adds to the common recipe. */
#ifndef SERVER_TRAINING_KIND_H
#define SERVER_TRAINING_KIND_H

#include "core/train/example.h"
#include "server/support/fields.h"

typedef struct {
    const mrf_model *from; /* of the same kind, or NULL to start from scratch */
    int patch;             /* the side of the examples */
    float sigma_low, sigma_high;
    bool is_mostly_colour; /* the dataset; a learner of one channel gets the brightness of colour pictures */
    uint64_t seed;
    mrf_isa isa;
    const mrf_model
        *surveyor; /* NULL, or the model whose survey a cascade takes in place of that of `from` */
} learner_setup;

typedef struct {
    const char *name;
    mrf_kind kind;
    /* JSON objects with the defaults of the common fields, and what differs when there is a "from". */
    const char *defaults, *defaults_with_from;
    /* The kind's own fields, which stand beside the common ones, and the size of their struct. */
    const field_table *options;
    size_t options_bytes;
    /* It should be quick: checking a recipe creates a learner too. */
    mrf_learner *(*create_learner)(const void *options, const learner_setup *setup, mrf_error *error);
    /* NULL, or a last touch to the trained model, given the training pictures. */
    bool (*finish)(mrf_model *model, const mrf_training_picture *pictures, size_t count,
                   const mrf_context *context, mrf_error *error);
} training_kind;

/* NULL-terminated. */
extern const training_kind *const training_kinds[];

#endif
