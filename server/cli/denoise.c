#include "core/base/numbers.h"
#include "server/cli/command.h"
#include "server/cli/destinations.h"
#include "server/cli/model_argument.h"
#include "server/restore/restore.h"
#include "server/support/clock.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CACHED_ANALYSES_BYTES ((size_t)256 << 20)
#define REDRAW_SECONDS 0.1

typedef struct {
    char *mask;
    bool overwrite, quiet;
} denoise_options;

static const field denoise_fields[] = {
    {"mask", FIELD_TEXT, offsetof(denoise_options, mask),
     .help = "A picture whose bright or opaque pixels mark what to inpaint."},
    {"overwrite", FIELD_BOOL, offsetof(denoise_options, overwrite),
     .help = "Lets a result replace its input."},
    {"quiet", FIELD_BOOL, offsetof(denoise_options, quiet), .help = "Prints errors alone."},
};

static const field_table denoise_table = {"option", denoise_fields, MRF_COUNT(denoise_fields)};

typedef struct {
    invocation *call;
    const denoise_options *options;
    restore_parameters *parameters;
    restore_request request; /* all but the file */
    const named_model *model;
    byte_buffer mask;
    path_list files;
    input_set inputs;
    size_t current;
    double drawn_at;
} batch;

static void draw_progress(work_item *item, double fraction) {
    batch *run = item->data;
    if (clock_seconds() < run->drawn_at + REDRAW_SECONDS)
        return;
    run->drawn_at = clock_seconds();
    fprintf(stderr, "[%zu/%zu] %3.0f%%\r", run->current + 1, run->files.count, 100 * fraction);
}

static bool write_result(const char *path, const picture_bytes *file, bool replaces_input, mrf_error *error) {
    if (strcmp(path, "-") == 0)
        return (fwrite(file->data, 1, file->size, stdout) == file->size && fflush(stdout) == 0) ||
               mrf_fail(error, MRF_NO_SPACE, "the standard output took only part of the result");
    char *copy = strdup(path);
    const bool succeeded = (copy || mrf_out_of_memory(error)) && folder_create(dirname(copy), 0777, error) &&
                           file_write(path, file->data, file->size, 0666, replaces_input, error);
    free(copy);
    return succeeded;
}

static bool check_destination(const batch *run, const char *from, const char *to, mrf_error *error) {
    if (!input_set_holds(&run->inputs, to))
        return true;
    if (!run->options->overwrite)
        return mrf_fail(error, MRF_CONFLICT,
                        "the result would replace the input %s; write elsewhere, or add --overwrite", to);
    return is_same_file(from, to) ||
           mrf_fail(error, MRF_CONFLICT, "the result would replace another input, %s; write elsewhere", to);
}

static void announce(const batch *run, const char *from, const char *to, const restore_result *result) {
    if (run->options->quiet)
        return;
    fprintf(stderr, "[%zu/%zu] %s -> %s ", run->current + 1, run->files.count, from, to);
    const restore_view *view = result->views;
    for (const restore_header *header = view->headers; header < view->headers + view->header_count; header++)
        fprintf(stderr, " %s: %s,", header->name + strlen("X-"), header->value);
    fprintf(stderr, " %.2f s\n", result->decode_seconds + result->solve_seconds + result->encode_seconds);
}

static bool restore_file(batch *run, const char *to, mrf_error *error) {
    const char *from = run->files.paths[run->current];
    byte_buffer file = {0};
    if (!check_destination(run, from, to, error) ||
        !file_read(from, settings_pool_options(&run->call->settings).memory_budget, &file, error))
        return false;
    restore_request request = run->request;
    request.file = file.bytes;
    request.file_size = file.size;
    restore_cost cost;
    restore_result result = {0};
    run->drawn_at = clock_seconds();
    const bool succeeded = restore_plan(&request, &cost, error) &&
                           work_claim_memory(&run->call->work, cost.memory_bytes + file.size, error) &&
                           restore_run(&request, &run->call->context, &result, error) &&
                           write_result(to, &result.views->file, input_set_holds(&run->inputs, to), error);
    if (succeeded)
        announce(run, from, to, &result);
    restore_result_free(&result);
    buffer_free(&file);
    return succeeded;
}

static bool restore_into_folder(batch *run, size_t skipped, mrf_error *error) {
    const int format = run->parameters->preview ? PICTURE_PNG : run->parameters->format;
    char *to = destination_of(&run->files, run->current, skipped, run->call->operands[1], format, error);
    const bool succeeded = to && restore_file(run, to, error);
    free(to);
    return succeeded;
}

/* A file that neither is a picture nor is named like one is no failure. */
static bool restore_folder(batch *run, mrf_error *error) {
    size_t failed = 0, written = 0;
    for (; run->current < run->files.count; run->current++) {
        const char *path = run->files.paths[run->current];
        if (restore_into_folder(run, strlen(run->call->operands[0]), error)) {
            written++;
            continue;
        }
        if (error->status == MRF_CANCELLED)
            return false;
        const bool is_skipped =
            error->status == MRF_UNSUPPORTED && !picture_format_of_path(path, &(picture_format){0});
        failed += !is_skipped;
        if (!is_skipped || !run->options->quiet)
            fprintf(stderr, "[%zu/%zu] %s %s: %s\n", run->current + 1, run->files.count, path,
                    is_skipped ? "skipped" : "failed", error->detail);
    }
    if (failed)
        return mrf_fail(error, MRF_UNPROCESSABLE, "%zu of %zu pictures failed", failed, failed + written);
    return written || mrf_fail(error, MRF_NOT_FOUND, "there are no pictures in %s", run->call->operands[0]);
}

/* The output's extension chooses the format. */
static bool restore_single(batch *run, mrf_error *error) {
    const char *from = run->files.paths[0], *to = run->call->operands[1];
    if (path_is_folder(to) || to[strlen(to) - 1] == '/')
        return restore_into_folder(run, strchr(from, '/') ? (size_t)(strrchr(from, '/') - from) : 0, error);
    int *format = &run->parameters->format;
    picture_format named;
    const char *dot = strrchr(to, '.');
    if (picture_format_of_path(to, &named)) {
        if (run->parameters->preview ? named != PICTURE_PNG : *format != FIELD_UNSET && *format != (int)named)
            return mrf_fail(error, MRF_INVALID, "the name %s does not suit the format asked for; change one",
                            to);
        *format = (int)named;
    } else if (dot && !strchr(dot, '/') && *format == FIELD_UNSET) {
        return mrf_fail(error, MRF_INVALID,
                        "%s names no format; use .png, .jpg, .tif or .webp, or give --format", to);
    }
    return restore_file(run, to, error);
}

static bool list_files(batch *run, mrf_error *error) {
    const char *input = run->call->operands[0];
    if (path_is_folder(input)) {
        if (!folder_list(input, &run->files, error))
            return false;
        leave_out_results(&run->files, input, run->call->operands[1]);
        return true;
    }
    run->files.paths = calloc(1, sizeof(char *));
    if (!run->files.paths || !(run->files.paths[0] = strdup(strcmp(input, "-") == 0 ? "/dev/stdin" : input)))
        return mrf_out_of_memory(error);
    run->files.count = 1;
    return true;
}

static bool prepare(batch *run, mrf_error *error) {
    invocation *call = run->call;
    if (!*call->operands[0] || !*call->operands[1])
        return mrf_fail(error, MRF_INVALID, "IN and OUT must not be empty");
    const pool_options pool = settings_pool_options(&call->settings);
    const restore_kind kind = run->options->mask ? RESTORE_INPAINT : RESTORE_DENOISE;
    const char *const other_inputs[] = {run->options->mask, run->parameters->model};
    if (!list_files(run, error) ||
        !input_set_create(&run->files, other_inputs, MRF_COUNT(other_inputs), &run->inputs, error) ||
        (run->options->mask && !file_read(run->options->mask, pool.memory_budget, &run->mask, error)) ||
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

static bool run_denoise(invocation *call, mrf_error *error) {
    batch run = {call, call->options[1], .parameters = call->options[0]};
    call->work.data = &run;
    call->work.progress = isatty(STDERR_FILENO) && !run.options->quiet ? draw_progress : NULL;
    const bool succeeded =
        prepare(&run, error) &&
        (path_is_folder(call->operands[0]) ? restore_folder(&run, error) : restore_single(&run, error));
    call->work.progress = NULL;
    call->work.data = NULL;
    mrf_structure_cache_free(run.request.structures);
    named_model_release(run.model);
    buffer_free(&run.mask);
    free(run.inputs.files);
    path_list_free(&run.files);
    return succeeded;
}

const command denoise_command = {
    .name = "denoise",
    .usage = "IN OUT [OPTION...]",
    .summary = "Denoises or inpaints a picture, or every picture under a folder, without a server.\n"
               "The extension of OUT chooses the format, and - is the standard input or output.\n"
               "--model may be the path of a JSON or .foe file.",
    .operand_count = 2,
    .options = {{&restore_parameter_table, sizeof(restore_parameters)},
                {&denoise_table, sizeof(denoise_options)}},
    .computes = true,
    .starts_at_once = true,
    .run = run_denoise,
};
