#include "server/evaluation/evaluation.h"

#include "core/base/memory.h"
#include "core/cd/patches.h"
#include "core/sample/prior_sample.h"
#include "server/evaluation/parameters.h"
#include "server/evaluation/scoring.h"
#include "server/restore/plan.h"
#include "server/training/pictures.h"

#include <limits.h>
#include <stdlib.h>

/* Of the progress, if prior samples are drawn. */
#define SAMPLING_SHARE 0.1

typedef struct {
    const evaluation_request *request;
    evaluation_parameters given;
    mrf_restore_options options;
    scoring how;
    size_t count; /* of the images that are taken */
    int patch_count, patch_side;

    float *patches;
    mrf_marginal_pair differences;
    picture_scores means;
    json_t *images;
} evaluation;

/* Call finish afterwards, also on failure. */
static bool start(const evaluation_request *request, evaluation *work, mrf_error *error) {
    *work = (evaluation){.request = request};
    evaluation_parameters *given = &work->given;
    if (!fields_initialise(&restore_parameter_table, &given->solving, error) ||
        !fields_initialise(&evaluation_parameter_table, given, error) ||
        !fields_set_object(&evaluation_parameter_table, given, request->parameters, error) ||
        !fields_set_text(&evaluation_parameter_table, given, "model", request->model_name, error))
        return false;
    const restore_request denoising = {.kind = RESTORE_DENOISE,
                                       .parameters = &given->solving,
                                       .model = request->model,
                                       .structures = request->structures};
    const mrf_prior *prior = request->model->prior;
    work->how = (scoring){&work->options.solving, (float)given->solving.sigma,
                          given->crop == FIELD_UNSET ? INT_MAX : given->crop};
    work->count = (request->image_count + (size_t)given->every - 1) / (size_t)given->every;
    work->patch_count = prior ? given->prior_patches : 0;
    work->patch_side = prior ? mrf_generative_patch_side(prior) : 0;
    return plan_solving(&denoising, &work->options, error);
}

static void finish(evaluation *work) {
    fields_free(&evaluation_parameter_table, &work->given);
    mrf_free(work->patches);
    json_decref(work->images);
}

bool evaluation_check(const evaluation_request *request, mrf_error *error) {
    evaluation work;
    const bool is_valid = start(request, &work, error);
    finish(&work);
    return is_valid;
}

static size_t patch_floats(const evaluation *work) {
    return (size_t)work->patch_side * (size_t)work->patch_side;
}

size_t evaluation_bytes(const evaluation_request *request, int threads) {
    evaluation work;
    size_t largest = 0;
    const bool is_valid = start(request, &work, &(mrf_error){0});
    for (size_t i = 0; is_valid && i < work.count; i++) {
        const mrf_image *image = &request->images[i * (size_t)work.given.every].clean;
        const size_t bytes =
            score_picture_bytes(&work.how, image->width, image->height, image->is_rgb ? 3 : 1, threads);
        largest = bytes > largest ? bytes : largest;
    }
    if (work.patch_count > 0)
        largest += mrf_sample_prior_within_bytes(request->model->prior,
                                                 patch_floats(&work) * (size_t)work.patch_count, threads) +
                   (sizeof(float) + 1) * patch_floats(&work) * (size_t)work.patch_count;
    finish(&work);
    return largest;
}

static bool is_mmse(const evaluation *work) {
    return work->options.solving.method == MRF_METHOD_MMSE;
}

static json_t *scores_to_json(const evaluation *work, const picture_scores *scores) {
    json_t *object =
        json_pack("{sf sf sf}", "psnr", scores->psnr, "ssim", scores->ssim, "noisy_psnr", scores->noisy_psnr);
    const mrf_convergence *run = &scores->convergence;
    if (is_mmse(work) &&
        json_object_update_new(object, json_pack("{sf si sf sb}", "coverage", scores->coverage, "samples",
                                                 run->samples, "r_hat", run->r_hat, "converged",
                                                 run->has_converged))) {
        json_decref(object);
        return NULL;
    }
    return object;
}

static bool record(evaluation *work, const picture_scores *scores, mrf_error *error) {
    const double share = 1 / (double)work->count;
    work->means.psnr += share * scores->psnr;
    work->means.ssim += share * scores->ssim;
    work->means.noisy_psnr += share * scores->noisy_psnr;
    work->means.coverage += share * scores->coverage;
    mrf_mmse_report_merge(&work->means.convergence, &scores->convergence);
    return json_array_append_new(work->images, scores_to_json(work, scores)) == 0 || mrf_out_of_memory(error);
}

/* An image's noise depends on its place in the whole dataset, so a subset meets the same noise. */
static bool take_image(evaluation *work, size_t taken, const mrf_context *context, mrf_error *error) {
    const size_t index = taken * (size_t)work->given.every;
    const training_image *image = &work->request->images[index];
    mrf_random random = mrf_random_stream((uint64_t)work->given.solving.seed, index);
    training_pictures set;
    picture_scores scores;
    const bool is_done =
        training_pictures_open(image, 1, (training_needs){.channels = image->clean.is_rgb ? 3 : 1}, context,
                               &set, error) &&
        score_picture(&work->how, set.pictures, random, context, &scores, &work->differences, error) &&
        record(work, &scores, error);
    const size_t patches = (size_t)work->patch_count, end = (taken + 1) * patches / work->count;
    for (size_t patch = taken * patches / work->count; is_done && patch < end; patch++)
        mrf_cut_grey_patch(&set.pictures->clean, work->patch_side, &random,
                           work->patches + patch * patch_floats(work));
    training_pictures_free(&set);
    return is_done;
}

static json_t *histogram_to_json(const mrf_marginal *marginal) {
    json_t *counts = json_array();
    for (int bin = 0; bin < MRF_MARGINAL_BINS; bin++) {
        if (json_array_append_new(counts, json_integer((json_int_t)marginal->counts[bin]))) {
            json_decref(counts);
            return NULL;
        }
    }
    return counts;
}

static json_t *pair_to_json(const evaluation *work, const mrf_marginal_pair *pair, const char *other) {
    const double divergence = mrf_marginal_divergence(&pair->real, &pair->other);
    if (!work->given.histograms)
        return json_pack("{sf}", "kl", divergence);
    return json_pack("{sf so so}", "kl", divergence, "clean", histogram_to_json(&pair->real), other,
                     histogram_to_json(&pair->other));
}

static json_t *samples_to_json(const evaluation *work, const mrf_marginal_pair *marginals) {
    const int experts = work->request->model->prior->expert_count;
    json_t *filters = json_array();
    double mean = 0;
    for (int k = 0; k < experts; k++) {
        mean += mrf_marginal_divergence(&marginals[k].real, &marginals[k].other) / experts;
        if (json_array_append_new(filters, pair_to_json(work, &marginals[k], "samples"))) {
            json_decref(filters);
            return NULL;
        }
    }
    return json_pack("{sf so so}", "kl", mean, "filters", filters, "derivatives",
                     pair_to_json(work, &marginals[experts], "samples"));
}

static bool add_prior_statistics(const evaluation *work, const mrf_context *context, json_t *metrics,
                                 mrf_error *error) {
    const mrf_prior *prior = work->request->model->prior;
    mrf_marginal_pair *marginals = calloc((size_t)prior->expert_count + 1, sizeof *marginals);
    if (!marginals)
        return mrf_out_of_memory(error);
    const bool is_done = mrf_compare_samples(prior, work->patches, work->patch_count,
                                             (uint64_t)work->given.solving.seed, context, marginals, error) &&
                         (json_object_set_new(metrics, "prior", samples_to_json(work, marginals)) == 0 ||
                          mrf_out_of_memory(error));
    free(marginals);
    return is_done;
}

static json_t *measure(evaluation *work, const mrf_context *context, mrf_error *error) {
    work->images = json_array();
    work->patches = mrf_allocate(patch_floats(work) * (size_t)work->patch_count, sizeof(float));
    bool is_done = (work->images && work->patches) || mrf_out_of_memory(error);
    const double denoising = work->patch_count > 0 ? 1 - SAMPLING_SHARE : 1,
                 each = denoising / (double)work->count;
    for (size_t i = 0; is_done && i < work->count; i++) {
        const mrf_context part = mrf_context_part(context, each * (double)i, each * (double)(i + 1));
        is_done = take_image(work, i, &part, error);
    }
    if (!is_done)
        return NULL;
    json_t *metrics = scores_to_json(work, &work->means);
    const mrf_context rest = mrf_context_part(context, denoising, 1);
    if (json_object_update_new(
            metrics, json_pack("{ss so sO}", "method", is_mmse(work) ? "mmse" : "map", "derivatives",
                               pair_to_json(work, &work->differences, "result"), "images", work->images)))
        is_done = mrf_out_of_memory(error);
    if (is_done && (work->patch_count == 0 || add_prior_statistics(work, &rest, metrics, error)))
        return metrics;
    json_decref(metrics);
    return NULL;
}

json_t *evaluation_run(const evaluation_request *request, const mrf_context *context, mrf_error *error) {
    evaluation work;
    const bool is_ready =
        start(request, &work, error) &&
        (work.count > 0 || mrf_fail(error, MRF_UNPROCESSABLE, "there are no images to evaluate on"));
    json_t *metrics = is_ready ? measure(&work, context, error) : NULL;
    finish(&work);
    return metrics;
}
