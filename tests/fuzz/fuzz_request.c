/* The input is lines of name=value, an empty line, and then a shape and raw samples, which are stored as a
 * TIFF. Parameters that parse must read back the same from their JSON, and a request that is admitted must
 * run without a fault. */
#include "core/base/numbers.h"
#include "server/models/registry.h"
#include "server/restore/restore.h"

#include <stdlib.h>
#include <string.h>

#define MOST_CORE_SECONDS 0.002
#define SHAPE_BYTES 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool parse(char *text, restore_parameters *parameters, mrf_error *error) {
    bool is_valid = fields_initialise(&restore_parameter_table, parameters, error);
    while (is_valid && text && *text) {
        char *value = strsep(&text, "\n");
        const char *name = strsep(&value, "=");
        is_valid = fields_set_text(&restore_parameter_table, parameters, name, value, error);
    }
    return is_valid;
}

static void check_round_trip(const restore_parameters *parameters) {
    json_t *first =
        fields_to_json(&restore_parameter_table, parameters); /* NULL for text that is not UTF-8 */
    if (!first)
        return;
    restore_parameters again;
    mrf_error error;
    if (!parse(NULL, &again, &error) || !fields_set_object(&restore_parameter_table, &again, first, &error))
        abort();
    json_t *second = fields_to_json(&restore_parameter_table, &again);
    if (!json_equal(first, second))
        abort();
    json_decref(first);
    json_decref(second);
    fields_free(&restore_parameter_table, &again);
}

static bool make_file(const uint8_t *data, size_t size, const mrf_context *context, picture_bytes *file) {
    mrf_image pages[2] = {{1 + data[0] % 24, 1 + data[1] % 24, 1 + data[2] % 5, .type = data[3] % 8}};
    pages->has_alpha = pages->channels > 1 && data[3] & 8;
    pages->is_rgb = pages->channels - pages->has_alpha == 3;
    mrf_error error;
    if (!mrf_image_allocate(pages, &error))
        return false;
    for (size_t i = 0; i < mrf_image_row_bytes(pages) * pages->height; i++)
        ((uint8_t *)pages->samples)[i] = data[SHAPE_BYTES + i % (size - SHAPE_BYTES)];
    pages[1] = pages[0];
    const picture made = {.page_count = data[3] & 16 ? 2 : 1, .pages = pages};
    const bool succeeded =
        picture_encode(&made, &(picture_writing){.format = PICTURE_TIFF}, context, file, &error);
    mrf_image_free(pages);
    return succeeded;
}

static void run(const restore_parameters *parameters, const uint8_t *data, size_t size) {
    static model_registry *registry;
    mrf_error error;
    registry = registry ? registry : model_registry_new(NULL, &error);
    const mrf_context context = {.isa = mrf_isa_best()};
    picture_bytes file = {0};
    if (!registry || !make_file(data, size, &context, &file))
        abort();
    const restore_kind kind = (restore_kind)(data[3] / 32 % (RESTORE_MEASURE + 1));
    const char *name = restore_model_name(kind, parameters);
    const named_model *model = name ? model_registry_acquire(registry, name, &error) : NULL;
    const restore_request request = {kind,
                                     parameters,
                                     model ? &model->model : NULL,
                                     file.data,
                                     file.size,
                                     .mask = kind == RESTORE_INPAINT ? file.data : NULL,
                                     .mask_size = file.size};
    restore_cost cost;
    restore_result result = {0};
    if ((model || !name) && restore_plan(&request, &cost, &error) && cost.core_seconds < MOST_CORE_SECONDS &&
        !restore_run(&request, &context, &result, &error) && error.status == MRF_INTERNAL)
        abort();
    restore_result_free(&result);
    named_model_release(model);
    free(file.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *gap = memmem(data, size, "\n\n", 2);
    const size_t text_size = gap ? (size_t)(gap - data) : size;
    char *text = strndup((const char *)data, text_size);
    restore_parameters parameters;
    mrf_error error;
    if (parse(text, &parameters, &error)) {
        check_round_trip(&parameters);
        if (gap && size > text_size + 2 + SHAPE_BYTES)
            run(&parameters, gap + 2, size - text_size - 2);
    }
    fields_free(&restore_parameter_table, &parameters);
    free(text);
    return 0;
}
