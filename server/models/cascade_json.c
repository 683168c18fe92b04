#include "server/models/cascade_json.h"

#include "core/base/numbers.h"
#include "server/support/fields.h"

#include <gnutls/gnutls.h>
#include <string.h>

typedef struct {
    int hidden;
    json_t *stages, *weights, *survey;
} part_record;

static const field part_fields[] = {
    {"hidden", FIELD_INT, offsetof(part_record, hidden), .high = MRF_CASCADE_MOST_HIDDEN},
    {"stages", FIELD_JSON, .offset = offsetof(part_record, stages)},
    {"weights", FIELD_JSON, .offset = offsetof(part_record, weights)},
    {"survey", FIELD_JSON, .offset = offsetof(part_record, survey)},
};
static const field_table part_table = {"field", part_fields, MRF_COUNT(part_fields)};

bool cascade_stages_from_json(const json_t *stages, mrf_cascade_shape *shape, mrf_error *error) {
    if (json_array_size(stages) < 1 || json_array_size(stages) > MRF_CASCADE_MOST_STAGES)
        return mrf_fail(error, MRF_INVALID, "'stages' must be a list of 1 to %d stages",
                        MRF_CASCADE_MOST_STAGES);
    shape->stage_count = (int)json_array_size(stages);
    for (int i = 0; i < shape->stage_count; i++) {
        double numbers[3];
        bool ok =
            json_unpack(json_array_get(stages, i), "[FFF!]", &numbers[0], &numbers[1], &numbers[2]) == 0;
        for (int j = 0; ok && j < 3; j++)
            ok = numbers[j] >= 0 && numbers[j] < 1e9 && numbers[j] == (int)numbers[j];
        if (!ok)
            return mrf_fail(error, MRF_INVALID,
                            "'stages[%d]' must be three whole numbers: [stride, filters, groups]", i);
        shape->stages[i] = (mrf_stage_shape){(int)numbers[0], (int)numbers[1], (int)numbers[2]};
    }
    return true;
}

static bool take_floats(raw_weights *raw, size_t count, float *values, mrf_error *error) {
    const size_t size = count * sizeof(float);
    if (size > raw->size)
        return mrf_fail(error, MRF_INVALID, "there are fewer weights than these stages need");
    memcpy(values, raw->bytes, size);
    *raw = (raw_weights){raw->bytes + size, raw->size - size};
    return true;
}

static bool read_floats(const json_t *text, raw_weights *raw, const char *name, size_t count, float *values,
                        mrf_error *error) {
    if (raw)
        return take_floats(raw, count, values, error);
    const gnutls_datum_t encoded = {(unsigned char *)json_string_value(text),
                                    (unsigned)json_string_length(text)};
    gnutls_datum_t decoded = {0};
    const int status =
        encoded.size ? gnutls_base64_decode2(&encoded, &decoded) : GNUTLS_E_BASE64_DECODING_ERROR;
    if (status == GNUTLS_E_MEMORY_ERROR)
        return mrf_out_of_memory(error);
    const bool fits = status == 0 && decoded.size == count * sizeof(float);
    if (fits)
        memcpy(values, decoded.data, decoded.size);
    if (status == 0)
        gnutls_free(decoded.data);
    return fits ||
           mrf_fail(error, MRF_INVALID,
                    "'%s' must be the base64 of %zu little-endian floats, as these stages need", name, count);
}

static bool read_weights(const part_record *record, raw_weights *raw, mrf_cascade *cascade,
                         mrf_error *error) {
    const size_t own = cascade->stage_weight_count;
    cascade->has_survey = record->survey != NULL;
    return read_floats(record->weights, raw, "weights", own, cascade->weights, error) &&
           (!record->survey || read_floats(record->survey, raw, "survey", cascade->weight_count - own,
                                           cascade->weights + own, error)) &&
           mrf_cascade_check_weights(cascade, error);
}

static bool read_part(const json_t *part, raw_weights *raw, const char *name, int channels,
                      mrf_cascade **cascade, mrf_error *error) {
    if (!part)
        return true;
    part_record record;
    mrf_cascade_shape shape = {.channels = channels};
    bool ok = fields_initialise(&part_table, &record, error) &&
              fields_set_object(&part_table, &record, part, error) &&
              cascade_stages_from_json(record.stages, &shape, error);
    shape.hidden = record.hidden;
    ok = ok && (*cascade = mrf_cascade_new(&shape, error)) && read_weights(&record, raw, *cascade, error);
    fields_free(&part_table, &record);
    if (ok || error->status != MRF_INVALID)
        return ok;
    const mrf_error cause = *error;
    return mrf_fail(error, MRF_INVALID, "in the model field '%s', %s", name, cause.detail);
}

bool cascade_from_json(const json_t *grey, const json_t *colour, raw_weights *raw, mrf_model *model,
                       mrf_error *error) {
    if (!grey && !colour)
        return mrf_fail(error, MRF_INVALID, "a cascade needs the model field 'grey', 'colour' or both");
    return read_part(grey, raw, "grey", 1, &model->grey, error) &&
           read_part(colour, raw, "colour", 3, &model->colour, error);
}

static json_t *floats_to_json(const float *values, size_t count) {
    const gnutls_datum_t bytes = {(unsigned char *)values, (unsigned)(count * sizeof(float))};
    gnutls_datum_t text = {0};
    if (gnutls_base64_encode2(&bytes, &text) != 0)
        return NULL;
    json_t *string = json_stringn_nocheck((const char *)text.data, text.size);
    gnutls_free(text.data);
    return string;
}

static json_t *part_to_json(const mrf_cascade *cascade) {
    json_t *stages = json_array();
    for (int i = 0; stages && i < cascade->shape.stage_count; i++) {
        const mrf_stage_shape stage = cascade->shape.stages[i];
        if (json_array_append_new(stages, json_pack("[iii]", stage.stride, stage.filters, stage.groups))) {
            json_decref(stages);
            stages = NULL;
        }
    }
    const size_t own = cascade->stage_weight_count;
    json_t *part = json_pack("{si so so}", "hidden", cascade->shape.hidden, "stages", stages, "weights",
                             floats_to_json(cascade->weights, own));
    if (!cascade->has_survey ||
        json_object_set_new(part, "survey",
                            floats_to_json(cascade->weights + own, cascade->weight_count - own)) == 0)
        return part;
    json_decref(part);
    return NULL;
}

bool cascade_to_json(const mrf_model *model, json_t *document, mrf_error *error) {
    if ((model->grey && json_object_set_new(document, "grey", part_to_json(model->grey))) ||
        (model->colour && json_object_set_new(document, "colour", part_to_json(model->colour))))
        return mrf_out_of_memory(error);
    return true;
}
