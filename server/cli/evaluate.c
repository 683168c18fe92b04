#include "core/base/numbers.h"
#include "server/cli/command.h"
#include "server/cli/model_argument.h"
#include "server/datasets/reader.h"
#include "server/evaluation/evaluation.h"
#include "server/evaluation/parameters.h"

#include <stdio.h>

static bool print_metrics(const evaluation_request *request, const mrf_context *context, mrf_error *error) {
    json_t *metrics = evaluation_run(request, context, error);
    if (!metrics)
        return false;
    const bool is_written = json_dumpf(metrics, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(6)) == 0 &&
                            puts("") >= 0 && fflush(stdout) == 0;
    json_decref(metrics);
    return is_written ||
           mrf_fail(error, MRF_NO_SPACE, "the metrics could not be written to the standard output");
}

static bool evaluate_folder(invocation *call, evaluation_request *request, mrf_error *error) {
    dataset_images folder = {0};
    bool is_done = evaluation_check(request, error) &&
                   dataset_read_folder(call->operands[0], settings_picture_limits(&call->settings),
                                       &call->context, stderr, &folder, error);
    request->images = folder.images;
    request->image_count = folder.count;
    is_done = is_done && print_metrics(request, &call->context, error);
    dataset_images_free(&folder);
    return is_done;
}

static bool run_evaluate(invocation *call, mrf_error *error) {
    const evaluation_parameters *given = call->options[0];
    const named_model *model =
        model_argument_open(call, restore_model_name(RESTORE_DENOISE, &given->solving), error);
    if (!model)
        return false;
    json_t *parameters = fields_to_json(&evaluation_parameter_table, given);
    const size_t budget = settings_pool_options(&call->settings).memory_budget;
    evaluation_request request = {parameters, &model->model, model->name,
                                  .structures = mrf_structure_cache_new(budget / 4, budget, error)};
    const bool is_done =
        parameters ? request.structures && evaluate_folder(call, &request, error) : mrf_out_of_memory(error);
    mrf_structure_cache_free(request.structures);
    json_decref(parameters);
    named_model_release(model);
    return is_done;
}

const command evaluate_command = {
    .name = "evaluate",
    .usage = "DIR [--model M] [OPTION...]",
    .summary = "Measures a model on a folder of images, and prints the metrics as JSON.\nClean images get "
               "white noise. Pairs in noisy/ and clean/ bring their own.",
    .operand_count = 1,
    .options = {{&evaluation_parameter_table, sizeof(evaluation_parameters)}},
    .computes = true,
    .run = run_evaluate,
};
