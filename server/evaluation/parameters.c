#include "server/evaluation/parameters.h"

#include "core/base/numbers.h"
#include "core/sample/mmse.h"

#include <limits.h>

#define OWN(member, kind) .name = #member, .type = (kind), .offset = offsetof(evaluation_parameters, member)
#define SOLVING(member, kind)                                                                                \
    .name = #member, .type = (kind), .offset = offsetof(evaluation_parameters, solving.member)

static const field parameters[] = {
    {SOLVING(model, FIELD_TEXT), .help = "The model."},
    {OWN(dataset, FIELD_TEXT), .help = "The dataset of an evaluation job."},
    {SOLVING(sigma, FIELD_NUMBER), .initial = "25", .low = 0.1, .high = 255,
     .help = "The white noise that is added to clean images, on the scale of 0 to 255."},
    {SOLVING(method, FIELD_CHOICE), .choices = (const char *const[]){"map", "mmse", NULL},
     .help = "As in denoising."},
    {SOLVING(solver, FIELD_CHOICE), .choices = (const char *const[]){"auto", "cholesky", NULL},
     .initial = "auto", .help = "As in denoising."},
    {SOLVING(lambda, FIELD_NUMBER), .low = 0.001, .high = MRF_MAX_LAMBDA, .help = "As in denoising."},
    {SOLVING(steps, FIELD_INT), .low = 1, .high = MRF_MAX_STEPS, .help = "As in denoising."},
    {SOLVING(chains, FIELD_INT), .low = 1, .high = MRF_MAX_CHAINS, .help = "As in denoising."},
    {SOLVING(max_samples, FIELD_INT), .low = 1, .high = MRF_MAX_SAMPLES, .help = "As in denoising."},
    {SOLVING(seed, FIELD_INT), .initial = "0", .high = INT_MAX, .help = "Fixes the noise and the samplers."},
    {OWN(every, FIELD_INT), .initial = "1", .low = 1, .high = INT_MAX,
     .help = "Takes the first image, and then only one in so many."},
    {OWN(crop, FIELD_INT), .low = 1, .high = INT_MAX,
     .help = "Takes only a square of this side from the middle of each image."},
    {OWN(prior_patches, FIELD_INT), .initial = "64", .high = 2000,
     .help = "The number of prior samples whose marginals are compared with the images'."},
    {OWN(histograms, FIELD_BOOL), .help = "Gives the marginals themselves beside their divergences."},
};

const field_table evaluation_parameter_table = {"parameter", parameters, MRF_COUNT(parameters)};
