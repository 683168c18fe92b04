/* The "experts" and "tuning" of a model's document. */
#ifndef SERVER_MODELS_PRIOR_JSON_H
#define SERVER_MODELS_PRIOR_JSON_H

#include "core/prior/prior.h"

#include <jansson.h>

/* These limits keep every product in the solvers within a float's range. */
#define PRIOR_LARGEST_TAP 100
#define PRIOR_SMALLEST_ALPHA 1e-9
#define PRIOR_LARGEST_ALPHA 1e4

/* `tuning` may be NULL. */
mrf_prior *prior_from_json(const json_t *experts, const json_t *tuning, mrf_error *error);

/* Sets both members of the document. */
bool prior_to_json(const mrf_prior *prior, json_t *document, mrf_error *error);

#endif
