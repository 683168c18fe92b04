#include "server/restore/plan.h"

#include "server/restore/burst.h"
#include "server/restore/mask.h"
#include "server/restore/selection.h"

#include <stdio.h>

static const char *name_of(const restore_request *request) {
    return restore_model_name(request->kind, request->parameters);
}

/* The first of the parameters that only MAP with a prior takes, if any was given. */
static const char *map_parameter(const restore_parameters *given) {
    return !isnan(given->lambda) ? "lambda" : given->steps != FIELD_UNSET ? "steps" : NULL;
}

/* The first of the parameters that only a sampler takes. */
static const char *sampler_parameter(const restore_parameters *given) {
    return given->output == RESTORE_SAMPLE     ? "output=sample"
           : given->chains != FIELD_UNSET      ? "chains"
           : given->max_samples != FIELD_UNSET ? "max_samples"
                                               : NULL;
}

static const char *mmse_parameter(const restore_parameters *given) {
    return given->output == RESTORE_UNCERTAINTY ? "output=uncertainty" : sampler_parameter(given);
}

static bool check_cascade(const restore_request *request, mrf_error *error) {
    const restore_parameters *given = request->parameters;
    const char *for_sampler = request->kind == RESTORE_INPAINT   ? "inpainting"
                              : given->method == MRF_METHOD_MMSE ? "method=mmse"
                                                                 : sampler_parameter(given);
    const char *for_map = given->solver == RESTORE_SOLVER_CHOLESKY ? "solver=cholesky" : map_parameter(given);
    if (!for_sampler && !for_map)
        return true;
    return mrf_fail(
        error, MRF_INVALID,
        "the model '%.100s' is a cascade of learned steps, which has no %s; use a model that has, "
        "such as %s",
        name_of(request), for_sampler ? for_sampler : for_map, for_sampler ? "gsm-3x3" : "foe-5x5");
}

static bool check_method(const restore_parameters *given, mrf_method method, mrf_error *error) {
    if (method == MRF_METHOD_MAP && mmse_parameter(given))
        return mrf_fail(error, MRF_INVALID, "%s needs method=mmse, which works best with the model gsm-3x3",
                        mmse_parameter(given));
    const char *for_map = given->output == RESTORE_WEIGHTS ? "output=weights" : map_parameter(given);
    if (method == MRF_METHOD_MMSE && for_map)
        return mrf_fail(error, MRF_INVALID,
                        "%s needs method=map; ask for that, or for a model such as foe-5x5", for_map);
    return true;
}

static int or_zero(int value) {
    return value == FIELD_UNSET ? 0 : value;
}

bool plan_solving(const restore_request *request, mrf_restore_options *options, mrf_error *error) {
    const restore_parameters *given = request->parameters;
    options->solving = (mrf_solve_options){.model = request->model,
                                           .method = given->method != FIELD_UNSET ? (mrf_method)given->method
                                                                                  : request->model->method,
                                           .use_cholesky = given->solver == RESTORE_SOLVER_CHOLESKY,
                                           .structures = request->structures,
                                           .lambda = isnan(given->lambda) ? 0 : (float)given->lambda,
                                           .steps = or_zero(given->steps),
                                           .seed = (uint64_t)or_zero(given->seed),
                                           .chains = or_zero(given->chains),
                                           .max_samples = or_zero(given->max_samples)};
    options->strength = (float)given->strength;
    options->chroma_strength = (float)given->chroma_strength;
    options->wants[given->output] = true;
    if (request->keeps_other_views && given->output != RESTORE_NOISE &&
        options->solving.method == MRF_METHOD_MMSE)
        options->wants[MRF_VIEW_IMAGE] = options->wants[MRF_VIEW_UNCERTAINTY] =
            options->wants[MRF_VIEW_SAMPLE] = true;
    return !mrf_table_of(request->model)->is_generative ? check_cascade(request, error)
                                                        : check_method(given, options->solving.method, error);
}

bool restore_check_model(const restore_request *request, mrf_error *error) {
    return request->kind == RESTORE_MEASURE ||
           (selection_check(request->parameters, error) && burst_check(request, error) &&
            plan_solving(request, &(mrf_restore_options){0}, error));
}

static bool plan_format(const restore_parameters *given, request_plan *plan, mrf_error *error) {
    static const mrf_sample_type depths[] = {
        [RESTORE_DEPTH_8] = MRF_U8, [RESTORE_DEPTH_16] = MRF_U16, [RESTORE_DEPTH_FLOAT] = MRF_F32};
    const picture_format format = plan->reading.destination;
    plan->writing = (picture_writing){format, or_zero(given->jpeg_quality), plan->header.is_lossless,
                                      given->metadata == RESTORE_STRIP_METADATA || given->preview};
    /* A raw file's picture is developed, to the view's type, as it is encoded. */
    mrf_view_format *samples = &plan->options.format;
    *samples = (mrf_view_format){.changes_type = given->preview,
                                 .type = MRF_U8,
                                 .is_for_screen = given->preview || given->levels == RESTORE_SCREEN_LEVELS,
                                 .is_preview = given->preview,
                                 .channel = or_zero(given->channel),
                                 .spares_pictures = plan->header.colour == PICTURE_CAMERA};
    if (given->preview)
        return true;
    mrf_image page = selection_first_page(plan);
    const bool is_asked = given->depth != FIELD_UNSET;
    const bool keeps_doubles = given->depth == RESTORE_DEPTH_FLOAT && page.type == MRF_F64;
    if (!keeps_doubles)
        page.type = is_asked ? depths[given->depth] : picture_format_nearest_type(format, page.type);
    samples->changes_type =
        is_asked || page.type != plan->header.chosen_page.type || page.type != plan->header.first_page.type;
    samples->type = page.type;
    if (given->output == RESTORE_WEIGHTS && page.has_alpha) {
        page.channels--;
        page.has_alpha = false;
    }
    return picture_format_check(format, &page, plan->excerpt.is_one_page ? 1 : plan->header.page_count,
                                error);
}

static bool check_mask(const restore_request *request, request_plan *plan, mrf_error *error) {
    if (request->kind != RESTORE_INPAINT)
        return !request->mask ||
               mrf_fail(error, MRF_INVALID, "a mask is for inpainting; send it to /v1/inpaint");
    if (!request->mask)
        return mrf_fail(error, MRF_INVALID,
                        "inpainting needs a mask; send a multipart form with the files 'image' and 'mask'");
    return mask_probe(request, &plan->header, &plan->mask_header, error);
}

static bool check_channels(const restore_request *request, const mrf_image *page, mrf_error *error) {
    const bool is_joint_colour =
        page->is_rgb && mrf_colours(page) == 3 && request->parameters->channels == RESTORE_JOINT;
    return mrf_table_of(request->model)->takes(request->model, 1) || is_joint_colour ||
           mrf_fail(error, MRF_INVALID,
                    "the model '%.100s' was trained on colour alone, and cannot take grey or independent "
                    "channels; use a model that can, such as quality",
                    name_of(request));
}

static bool probe(const restore_request *request, request_plan *plan, mrf_error *error) {
    const restore_parameters *given = request->parameters;
    plan->reading.limits = request->limits;
    plan->reading.drops_previews = request->kind != RESTORE_DENOISE || selection_is_partial(given);
    plan->reading.keeps_linear = true;
    plan->reading.page = or_zero(given->page);
    if (!picture_recognise(request->file, request->file_size, &plan->reading.destination, error))
        return false;
    if (given->preview || given->format != FIELD_UNSET)
        plan->reading.destination = given->preview ? PICTURE_PNG : (picture_format)given->format;
    if (plan->reading.destination == PICTURE_DNG && !mrf_view_is_picture((mrf_view_kind)given->output)) {
        if (given->format != FIELD_UNSET)
            return mrf_fail(error, MRF_INVALID, "format dng holds only the picture itself; use tiff");
        plan->reading.destination = PICTURE_TIFF;
    }
    return picture_probe(request->file, request->file_size, &plan->reading, &plan->header, error) &&
           check_mask(request, plan, error);
}

bool plan_request(const restore_request *request, request_plan *plan, mrf_error *error) {
    const restore_parameters *given = request->parameters;
    const bool is_left_out = isnan(given->sigma) && !field_is_unset_by_word(given->sigma);
    *plan =
        (request_plan){request, .sigma = request->kind == RESTORE_INPAINT && is_left_out ? 0 : given->sigma};
    if (request->kind == RESTORE_MEASURE) {
        plan->sigma = NAN;
        return probe(request, plan, error);
    }
    return selection_check(given, error) && burst_check(request, error) &&
           plan_solving(request, &plan->options, error) && probe(request, plan, error) &&
           burst_choose_page(plan, error) && selection_plan(plan, error) &&
           check_channels(request, &plan->header.chosen_page, error) && plan_format(given, plan, error) &&
           burst_plan(plan, error);
}
