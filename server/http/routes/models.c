/* Reading the models: the list, a model's JSON, and its pictures. */
#include "core/base/numbers.h"
#include "core/sample/prior_sample.h"
#include "server/http/routes/common.h"
#include "server/http/routes/model_lookup.h"
#include "server/http/routes/table.h"
#include "server/models/model_json.h"
#include "server/models/picture.h"
#include "server/models/registry.h"

#include <limits.h>
#include <stdlib.h>

typedef bool model_step(http_request *request, const named_model *model, mrf_error *error);

static bool with_model(http_request *request, model_step *step, mrf_error *error) {
    const named_model *model = acquire_model(request, request->argument, error);
    const bool succeeded = model && step(request, model, error);
    named_model_release(model);
    return succeeded;
}

bool route_list_models(http_request *request, mrf_error *error) {
    catch_up_on_models(request, error); /* without the store, it lists those that it has */
    json_t *models = list_models(request, error);
    return models &&
           http_reply_json(request, 200,
                           json_pack("{so sb}", "models", models, "can_train", request->caller.can_train),
                           error);
}

static void release_model(void *model) {
    named_model_release(model);
}

/* The default key stands in for an unknown owner, since on most daemons it is the only one. */
static bool is_callers(const http_request *request, const named_model *model) {
    model_catalog *catalog = runner_catalog(request->service->jobs);
    json_t *entry = catalog_entry(catalog, model->name);
    const named_model *current =
        entry ? catalog_acquire_current(catalog, model->name, row_text(entry, "file")) : NULL;
    const char *owner = row_text(entry, "owner");
    const bool is_own =
        current == model && strcmp(owner ? owner : HTTP_DEFAULT_CALLER, request->caller.name) == 0;
    named_model_release(current);
    json_decref(entry);
    return is_own;
}

static bool reply_with_public_document(http_request *request, const named_model *model, mrf_error *error) {
    json_t *document = named_model_public_document(model, error);
    char *text = document ? model_document_text(document, error) : NULL;
    json_decref(document);
    return text && http_reply_bytes(request, 200, "application/json", text, strlen(text), error);
}

static bool reply_with_document(http_request *request, const named_model *model, mrf_error *error) {
    if (model->origin == MODEL_ADDED && !is_callers(request, model))
        return reply_with_public_document(request, model, error);
    request->state = (void *)named_model_retain(model);
    request->release = release_model;
    return http_reply_static(request, 200, "application/json", model->text, model->text_bytes, error);
}

bool route_get_model(http_request *request, mrf_error *error) {
    return with_model(request, reply_with_document, error);
}

static bool reply_with_png(http_request *request, mrf_image *image, mrf_error *error) {
    picture_bytes file;
    return picture_encode(&(picture){.page_count = 1, .pages = image},
                          &(picture_writing){.format = PICTURE_PNG}, request->context, &file, error) &&
           http_reply_bytes(request, 200, "image/png", file.data, file.size, error);
}

static bool reply_with_picture(http_request *request, const named_model *model, mrf_error *error) {
    mrf_image image = {0};
    const bool succeeded =
        model_picture(&model->model, &image, error) && reply_with_png(request, &image, error);
    mrf_image_free(&image);
    return succeeded;
}

bool route_model_picture(http_request *request, mrf_error *error) {
    return with_model(request, reply_with_picture, error);
}

typedef struct {
    int width, height, seed;
} sample_parameters;

static const field sample_fields[] = {
    {"width", FIELD_INT, offsetof(sample_parameters, width), "128", 1, MRF_MAX_SAMPLE_SIDE,
     .help = "In pixels."},
    {"height", FIELD_INT, offsetof(sample_parameters, height), "128", 1, MRF_MAX_SAMPLE_SIDE,
     .help = "In pixels."},
    {"seed", FIELD_INT, offsetof(sample_parameters, seed), "0", 0, INT_MAX, .help = "Chooses the draw."},
};
static const field_table sample_table = {"parameter", sample_fields, MRF_COUNT(sample_fields)};

static void write_grey(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    uint8_t *row = mrf_image_row(sink->data, y);
    for (int i = 0; i < count; i++)
        row[x + i] = (uint8_t)(mrf_clamp(pixels[i], 0, 255) + 0.5F);
}

static bool reply_with_sample(http_request *request, const named_model *model, mrf_error *error) {
    const mrf_prior *prior = model->model.prior;
    if (!prior)
        return mrf_fail(error, MRF_INVALID, "'%s' is a cascade, which has no prior to draw from; try gsm-3x3",
                        model->name);
    sample_parameters chosen;
    if (!fields_initialise(&sample_table, &chosen, error) ||
        !fields_set_object(&sample_table, &chosen, request->parameters, error))
        return false;
    const size_t bytes =
        mrf_sample_prior_bytes(prior, chosen.width, chosen.height, request->context->threads);
    mrf_image image = {.width = chosen.width, .height = chosen.height, .channels = 1, .type = MRF_U8};
    const mrf_sink sink = {chosen.width, chosen.height, 1, write_grey, &image};
    const bool succeeded = work_claim_memory(request->work, bytes, error) &&
                           mrf_image_allocate(&image, error) &&
                           mrf_sample_prior(prior, (uint64_t)chosen.seed, request->service->structures, &sink,
                                            request->context, error) &&
                           reply_with_png(request, &image, error);
    mrf_image_free(&image);
    return succeeded;
}

bool route_model_sample(http_request *request, mrf_error *error) {
    return with_model(request, reply_with_sample, error);
}
