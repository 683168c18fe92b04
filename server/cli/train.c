#include "core/base/numbers.h"
#include "server/cli/model_argument.h"
#include "server/datasets/reader.h"
#include "server/models/model_json.h"
#include "server/support/files.h"
#include "server/support/json.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_RECIPE = 1 << 20, BAR_WIDTH = 24, LINES_IN_A_LOG = 100 };

typedef struct {
    char *images, *out, *from, *survey_from, *checkpoint;
    double checkpoint_seconds;
} train_options;

static const field train_fields[] = {
    {"images", FIELD_TEXT, offsetof(train_options, images),
     .help = "The folder of clean images, or of pairs in noisy/ and clean/."},
    {"out", FIELD_TEXT, offsetof(train_options, out), .help = "Where the model goes."},
    {"from", FIELD_TEXT, offsetof(train_options, from),
     .help = "The model to start from, by name or path, in place of the recipe's."},
    {"survey_from", FIELD_TEXT, offsetof(train_options, survey_from),
     .help = "Another cascade, by name or path, whose survey of the noise to start from."},
    {"checkpoint", FIELD_TEXT, offsetof(train_options, checkpoint),
     .help = "Where the training's state is saved and found again, and stays afterwards. Without it, "
             "OUT.checkpoint serves until the model is written."},
    {"checkpoint_seconds", FIELD_NUMBER, offsetof(train_options, checkpoint_seconds), "30", 0, 1e6,
     .help = "The time between checkpoints."},
};

static const field_table train_table = {"option", train_fields, MRF_COUNT(train_fields)};

typedef struct {
    json_t *recipe, *from_document;
    const named_model *from, *surveyor;
    dataset_images folder;
    char *checkpoint_path;
    byte_buffer checkpoint;
    double fraction, fraction_shown;
} train_session;

static void note_progress(work_item *item, double fraction) {
    ((train_session *)item->data)->fraction = fraction;
}

/* A terminal gets one line that is redrawn, and a log gets a line for each percent. */
static void show_progress(void *owner, const json_t *metrics) {
    train_session *session = owner;
    const bool is_terminal = isatty(STDERR_FILENO);
    const char *warning = json_string_value(json_object_get(metrics, "warning"));
    if (warning && (session->fraction_shown < 0 || (session->fraction >= 1 && session->fraction_shown < 1)))
        fprintf(stderr, "warning: %s\n", warning);
    if (!is_terminal && session->fraction < 1 &&
        session->fraction < session->fraction_shown + 1.0 / LINES_IN_A_LOG)
        return;
    session->fraction_shown = session->fraction;
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < (int)(session->fraction * BAR_WIDTH) ? '#' : '.';
    fprintf(stderr, "[%s] %3.0f%%  step %lld  loss %.4f  %.3f dB  %.0f s%s", bar, 100 * session->fraction,
            json_integer_value(json_object_get(metrics, "step")),
            json_number_value(json_object_get(metrics, "loss")),
            json_number_value(json_object_get(metrics, "psnr")),
            json_number_value(json_object_get(metrics, "seconds")),
            is_terminal && session->fraction < 1 ? "\033[K\r" : "\n");
}

static bool save_checkpoint(void *owner, const void *bytes, size_t size, mrf_error *error) {
    return file_write(((const train_session *)owner)->checkpoint_path, bytes, size, 0666, true, error);
}

static bool load_from(train_session *session, const invocation *call, const char *name, mrf_error *error) {
    if (!name)
        return true;
    session->from = model_argument_open(call, name, error);
    if (!session->from)
        return false;
    if (json_object_set_new(session->recipe, "from", json_string(session->from->name)))
        return mrf_out_of_memory(error);
    session->from_document = json_from_bytes(session->from->text, session->from->text_bytes, name, error);
    return session->from_document;
}

static bool load(train_session *session, const invocation *call, mrf_error *error) {
    const train_options *options = call->options[0];
    if (!options->images || !options->out)
        return mrf_fail(error, MRF_INVALID, "--images DIR and --out MODEL.json are both needed");
    session->recipe = json_from_file(call->operands[0], LARGEST_RECIPE, error);
    if (!session->recipe || !training_check_recipe(session->recipe, error) ||
        !load_from(session, call,
                   options->from ? options->from
                                 : json_string_value(json_object_get(session->recipe, "from")),
                   error))
        return false;
    if (options->survey_from && !(session->surveyor = model_argument_open(call, options->survey_from, error)))
        return false;
    if (asprintf(&session->checkpoint_path, "%s%s", options->checkpoint ? options->checkpoint : options->out,
                 options->checkpoint ? "" : ".checkpoint") < 0) {
        session->checkpoint_path = NULL;
        return mrf_out_of_memory(error);
    }
    if (file_read(session->checkpoint_path, SIZE_MAX, &session->checkpoint, error))
        fprintf(stderr, "continuing from %s\n", session->checkpoint_path);
    else if (error->status != MRF_NOT_FOUND)
        return false;
    return dataset_read_folder(options->images, settings_picture_limits(&call->settings), &call->context,
                               stderr, &session->folder, error);
}

static bool train_and_write(train_session *session, const invocation *call, mrf_error *error) {
    const train_options *options = call->options[0];
    const training_request request = {
        .recipe = session->recipe,
        .images = session->folder.images,
        .image_count = session->folder.count,
        .from = session->from ? &session->from->model : NULL,
        .surveyor = session->surveyor ? &session->surveyor->model : NULL,
        .from_training = json_object_get(session->from_document, "training"),
        .checkpoint = session->checkpoint.bytes,
        .checkpoint_bytes = session->checkpoint.size,
        .checkpoint_seconds = options->checkpoint_seconds,
        .saves_at_end = options->checkpoint != NULL,
        .owner = session,
        .report = show_progress,
        .save = save_checkpoint,
    };
    json_t *document = training_run(&request, &call->context, error);
    char *text = document ? model_document_text(document, error) : NULL;
    const bool ok = text && file_write(options->out, text, strlen(text), 0666, true, error);
    if (ok && !options->checkpoint)
        unlink(session->checkpoint_path);
    if (!ok && error->status == MRF_CANCELLED)
        mrf_error_set(error, MRF_CANCELLED, "the training was stopped; the same command continues it");
    free(text);
    json_decref(document);
    return ok;
}

static bool run_train(invocation *call, mrf_error *error) {
    train_session session = {.fraction_shown = -1};
    call->work.data = &session;
    call->work.progress = note_progress;
    const bool ok = load(&session, call, error) && train_and_write(&session, call, error);
    call->work.progress = NULL;
    call->work.data = NULL;
    json_decref(session.recipe);
    json_decref(session.from_document);
    named_model_release(session.from);
    named_model_release(session.surveyor);
    dataset_images_free(&session.folder);
    free(session.checkpoint_path);
    buffer_free(&session.checkpoint);
    return ok;
}

const command train_command = {
    .name = "train",
    .usage = "RECIPE.json --images DIR --out MODEL.json [OPTION...]",
    .summary = "Trains a model from a recipe.\nIf it is stopped, the same command continues where it was.",
    .operand_count = 1,
    .options = {{&train_table, sizeof(train_options)}},
    .computes = true,
    .run = run_train,
};
