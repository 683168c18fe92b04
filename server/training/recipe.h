/* A recipe, read and checked. docs/training.md describes its fields. */
#ifndef SERVER_TRAINING_RECIPE_H
#define SERVER_TRAINING_RECIPE_H

#include "core/train/example.h"
#include "server/training/kind.h"

typedef struct {
    int version;
    char *name, *kind_name, *dataset, *from, *description, *data;
    bool replace;
    json_t *sigma;
    int steps, warmup_steps, decay_steps, batch, patch;
    double max_seconds, rate, gradient_limit, clipped_share, camera_share, drawn_share, upload_share;
    int64_t seed;

    const training_kind *kind;
    void *options; /* the kind's own struct */
    mrf_example_recipe examples;
} recipe;

/* Call recipe_free afterwards, also on failure. */
bool recipe_read(const json_t *document, recipe *plan, mrf_error *error);
void recipe_free(recipe *plan);

/* The recipe with its defaults filled in. NULL without memory. */
json_t *recipe_to_json(const recipe *plan);

/* The learner that the recipe starts with. `surveyor` is NULL, or the model whose survey it is to take. */
mrf_learner *recipe_create_learner(const recipe *plan, const mrf_model *from, const mrf_model *surveyor,
                                   bool is_mostly_colour, mrf_isa isa, mrf_error *error);

/* The learning rate once `step` steps and `seconds` have passed. */
float recipe_rate(const recipe *plan, int step, double seconds);

#endif
