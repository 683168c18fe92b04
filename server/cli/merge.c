#include "core/base/numbers.h"
#include "server/cli/destinations.h"
#include "server/cli/model_argument.h"
#include "server/restore/restore.h"

#include <string.h>

typedef struct {
    char *out;
    bool overwrite, quiet;
} merge_options;

static const field merge_fields[] = {
    {"out", FIELD_TEXT, offsetof(merge_options, out),
     .help = "Where the result goes; - is the standard output."},
    {"overwrite", FIELD_BOOL, offsetof(merge_options, overwrite),
     .help = "Lets the result replace an existing file, but none of the frames."},
    {"quiet", FIELD_BOOL, offsetof(merge_options, quiet), .help = "Prints errors alone."},
};

static const field_table merge_table = {"option", merge_fields, MRF_COUNT(merge_fields)};

typedef struct {
    invocation *call;
    const merge_options *options;
    restore_parameters *parameters;
    input_set inputs;
    destination *place;
    const named_model *model;
    byte_buffer contents[COMMAND_MAX_OPERANDS];
    restore_file files[COMMAND_MAX_OPERANDS];
    restore_request request;
    restore_result result;
} merge_run;

static bool plan_destination(merge_run *run, mrf_error *error) {
    const invocation *call = run->call;
    restore_parameters *given = run->parameters;
    const char *output = run->options->out, *others[COMMAND_MAX_OPERANDS + 1] = {given->model};
    if (!output || !*output || path_is_folder(output) || output[strlen(output) - 1] == '/')
        return mrf_fail(error, MRF_INVALID, "name the result's file, as in --out merged.jpg");
    for (int i = 0; i < call->operand_count; i++) {
        others[i + 1] = call->operands[i];
        if (path_is_folder(call->operands[i]))
            return mrf_fail(error, MRF_INVALID, "%s is a folder; name the frames in it", call->operands[i]);
    }
    if (!inputs_list(call->operands[0], output, others, (size_t)call->operand_count + 1, NULL, &run->inputs,
                     error) ||
        !(run->place = destinations_plan(&run->inputs, output, given, error)))
        return false;
    given->format = run->place->format;
    if (run->place->state == DESTINATION_OWN_INPUT || run->place->state == DESTINATION_OTHER_INPUT)
        return mrf_fail(error, MRF_CONFLICT, "the result would replace the input %s; write elsewhere",
                        output);
    if (run->place->state == DESTINATION_TAKEN && !run->options->overwrite)
        return mrf_fail(error, MRF_CONFLICT, "%s exists; write elsewhere, or add --overwrite", output);
    return destination_check(run->place, run->options->overwrite, error);
}

static bool prepare_request(merge_run *run, size_t *read_bytes, mrf_error *error) {
    const invocation *call = run->call;
    const pool_options pool = settings_pool_options(&call->settings);
    if (!(run->model = model_argument_open(call, restore_model_name(RESTORE_MERGE, run->parameters), error)))
        return false;
    run->request =
        (restore_request){RESTORE_MERGE, run->parameters, &run->model->model,
                          .limits = settings_picture_limits(&call->settings), .workers = pool.workers};
    for (int i = 0; i < call->operand_count; i++) {
        const char *path = strcmp(call->operands[i], "-") == 0 ? "/dev/stdin" : call->operands[i];
        if (!file_read(path, pool.memory_budget - *read_bytes, &run->contents[i], error))
            return false;
        run->files[i] = (restore_file){run->contents[i].bytes, run->contents[i].size};
        *read_bytes += run->contents[i].size;
    }
    return restore_take_files(&run->request, run->files, call->operand_count, error);
}

static bool run_merge(invocation *call, mrf_error *error) {
    merge_run run = {call, call->options[1], .parameters = call->options[0]};
    const restore_result *result = &run.result;
    size_t read_bytes = 0;
    restore_cost cost;
    const bool ok = plan_destination(&run, error) && prepare_request(&run, &read_bytes, error) &&
                    restore_plan(&run.request, &cost, error) &&
                    work_claim_memory(&call->work, cost.memory_bytes + read_bytes, error) &&
                    restore_run(&run.request, &call->context, &run.result, error) &&
                    destination_write(run.place, result->views->file.data, result->views->file.size, error);
    if (ok && !run.options->quiet)
        fprintf(stderr, "-> %s  Sigma: %.6g, %.2f s\n", run.place->to, result->sigma,
                result->decode_seconds + result->solve_seconds + result->encode_seconds);
    restore_result_free(&run.result);
    for (int i = 0; i < call->operand_count; i++)
        buffer_free(&run.contents[i]);
    named_model_release(run.model);
    destinations_free(run.place, 1);
    inputs_free(&run.inputs);
    return ok;
}

const command merge_command = {
    .name = "merge",
    .usage = "IN... --out OUT [OPTION...]",
    .summary = "Makes one clean picture of a burst: several pictures of one scene, or one stack.\n"
               "The result shows the middle frame, or the one that --reference names.\n"
               "The extension of OUT chooses the format.",
    .operand_count = 1,
    .takes_more_operands = true,
    .options = {{&restore_parameter_table, sizeof(restore_parameters)},
                {&merge_table, sizeof(merge_options)}},
    .computes = true,
    .run = run_merge,
};
