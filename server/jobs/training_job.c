#include "server/jobs/kinds.h"

#include "server/jobs/examples.h"
#include "server/models/model_json.h"
#include "server/support/clock.h"

#include <math.h>

/* Checkpoints thin out as a training goes on, to spare the disk: a crash costs at most this share of it. */
#define CHECKPOINT_SHARE 0.02
#define LONGEST_CHECKPOINT_GAP_SECONDS 120

typedef struct {
    running_job *job;
    const named_model *from;
    json_t *from_document;
    dataset_images examples;
    byte_buffer checkpoint;
    double began, next_save;
} training_state;

static void show_metrics(void *owner, const json_t *metrics) {
    job_show_metrics(((training_state *)owner)->job, metrics);
}

static bool save_checkpoint(void *owner, const void *bytes, size_t size, mrf_error *error) {
    training_state *state = owner;
    const double now = clock_seconds();
    if (now < state->next_save && !state->job->work->is_cancelled)
        return true;
    state->next_save = now + fmin((now - state->began) * CHECKPOINT_SHARE, LONGEST_CHECKPOINT_GAP_SECONDS);
    return job_save_checkpoint(state->job, bytes, size, error);
}

static bool load(training_state *state, mrf_error *error) {
    running_job *job = state->job;
    const char *from = row_text(job->parameters, "from");
    if (from && !((state->from = job_acquire_model(job, from, error)) &&
                  (state->from_document = named_model_public_document(state->from, error))))
        return false;
    const json_t *checkpoint = store_entry_named(job->inputs, JOB_CHECKPOINT_INPUT);
    const size_t bytes =
        training_bytes(job->parameters, from ? &state->from->model : NULL, job->service->settings->workers);
    return job_load_examples(job, bytes + (size_t)row_integer(checkpoint, "size"), &state->examples, error) &&
           (!checkpoint || job_read(job, checkpoint, &state->checkpoint, error));
}

/* The text is checked as an upload would be, since every daemon must be able to load it. */
static bool keep_model(running_job *job, const json_t *document, mrf_error *error) {
    mrf_model model = {0};
    char *text = model_from_json(document, &model, error) ? model_document_text(document, error) : NULL;
    mrf_model_free(&model);
    return text &&
           job_add_result(job, "", text, strlen(text),
                          json_pack("{ss sb}", "type", "application/json", "is_default", true), error);
}

static bool train(training_state *state, mrf_error *error) {
    running_job *job = state->job;
    const training_request request = {.recipe = job->parameters,
                                      .images = state->examples.images,
                                      .image_count = state->examples.count,
                                      .from = state->from ? &state->from->model : NULL,
                                      .from_training = json_object_get(state->from_document, "training"),
                                      .checkpoint = state->checkpoint.bytes,
                                      .checkpoint_bytes = state->checkpoint.size,
                                      .checkpoint_seconds = job->service->settings->checkpoint_seconds,
                                      .owner = state,
                                      .report = show_metrics,
                                      .save = save_checkpoint};
    json_t *document = training_run(&request, job->context, error);
    const bool ok = document && keep_model(job, document, error);
    json_decref(document);
    return ok;
}

static bool run_training(running_job *job, mrf_error *error) {
    training_state state = {.job = job, .began = clock_seconds()};
    const bool ok = load(&state, error) && train(&state, error);
    buffer_free(&state.checkpoint);
    dataset_images_free(&state.examples);
    json_decref(state.from_document);
    named_model_release(state.from);
    return ok;
}

const job_kind training_job = {"training", run_training};
