#include "server/training/training.h"

#include "core/base/blas.h"
#include "core/base/numbers.h"
#include "core/train/optimiser.h"
#include "server/models/model_json.h"
#include "server/models/shipped.h"
#include "server/support/clock.h"
#include "server/training/checkpoint.h"
#include "server/training/pictures.h"
#include "server/training/validation.h"

#include <math.h>

#define SECONDS_BETWEEN_REPORTS 0.25
#define VALIDATION_SHARE 0.02 /* of the time */
#define DIVERGED_DECIBELS 3

typedef struct {
    const training_request *request;
    const mrf_context *context;
    recipe plan;
    mrf_learner *learner;
    training_pictures set;
    mrf_trainer trainer;
    training_history history;
    validation_scores before, latest;
    double start; /* on the clock, moved back by the time before a restart */
    double next_report, next_validation, next_checkpoint;
} training;

static bool build_model(const training *run, mrf_model *model, mrf_error *error) {
    run->learner->prepare(run->learner);
    return run->learner->build_model(run->learner, model, error);
}

static float validation_sigma(const recipe *plan) {
    return mrf_clamp(25, plan->examples.sigma_low, plan->examples.sigma_high);
}

/* With a single picture there is none to hold out, and it stands in. */
static bool validate(training *run, mrf_error *error) {
    const double began = clock_seconds();
    const size_t held_out = run->set.held_out_count;
    mrf_model model = {0};
    mrf_surveys surveys;
    const bool ok = build_model(run, &model, error) && surveys_of(&model, &surveys, error) &&
                    validation_score(&model, mrf_survey_for(surveys, run->learner->channels),
                                     run->set.pictures + (held_out ? run->set.training_count : 0),
                                     held_out ? held_out : 1, validation_sigma(&run->plan), run->context,
                                     &run->latest, error);
    mrf_model_free(&model);
    if (!ok)
        return false;
    run->history.psnr_noisy = run->latest.noisy;
    run->history.psnr = run->latest.denoised;
    run->next_validation = began + fmax((clock_seconds() - began) / VALIDATION_SHARE, 1);
    return true;
}

static double fraction_done(const training *run) {
    /* fmax passes over the NaN of no time limit. */
    return fmin(
        fmax((double)run->trainer.step / run->plan.steps, run->history.seconds / run->plan.max_seconds), 1);
}

/* What the metrics say of noise in pictures that came without clean ones. */
static json_t *noise_notes(const training_pictures *set) {
    if (set->sigma_in_clean == 0)
        return json_pack("{sI}", "noisy_stack_pages", (json_int_t)set->stack_page_count);
    return json_pack(
        "{sI so}", "noisy_stack_pages", (json_int_t)set->stack_page_count, "warning",
        json_sprintf(
            "the pictures that were offered as clean are noisy, at about sigma %.0f of 255. The model "
            "learns to keep that noise, so it may get worse while the PSNR shown here rises. Use "
            "clean pictures, pairs, or for a cascade stacks of noisy frames of one scene",
            set->sigma_in_clean));
}

static json_t *metrics_of(const training *run) {
    json_t *metrics = history_to_json(&run->history);
    json_t *more =
        json_pack("{si sI sI si sf ss}", "steps", run->plan.steps, "training_images",
                  (json_int_t)run->set.training_count, "held_out_images", (json_int_t)run->set.held_out_count,
                  "held_out_crops", VALIDATION_CROPS, "psnr_gain_error",
                  round(1000 * fmin(validation_gain_error(&run->before, &run->latest), 100)) / 1000, "part",
                  run->learner->channels == 1 ? "grey" : "colour");
    if (json_object_update_new(metrics, more) || json_object_update_new(metrics, noise_notes(&run->set)) ||
        (!run->set.pictures->noisy.read &&
         json_object_set_new(metrics, "held_out_sigma", json_real(validation_sigma(&run->plan))))) {
        json_decref(metrics);
        return NULL;
    }
    return metrics;
}

static void report(training *run) {
    json_t *metrics = run->request->report ? metrics_of(run) : NULL;
    mrf_progress(run->context, fraction_done(run));
    if (metrics)
        run->request->report(run->request->owner, metrics);
    json_decref(metrics);
    run->next_report = clock_seconds() + SECONDS_BETWEEN_REPORTS;
}

static bool save(training *run, mrf_error *error) {
    byte_buffer bytes = {0};
    const bool ok =
        !run->request->save || (checkpoint_write(&run->plan, &run->trainer, &run->history, &bytes, error) &&
                                run->request->save(run->request->owner, bytes.bytes, bytes.size, error));
    buffer_free(&bytes);
    run->next_checkpoint = clock_seconds() + run->request->checkpoint_seconds;
    return ok;
}

static mrf_example_recipe examples_for(const recipe *plan, const mrf_learner *learner, mrf_isa isa) {
    mrf_example_recipe examples = plan->examples;
    examples.finds_noise = learner->finds_noise;
    examples.isa = isa;
    return examples;
}

static bool begin(training *run, mrf_error *error) {
    const training_request *request = run->request;
    const recipe *plan = &run->plan;
    run->start = clock_seconds();
    run->next_checkpoint = run->start + request->checkpoint_seconds;
    if (!recipe_read(request->recipe, &run->plan, error))
        return false;
    run->learner = recipe_create_learner(plan, request->from, request->surveyor,
                                         dataset_is_mostly_colour(request->images, request->image_count),
                                         run->context->isa, error);
    mrf_surveys surveys;
    if (!run->learner ||
        !surveys_of(request->surveyor ? request->surveyor : request->from, &surveys, error) ||
        !training_pictures_open(request->images, request->image_count,
                                (training_needs){run->learner->channels,
                                                 mrf_survey_for(surveys, run->learner->channels),
                                                 run->learner->finds_noise},
                                run->context, &run->set, error))
        return false;
    run->trainer = (mrf_trainer){run->learner,
                                 run->set.pictures,
                                 run->set.training_count,
                                 examples_for(plan, run->learner, run->context->isa),
                                 plan->batch,
                                 (float)plan->gradient_limit,
                                 .seed = (uint64_t)plan->seed};
    if (!mrf_trainer_start(&run->trainer, error))
        return false;
    if (!mrf_blas_has_room(run->context->threads, run->learner->scratch_bytes * run->context->threads))
        return mrf_fail(
            error, MRF_NO_MEMORY,
            "training reserves 128 MB of memory for each worker, which the process's limit denies; "
            "raise that limit, or lower the setting workers");
    if (!validate(run, error))
        return false;
    run->before = run->latest;
    run->history.psnr_before = run->history.psnr;
    if (!mrf_trainer_narrow(&run->trainer, run->context, error))
        return false;
    if (!request->checkpoint)
        return true;
    const bool ok = checkpoint_read(request->checkpoint, request->checkpoint_bytes, plan, &run->trainer,
                                    &run->history, error);
    run->start -= run->history.seconds;
    run->next_validation = 0;
    return ok;
}

static bool take_step(training *run, mrf_error *error) {
    double loss = 0;
    const float rate = recipe_rate(&run->plan, run->trainer.step, run->history.seconds);
    if (!mrf_trainer_step(&run->trainer, rate, run->context, &loss, error))
        return false;
    history_add_step(&run->history, loss);
    const double now = clock_seconds();
    run->history.seconds = now - run->start;
    if (now >= run->next_validation && !validate(run, error))
        return false;
    if (now >= run->next_report)
        report(run);
    return now < run->next_checkpoint || save(run, error);
}

static bool train(training *run, mrf_error *error) {
    report(run);
    bool ok = true;
    while (ok && fraction_done(run) < 1)
        ok = take_step(run, error);
    if (!ok || !validate(run, error)) {
        if (error->status == MRF_CANCELLED)
            save(run, &(mrf_error){0});
        return false;
    }
    report(run);
    const training_history *history = &run->history;
    if (!(history->psnr >= fmin(history->psnr_before, history->psnr_noisy) - DIVERGED_DECIBELS))
        return mrf_fail(
            error, MRF_UNPROCESSABLE,
            "the training diverged: the held-out PSNR fell from %.1f to %.1f dB; lower its \"rate\"",
            history->psnr_before, history->psnr);
    return !run->request->saves_at_end || save(run, error);
}

static json_t *document_of(const training *run, mrf_error *error) {
    mrf_model model = {0};
    const training_kind *kind = run->plan.kind;
    const bool ok = build_model(run, &model, error) &&
                    (!kind->finish ||
                     kind->finish(&model, run->set.pictures, run->set.training_count, run->context, error));
    json_t *document = ok ? model_to_json(&model, error) : NULL;
    mrf_model_free(&model);
    if (!document)
        return NULL;
    json_t *metrics = metrics_of(run);
    json_object_del(metrics, "loss_curve");
    json_object_del(metrics, "seconds"); /* so that the same recipe gives the same file */
    if (json_object_update_new(document,
                               json_pack("{ss* s{so so sO*}}", "description", run->plan.description,
                                         "training", "recipe", recipe_to_json(&run->plan), "metrics", metrics,
                                         "from", run->request->from_training))) {
        json_decref(document);
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    return document;
}

json_t *training_run(const training_request *request, const mrf_context *context, mrf_error *error) {
    training run = {.request = request, .context = context};
    json_t *document = begin(&run, error) && train(&run, error) ? document_of(&run, error) : NULL;
    mrf_trainer_free(&run.trainer);
    training_pictures_free(&run.set);
    if (run.learner)
        run.learner->free(run.learner);
    recipe_free(&run.plan);
    return document;
}

/* Sizes the training with a learner made for the purpose. Colour is the larger case. */
static bool measure(const json_t *document, const mrf_model *from, int threads, size_t *bytes,
                    mrf_error *error) {
    recipe plan;
    mrf_learner *learner = recipe_read(document, &plan, error)
                               ? recipe_create_learner(&plan, from, NULL, true, mrf_isa_best(), error)
                               : NULL;
    if (learner) {
        const mrf_example_recipe examples = examples_for(&plan, learner, mrf_isa_best());
        /* The optimiser's state is there twice while a checkpoint is written. */
        *bytes = sizeof(float) *
                     (learner->parameter_count * (plan.batch + 6) + 2 * mrf_optimiser_floats(learner)) +
                 (learner->scratch_bytes + mrf_example_bytes(&examples, 3)) * mrf_min(threads, plan.batch);
        learner->free(learner);
    }
    recipe_free(&plan);
    return learner;
}

bool training_check_recipe(const json_t *document, mrf_error *error) {
    size_t bytes = 0;
    return measure(document, NULL, 1, &bytes, error);
}

size_t training_bytes(const json_t *document, const mrf_model *from, int threads) {
    size_t bytes = 0;
    measure(document, from, threads, &bytes, &(mrf_error){0});
    return bytes;
}
