#include "server/models/model_json.h"

#include "core/base/numbers.h"
#include "core/map/map.h"
#include "server/models/foe_file.h"
#include "server/models/prior_json.h"
#include "server/support/buffer.h"
#include "server/support/fields.h"
#include "server/support/json.h"

#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 2 /* which added a cascade's surveys, and the method */
#define LONGEST_DESCRIPTION 2000
#define SPREAD_LEVELS 2 /* of nesting, whose members each get a line */

static const char *const kind_names[] = {"rd", "foe", "gsm", "cascade", NULL};
static const char *const method_names[] = {"map", "mmse", NULL};

typedef struct {
    int version, kind, method;
    char *description;
    json_t *experts, *tuning, *grey, *colour, *training;
} model_record;

static const field model_fields[] = {
    {"experts", FIELD_JSON, .offset = offsetof(model_record, experts)},
    {"tuning", FIELD_JSON, .offset = offsetof(model_record, tuning)},
    {"grey", FIELD_JSON, .offset = offsetof(model_record, grey)},
    {"colour", FIELD_JSON, .offset = offsetof(model_record, colour)},
    {"version", FIELD_INT, offsetof(model_record, version), .low = 1, .high = FORMAT_VERSION},
    {"kind", FIELD_CHOICE, offsetof(model_record, kind), .choices = kind_names},
    {"method", FIELD_CHOICE, offsetof(model_record, method), .choices = method_names},
    {"description", FIELD_TEXT, .offset = offsetof(model_record, description)},
    {"training", FIELD_JSON, .offset = offsetof(model_record, training)},
};
static const field_table model_table = {"model field", model_fields, MRF_COUNT(model_fields)};

const char *model_kind_name(mrf_kind kind) {
    return kind_names[kind];
}

static mrf_method usual_method(mrf_kind kind) {
    return kind == MRF_KIND_GSM ? MRF_METHOD_MMSE : MRF_METHOD_MAP;
}

/* Comes first, since a newer format may have fields that this one lacks. */
static bool check_version(const json_t *document, mrf_error *error) {
    const json_t *version = json_object_get(document, "version");
    if (!version || json_is_null(version))
        return mrf_fail(error, MRF_INVALID,
                        "a model is a JSON object with the field 'version', which is missing");
    return json_number_value(version) <= FORMAT_VERSION ||
           mrf_fail(error, MRF_INVALID,
                    "the model's 'version' is %g, and this program reads %d; use a newer mrfd",
                    json_number_value(version), FORMAT_VERSION);
}

static bool build_model(const model_record *record, raw_weights *raw, mrf_model *model, mrf_error *error) {
    if (record->kind == FIELD_UNSET)
        return mrf_fail(error, MRF_INVALID,
                        "the model field 'kind' is missing; give rd, foe, gsm or cascade");
    if (record->description && strlen(record->description) > LONGEST_DESCRIPTION)
        return mrf_fail(error, MRF_INVALID, "the model field 'description' is longer than %d bytes",
                        LONGEST_DESCRIPTION);
    if (record->training && !json_is_object(record->training))
        return mrf_fail(error, MRF_INVALID, "the model field 'training' must be an object");
    model->kind = record->kind;
    model->method = record->method == FIELD_UNSET ? usual_method(model->kind) : (mrf_method)record->method;
    const bool is_cascade = model->kind == MRF_KIND_CASCADE;
    if (is_cascade ? record->experts || record->tuning : record->grey || record->colour)
        return mrf_fail(error, MRF_INVALID, "a model of the kind %s has no field %s",
                        model_kind_name(model->kind),
                        is_cascade ? "'experts' or 'tuning'" : "'grey' or 'colour'");
    if (is_cascade && model->method != MRF_METHOD_MAP)
        return mrf_fail(error, MRF_INVALID, "a cascade's 'method' is always map");
    if (is_cascade)
        return cascade_from_json(record->grey, record->colour, raw, model, error);
    return (model->prior = prior_from_json(record->experts, record->tuning, error)) != NULL;
}

bool model_from_outline(const json_t *document, raw_weights *raw, mrf_model *model, mrf_error *error) {
    *model = (mrf_model){0};
    model_record record;
    const bool ok = fields_initialise(&model_table, &record, error) && check_version(document, error) &&
                    fields_set_object(&model_table, &record, document, error) &&
                    build_model(&record, raw, model, error);
    fields_free(&model_table, &record);
    if (!ok)
        mrf_model_free(model);
    return ok;
}

bool model_from_json(const json_t *document, mrf_model *model, mrf_error *error) {
    return model_from_outline(document, NULL, model, error);
}

json_t *model_to_json(const mrf_model *model, mrf_error *error) {
    /* A file that version 1 can hold says so, and an older program reads it. */
    const char *method = model->method == usual_method(model->kind) ? NULL : method_names[model->method];
    json_t *document = json_pack("{si ss ss*}", "version", model->prior && !method ? 1 : FORMAT_VERSION,
                                 "kind", model_kind_name(model->kind), "method", method);
    if (!document)
        (void)mrf_out_of_memory(error);
    else if (model->prior ? prior_to_json(model->prior, document, error)
                          : cascade_to_json(model, document, error))
        return document;
    json_decref(document);
    return NULL;
}

static json_t *import_foe(const void *bytes, size_t size, const mrf_context *context, mrf_error *error) {
    mrf_model model = {.kind = MRF_KIND_FOE, .prior = foe_file_parse(bytes, size, error)};
    json_t *document =
        model.prior && mrf_map_tune(model.prior, context, error) ? model_to_json(&model, error) : NULL;
    mrf_model_free(&model);
    if (document &&
        json_object_set_new(document, "description",
                            json_string("Imported from a .foe file, and tuned on a generated scene."))) {
        json_decref(document);
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    return document;
}

json_t *model_document_parse(const void *bytes, size_t size, const mrf_context *context, mrf_error *error) {
    return is_foe_file(bytes, size) ? import_foe(bytes, size, context, error)
                                    : json_from_bytes(bytes, size, "the model", error);
}

typedef struct {
    byte_buffer text;
    bool has_failed;
} writer;

static void write_text(writer *out, const char *text, size_t size) {
    out->has_failed |= !text || !buffer_append(&out->text, text, size, &(mrf_error){0});
}

static void write_on_one_line(writer *out, const json_t *value) {
    char *text = json_to_text(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    write_text(out, text, text ? strlen(text) : 0);
    free(text);
}

static void start_line(writer *out, int level) {
    write_text(out, "\n    ", 1 + 2 * (size_t)level);
}

/* jansson's own indenting would give every number a line. */
static void write_value(writer *out, const json_t *value, int level) {
    const bool is_object = json_is_object(value);
    const size_t count = is_object ? json_object_size(value) : json_array_size(value);
    if (level == SPREAD_LEVELS || count == 0) {
        write_on_one_line(out, value);
        return;
    }
    void *member = json_object_iter((json_t *)value);
    for (size_t i = 0; i < count; i++, member = json_object_iter_next((json_t *)value, member)) {
        write_text(out, i ? "," : is_object ? "{" : "[", 1);
        start_line(out, level + 1);
        if (is_object) {
            json_t *key = json_string(json_object_iter_key(member));
            write_on_one_line(out, key);
            json_decref(key);
            write_text(out, ": ", 2);
        }
        write_value(out, is_object ? json_object_iter_value(member) : json_array_get(value, i), level + 1);
    }
    start_line(out, level);
    write_text(out, is_object ? "}" : "]", 1);
}

char *model_document_text(const json_t *document, mrf_error *error) {
    writer out = {0};
    write_value(&out, document, 0);
    write_text(&out, "\n", sizeof "\n");
    if (!out.has_failed)
        return (char *)out.text.bytes;
    buffer_free(&out.text);
    (void)mrf_out_of_memory(error);
    return NULL;
}
