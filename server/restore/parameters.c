#include "server/restore/parameters.h"

#include "core/base/numbers.h"
#include "core/frames/merge.h"
#include "core/kinds/kind.h"
#include "server/image/format.h"

#include <limits.h>

const char *const restore_kind_names[] = {"denoise", "inpaint", "merge", "noise"};

const char *const restore_output_names[] = {"image",  "residual", "weights", "uncertainty",
                                            "sample", "noise",    NULL};

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define PARAMETER(member, kind)                                                                              \
    .name = #member, .type = (kind), .offset = offsetof(restore_parameters, member)

/* A new parameter has no initial value. That would enter every job's fingerprint, and a request that is sent
 * again after an upgrade would no longer match its idempotency key. */
static const field parameters[] = {
    {PARAMETER(model, FIELD_TEXT),
     .help = "the model; by default quality, or gsm-3x3 for mmse and inpainting"},
    {PARAMETER(method, FIELD_CHOICE), CHOICES("map", "mmse"),
     .help = "the posterior's mode or its mean; by default mmse for the gsm- models, else map"},
    {PARAMETER(sigma, FIELD_NUMBER), .high = 1e300, .unset_word = "auto",
     .help = "the standard deviation of white noise, in the file's own sample values; by default it is "
             "measured, or 0 for inpainting"},
    {PARAMETER(strength, FIELD_NUMBER), .initial = "1", .high = 10,
     .help = "scales the noise level that is removed"},
    {PARAMETER(chroma_strength, FIELD_NUMBER), .initial = "1", .high = 10,
     .help = "scales the colour part of the noise level that is removed"},
    {PARAMETER(channels, FIELD_CHOICE), CHOICES("joint", "independent"), .initial = "joint",
     .help = "whether red, green and blue are denoised together or apart"},
    {PARAMETER(outliers, FIELD_CHOICE), CHOICES("auto", "keep"),
     .help = "auto, the default, mends hot pixels and salt and pepper; keep takes no lone pixel for a fault"},
    {PARAMETER(frames, FIELD_INT), .low = 1, .high = MRF_MOST_FRAMES, .unset_word = "auto",
     .help = "how many pages of a stack serve each page, itself included; by default 9, and all in a merge"},
    {PARAMETER(reference, FIELD_INT), .high = INT_MAX,
     .help = "in a merge, the frame that the result shows, counted from 0; by default the middle one"},
    {PARAMETER(lambda, FIELD_NUMBER), .low = 0.001, .high = MRF_MAX_LAMBDA,
     .help = "the prior's weight in MAP; by default the model's own"},
    {PARAMETER(steps, FIELD_INT), .low = 1, .high = MRF_MAX_STEPS,
     .help = "the number of reweighting steps in MAP; by default the model's own"},
    {PARAMETER(solver, FIELD_CHOICE), CHOICES("auto", "cholesky"), .initial = "auto",
     .help = "cholesky solves the whole image exactly, and slowly"},
    {PARAMETER(seed, FIELD_INT), .high = INT_MAX, .help = "the seed of the sampler in mmse"},
    {PARAMETER(chains, FIELD_INT), .low = 1, .high = MRF_MAX_CHAINS,
     .help = "the number of chains in mmse; by default 4"},
    {PARAMETER(max_samples, FIELD_INT), .low = 1, .high = MRF_MAX_SAMPLES,
     .help = "the most samples that mmse averages; by default it runs until the chains agree"},
    {PARAMETER(output, FIELD_CHOICE), .choices = restore_output_names, .initial = "image",
     .help = "the result, what was removed, the edge map, the expected error, one posterior draw, or the "
             "level of the noise at each place"},
    {PARAMETER(format, FIELD_CHOICE), .choices = picture_format_names,
     .help = "the result's format; by default the input's, but JPEG or PNG for HEIC and DNG for camera raw"},
    {PARAMETER(depth, FIELD_CHOICE), CHOICES("8", "16", "float"),
     .help = "the result's samples; by default as the input's"},
    {PARAMETER(levels, FIELD_CHOICE), CHOICES("keep", "screen"),
     .help = "screen stretches integer samples as a preview does, so that a dim picture is not black"},
    {PARAMETER(jpeg_quality, FIELD_INT), .low = 1, .high = 100,
     .help = "the quality of JPEG, and of lossy WebP and AVIF results; by default 95"},
    {PARAMETER(metadata, FIELD_CHOICE), CHOICES("keep", "strip"), .initial = "keep",
     .help = "strip keeps only orientation, colour, resolution and a stack's axes"},
    {PARAMETER(region, FIELD_TEXT),
     .help = "X,Y,WIDTH,HEIGHT: only this part of the result, in displayed pixels"},
    {PARAMETER(page, FIELD_INT), .high = INT_MAX, .help = "only this page, counted from 0"},
    {PARAMETER(preview, FIELD_BOOL),
     .help = "gives one page as an upright 8-bit PNG on the models' scale, for a screen"},
    {PARAMETER(channel, FIELD_INT), .high = INT_MAX,
     .help = "the channel that a preview shows, counted from 0"},
    {PARAMETER(max_side, FIELD_INT), .low = 1, .high = INT_MAX,
     .help = "shrinks a preview until no side has more pixels"},
};

const field_table restore_parameter_table = {"parameter", parameters, MRF_COUNT(parameters)};

const char *restore_model_name(restore_kind kind, const restore_parameters *given) {
    if (kind == RESTORE_MEASURE)
        return NULL;
    if (given->model)
        return given->model;
    return kind == RESTORE_INPAINT || given->method == MRF_METHOD_MMSE ? "gsm-3x3" : "quality";
}
