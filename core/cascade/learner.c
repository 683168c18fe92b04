#include "core/cascade/learner.h"

#include "core/base/memory.h"
#include "core/cascade/backward.h"
#include "core/cascade/narrow.h"
#include "core/cascade/parameters.h"
#include "core/cascade/start.h"
#include "core/train/survey_lesson.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    mrf_learner base;
    mrf_cascade *cascade, *other_part;
    mrf_packed_cascade packed;
    mrf_matrix_block matrices[MRF_CASCADE_MOST_STAGES * MRF_PRODUCTS + MRF_SURVEY_LAYERS];
    mrf_cascade_training training;
    size_t stage_bytes; /* of the scratch, before the survey's */
    float *transposing;
    char *memory;
} cascade_learner;

static size_t lay_out(cascade_learner *self) {
    const mrf_cascade *cascade = self->cascade;
    mrf_arena arena = {self->memory, 0};
    self->base.parameters = mrf_arena_take(&arena, cascade->weight_count, sizeof(float));
    self->transposing =
        mrf_arena_take(&arena, (size_t)MRF_PRODUCT_WIDEST * MRF_PRODUCT_WIDEST, sizeof(float));
    for (int i = 0; i < cascade->shape.stage_count; i++) {
        self->packed.forward[i] = mrf_packed_stage_take(&arena, &cascade->stages[i]);
        self->packed.transposed[i] = mrf_packed_stage_take(&arena, &cascade->stages[i]);
    }
    return arena.used;
}

static void pack_transposed(const cascade_learner *self, mrf_tensor tensor, float *packed) {
    const float *weights = self->cascade->weights + tensor.offset;
    for (int column = 0; column < tensor.columns; column++)
        for (int row = 0; row < tensor.rows; row++)
            self->transposing[column * tensor.rows + row] = weights[row * tensor.columns + column];
    mrf_product_kernels_for(self->packed.isa)
        ->pack(mrf_whole(self->transposing, tensor.rows), tensor.columns, packed);
}

static void prepare(mrf_learner *learner) {
    const cascade_learner *self = (cascade_learner *)learner;
    memcpy(self->cascade->weights, learner->parameters, learner->parameter_count * sizeof(float));
    for (int i = 0; i < self->cascade->shape.stage_count; i++) {
        const mrf_stage *stage = &self->cascade->stages[i];
        mrf_stage_weights_from(stage, learner->parameters, self->cascade->weights);
        mrf_stage_pack(stage, self->cascade->weights, self->packed.isa, &self->packed.forward[i]);
        for (int name = 0; name < MRF_PRODUCTS; name++)
            pack_transposed(self, stage->tensors[name], self->packed.transposed[i].tensors[name]);
    }
}

static double gradient_of(const mrf_learner *learner, const mrf_example *example, float *gradient,
                          void *scratch) {
    const cascade_learner *self = (const cascade_learner *)learner;
    const float *survey = mrf_cascade_survey(self->cascade);
    float *d_survey = gradient + self->cascade->survey_offset;
    const mrf_upload *upload = example->upload;
    const bool teaches_survey = upload && upload->noise && self->training.trains_survey;
    if (!teaches_survey)
        memset(d_survey, 0, mrf_survey_weight_count() * sizeof(float));
    if (!upload)
        return mrf_cascade_gradient(&self->packed, example, (mrf_found_noise){0}, NULL, gradient, scratch);
    mrf_survey_lesson lesson;
    mrf_survey_lesson_begin(&lesson, survey, upload, self->packed.isa, (char *)scratch + self->stage_bytes);
    const mrf_found_noise found = {&lesson.map, 1, 1, .left = upload->left / MRF_BLOCK,
                                   .top = upload->top / MRF_BLOCK};
    const double loss =
        mrf_cascade_gradient(&self->packed, example, found, lesson.d_findings, gradient, scratch);
    return loss + (teaches_survey ? mrf_survey_lesson_end(&lesson, d_survey) : 0);
}

static void finish_gradient(const mrf_learner *learner, float *gradient) {
    const mrf_cascade *cascade = ((const cascade_learner *)learner)->cascade;
    for (int i = 0; i < cascade->shape.stage_count; i++)
        mrf_stage_chain_gradient(&cascade->stages[i], learner->parameters, gradient);
}

static bool build_model(const mrf_learner *learner, mrf_model *model, mrf_error *error) {
    const cascade_learner *self = (const cascade_learner *)learner;
    if (!mrf_cascade_check_weights(self->cascade, error))
        return mrf_fail(error, MRF_UNPROCESSABLE, "the training diverged; lower its \"rate\"");
    mrf_cascade *trained = mrf_cascade_copy(self->cascade, error);
    mrf_cascade *other = self->other_part ? mrf_cascade_copy(self->other_part, error) : NULL;
    *model = (mrf_model){MRF_KIND_CASCADE, .grey = learner->channels == 1 ? trained : other,
                         .colour = learner->channels == 1 ? other : trained};
    if (trained && (other || !self->other_part))
        return true;
    mrf_cascade_free(trained);
    mrf_cascade_free(other);
    *model = (mrf_model){0};
    return false;
}

static void release(mrf_learner *learner) {
    cascade_learner *self = (cascade_learner *)learner;
    mrf_cascade_free(self->cascade);
    mrf_cascade_free(self->other_part);
    mrf_free(self->memory);
    free(self);
}

static void start_survey(cascade_learner *self, const mrf_cascade_training *training, mrf_random *random) {
    mrf_cascade *cascade = self->cascade;
    float *survey = self->base.parameters + cascade->survey_offset;
    if (training->survey)
        memcpy(survey, training->survey, mrf_survey_weight_count() * sizeof(float));
    else
        mrf_survey_start(random, survey);
    if (!cascade->has_survey)
        mrf_cascade_start_steering(cascade, self->base.parameters);
    cascade->has_survey = true;
    for (int i = 0; training->trains_survey && i < MRF_SURVEY_LAYERS; i++) {
        const mrf_layer layer = mrf_survey_layer(i);
        self->matrices[self->base.matrix_count++] =
            (mrf_matrix_block){cascade->survey_offset + layer.offset, layer.inputs + 1, layer.outputs};
    }
}

/* Makes the parameters: those of the cascade's weights if it is trained, and else a first guess. */
static bool adopt_cascade(cascade_learner *self, bool is_trained, mrf_error *error) {
    const mrf_cascade_training *training = &self->training;
    mrf_free(self->memory);
    self->memory = NULL;
    if (!(self->memory = mrf_allocate_zeroed(lay_out(self), 1)))
        return mrf_out_of_memory(error);
    lay_out(self);
    self->base.matrix_count = 0;
    self->packed.cascade = self->cascade;
    self->packed.isa = training->isa;
    self->base.parameter_count = self->cascade->weight_count;
    self->base.first_version_count = self->cascade->stage_weight_count;
    self->stage_bytes = mrf_cascade_gradient_bytes(self->cascade, training->side);
    self->base.scratch_bytes = self->stage_bytes + mrf_survey_lesson_bytes(mrf_upload_side(training->side));
    memcpy(self->base.parameters, self->cascade->weights, self->cascade->weight_count * sizeof(float));

    mrf_random random = mrf_random_stream(~training->seed, 0);
    for (int i = 0; i < self->cascade->shape.stage_count; i++) {
        const mrf_stage *stage = &self->cascade->stages[i];
        if (is_trained)
            mrf_stage_parameters_from(stage, self->cascade->weights, self->base.parameters);
        else
            mrf_stage_start(stage, &random, self->base.parameters);
        for (const mrf_tensor *tensor = stage->tensors; tensor < stage->tensors + MRF_PRODUCTS; tensor++)
            self->matrices[self->base.matrix_count++] =
                (mrf_matrix_block){tensor->offset, tensor->rows, tensor->columns};
    }
    start_survey(self, training, &random);
    return true;
}

static bool narrow(mrf_learner *learner, const float *squares, mrf_error *error) {
    cascade_learner *self = (cascade_learner *)learner;
    mrf_cascade *wide = self->cascade;
    self->cascade = mrf_cascade_narrowed(wide, &self->training.shape, squares, error);
    self->training.survey = mrf_cascade_survey(self->cascade);
    learner->narrow = NULL;
    mrf_cascade_free(wide);
    return self->cascade && adopt_cascade(self, true, error);
}

static bool set_up(cascade_learner *self, const mrf_cascade_training *training, mrf_error *error) {
    const mrf_model from = training->from ? *training->from : (mrf_model){0};
    const bool is_grey = training->shape.channels == 1;
    const mrf_cascade *start = is_grey ? from.grey : from.colour, *other = is_grey ? from.colour : from.grey;
    if (training->side % MRF_CELL)
        return mrf_fail(error, MRF_INVALID, "a cascade's 'patch' must be a multiple of %d", MRF_CELL);
    self->cascade = start ? mrf_cascade_deepened(start, training->added_stages, error)
                          : mrf_cascade_new(&training->shape, error);
    if (!self->cascade || (other && !(self->other_part = mrf_cascade_copy(other, error))))
        return false;
    self->training = *training;
    if (start && training->narrows) {
        self->base.narrow = narrow;
        self->training.shape.hidden = start->shape.hidden;
        if (!mrf_cascade_can_narrow(self->cascade, &training->shape, error))
            return false;
    }
    return adopt_cascade(self, start, error);
}

mrf_learner *mrf_cascade_learner_new(const mrf_cascade_training *training, mrf_error *error) {
    cascade_learner *self = calloc(1, sizeof *self);
    if (!self) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    self->base = (mrf_learner){.channels = training->shape.channels,
                               .finds_noise = true,
                               .matrices = self->matrices,
                               .prepare = prepare,
                               .gradient = gradient_of,
                               .finish_gradient = finish_gradient,
                               .build_model = build_model,
                               .free = release};
    if (set_up(self, training, error))
        return &self->base;
    release(&self->base);
    return NULL;
}
