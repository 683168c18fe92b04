/* Learns large filters without sampling, by Weiss and Freeman's basis rotation.
 *
 * The basis is one whitening filter, shifted to each place of a small square. Rotating it keeps the sum of
 * the filters' power spectra, on which their bounds for the partition function depend. So the likelihood is
 * raised by the rotation that makes the responses most probable under the one mixture that all share. */
#ifndef MRF_CD_ROTATION_LEARNER_H
#define MRF_CD_ROTATION_LEARNER_H

#include "core/cd/gsm_learner.h"

/* The recipe's `from` and `sweeps` are not used. The experts must be a square number. */
mrf_learner *mrf_rotation_learner_new(const mrf_gsm_recipe *recipe, mrf_error *error);

#endif
