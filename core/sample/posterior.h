/* Runs chains on one plane until they agree. */
#ifndef MRF_SAMPLE_POSTERIOR_H
#define MRF_SAMPLE_POSTERIOR_H

#include "core/sample/chain.h"
#include "core/sample/mmse.h"

/* Planes of the field's size. */
typedef struct {
    float *mean, *variance, *draw;
} mrf_posterior;

/* Fills the posterior's planes. `gain` multiplies every response. */
bool mrf_posterior_estimate(const mrf_prior *prior, float gain, const mrf_field *field,
                            const mrf_mmse_options *options, const mrf_context *context,
                            const mrf_posterior *posterior, mrf_mmse_report *report, mrf_error *error);

size_t mrf_posterior_bytes(const mrf_prior *prior, const mrf_mmse_options *options, int width, int height,
                           int threads);

#endif
