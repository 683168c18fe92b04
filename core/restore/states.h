/* Finds the pixels whose values cannot be used. */
#ifndef MRF_RESTORE_STATES_H
#define MRF_RESTORE_STATES_H

#include "core/restore/analysis.h"

/* Sets the part's `states` and `has_known_pixels`. */
bool mrf_find_states(mrf_part *part, const mrf_input *input, const mrf_context *context, mrf_error *error);

#endif
