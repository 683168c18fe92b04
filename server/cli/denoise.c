#include "core/base/numbers.h"
#include "server/cli/batch.h"
#include "server/cli/model_argument.h"
#include "server/restore/restore.h"

#include <string.h>
#include <unistd.h>

#define CACHED_ANALYSES_BYTES ((size_t)256 << 20)

typedef struct {
    char *mask;
    bool overwrite, skip_existing, quiet;
} denoise_options;

static const field denoise_fields[] = {
    {"mask", FIELD_TEXT, offsetof(denoise_options, mask),
     .help = "A picture whose bright or opaque pixels mark what to inpaint."},
    {"overwrite", FIELD_BOOL, offsetof(denoise_options, overwrite),
     .help = "Lets a result replace an existing file, which may be its own input."},
    {"skip_existing", FIELD_BOOL, offsetof(denoise_options, skip_existing),
     .help = "Passes over each picture whose result exists, to resume a folder."},
    {"quiet", FIELD_BOOL, offsetof(denoise_options, quiet), .help = "Prints errors alone."},
};

static const field_table denoise_table = {"option", denoise_fields, MRF_COUNT(denoise_fields)};

typedef struct {
    invocation *call;
    const denoise_options *options;
    const restore_parameters *parameters;
    restore_request request; /* all but the file and the format */
    const named_model *model;
    byte_buffer mask;
    input_set inputs;
    destination *destinations;
    atomic_size_t reported, failed;
    mrf_error single_failure; /* where IN is no folder */
} denoise_run;

/* Starts a picture's line, which stays whole until funlockfile. */
static void begin_line(denoise_run *run, const destination *file) {
    flockfile(stderr);
    fprintf(stderr, "[%zu/%zu] %s ", ++run->reported, run->inputs.pictures.count, file->from);
}

static void report_result(denoise_run *run, const destination *file, const restore_result *result,
                          const char *left_out) {
    begin_line(run, file);
    fprintf(stderr, "-> %s ", file->to);
    const restore_view *view = result->views;
    for (const restore_header *header = view->headers; header < view->headers + view->header_count; header++)
        fprintf(stderr, " %s: %s,", header->name + strlen("X-"), header->value);
    fprintf(stderr, " %.2f s%s%s\n", result->decode_seconds + result->solve_seconds + result->encode_seconds,
            left_out ? ", without its " : "", left_out ? left_out : "");
    funlockfile(stderr);
}

static void report_outcome(denoise_run *run, const destination *file, const char *outcome,
                           const char *reason) {
    begin_line(run, file);
    fprintf(stderr, "%s: %s\n", outcome, reason);
    funlockfile(stderr);
}

/* Finds the part of the file that its result will lack, which the user must not lose with the input. */
static bool check_loss(const restore_request *request, const destination *file, const char **left_out,
                       mrf_error *error) {
    picture_header header;
    const picture_reading reading = {request->limits, .destination = PICTURE_TIFF,
                                     .drops_previews = request->kind == RESTORE_INPAINT};
    if (!picture_probe(request->file, request->file_size, &reading, &header, error))
        return false;
    *left_out = header.left_out;
    return !header.left_out || file->state != DESTINATION_OWN_INPUT ||
           mrf_fail(error, MRF_CONFLICT, "replacing %s would lose its %s; write elsewhere", file->to,
                    header.left_out);
}

static bool denoise_file(denoise_run *run, const destination *file, work_item *work,
                         const mrf_context *context, mrf_error *error) {
    byte_buffer input = {0};
    if (!destination_check(file, run->options->overwrite, error) ||
        !file_read(file->from, settings_pool_options(&run->call->settings).memory_budget, &input, error))
        return false;
    restore_parameters parameters = *run->parameters;
    parameters.format = file->format;
    restore_request request = run->request;
    request.parameters = &parameters;
    request.file = input.bytes;
    request.file_size = input.size;
    restore_cost cost;
    restore_result result = {0};
    const char *left_out = NULL;
    const bool succeeded = restore_plan(&request, &cost, error) &&
                           check_loss(&request, file, &left_out, error) &&
                           work_claim_memory(work, cost.memory_bytes + input.size, error) &&
                           restore_run(&request, context, &result, error) &&
                           destination_write(file, result.views->file.data, result.views->file.size, error);
    if (succeeded && !run->options->quiet)
        report_result(run, file, &result, left_out);
    restore_result_free(&result);
    buffer_free(&input);
    return succeeded;
}

static const char *reason_to_skip(const denoise_options *options, destination_state state) {
    const bool exists = state == DESTINATION_TAKEN || state == DESTINATION_OWN_INPUT ||
                        state == DESTINATION_OTHER_INPUT || state == DESTINATION_ALIAS;
    if (options->skip_existing && exists)
        return "its result exists";
    return options->overwrite && state == DESTINATION_ALIAS ? "it is a link to another of the pictures"
                                                            : NULL;
}

static void run_file(void *data, const destination *file, work_item *work, const mrf_context *context) {
    denoise_run *run = data;
    const char *skipped = reason_to_skip(run->options, file->state);
    mrf_error error;
    if (skipped && !run->options->quiet)
        report_outcome(run, file, "skipped", skipped);
    if (skipped || denoise_file(run, file, work, context, &error))
        return;
    run->failed++;
    if (!run->inputs.folder)
        run->single_failure = error;
    else if (error.status != MRF_CANCELLED)
        report_outcome(run, file, "failed", error.detail);
}

static bool plan_files(denoise_run *run, mrf_error *error) {
    const char *input = run->call->operands[0], *output = run->call->operands[1];
    const char *const other_inputs[] = {run->options->mask, run->parameters->model};
    if (!*input || !*output)
        return mrf_fail(error, MRF_INVALID, "IN and OUT must not be empty");
    if (run->options->overwrite && run->options->skip_existing)
        return mrf_fail(error, MRF_INVALID,
                        "--overwrite and --skip-existing contradict each other; give one");
    return inputs_list(input, output, other_inputs, MRF_COUNT(other_inputs),
                       run->options->quiet ? NULL : stderr, &run->inputs, error) &&
           (run->destinations = destinations_plan(&run->inputs, output, run->parameters, error));
}

static bool prepare_request(denoise_run *run, mrf_error *error) {
    invocation *call = run->call;
    const pool_options pool = settings_pool_options(&call->settings);
    const restore_kind kind = run->options->mask ? RESTORE_INPAINT : RESTORE_DENOISE;
    if ((run->options->mask && !file_read(run->options->mask, pool.memory_budget, &run->mask, error)) ||
        !(run->model = model_argument_open(call, restore_model_name(kind, run->parameters), error)))
        return false;
    run->request = (restore_request){
        .kind = kind,
        .parameters = run->parameters,
        .model = &run->model->model,
        .mask = run->mask.bytes,
        .mask_size = run->mask.size,
        .limits = settings_picture_limits(&call->settings),
        .structures = mrf_structure_cache_new(CACHED_ANALYSES_BYTES, pool.memory_budget, error),
        .workers = pool.workers};
    return run->request.structures && restore_check_model(&run->request, error);
}

static bool run_files(denoise_run *run, mrf_error *error) {
    const batch files = {run->destinations, run->inputs.pictures.count, run_file, run,
                         .draws_progress = isatty(STDERR_FILENO) && !run->options->quiet};
    if (!batch_run(&files, run->call, error))
        return false;
    if (run->failed && run->inputs.folder)
        return mrf_fail(error, MRF_UNPROCESSABLE, "%zu of %zu pictures failed", (size_t)run->failed,
                        files.count);
    *error = run->single_failure;
    return run->failed == 0;
}

static bool run_denoise(invocation *call, mrf_error *error) {
    denoise_run run = {call, call->options[1], .parameters = call->options[0]};
    const bool succeeded = plan_files(&run, error) && prepare_request(&run, error) && run_files(&run, error);
    mrf_structure_cache_free(run.request.structures);
    named_model_release(run.model);
    buffer_free(&run.mask);
    destinations_free(run.destinations, run.inputs.pictures.count);
    inputs_free(&run.inputs);
    return succeeded;
}

const command denoise_command = {
    .name = "denoise",
    .usage = "IN OUT [OPTION...]",
    .summary = "Denoises or inpaints a picture, or every picture under a folder, without a server.\n"
               "The extension of OUT chooses the format, and - is the standard input or output.\n"
               "No existing file is replaced without --overwrite.\n"
               "--model may be the path of a JSON or .foe file.",
    .operand_count = 2,
    .options = {{&restore_parameter_table, sizeof(restore_parameters)},
                {&denoise_table, sizeof(denoise_options)}},
    .computes = true,
    .run = run_denoise,
};
