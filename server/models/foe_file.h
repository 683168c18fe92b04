/* The `.foe` format of Ceres Solver's Field of Experts example: numbers parted by white space. They are the
 * filters' side s and count K, s² x offsets, s² y offsets, K weights α, and K filters of s² taps. The
 * potential is α log(1 + r²/2). */
#ifndef SERVER_MODELS_FOE_FILE_H
#define SERVER_MODELS_FOE_FILE_H

#include "core/prior/prior.h"

#include <stddef.h>

/* Whether the bytes begin with a digit, as no JSON object does. */
bool is_foe_file(const void *bytes, size_t size);

/* The prior has no tunings yet. */
mrf_prior *foe_file_parse(const void *bytes, size_t size, mrf_error *error);

#endif
