#include "core/cascade/expert.h"

#include "core/cascade/condition.h"
#include "core/simd/vector.h"

/* A 3×3 filter that slides along a window, for one vector of groups. It loads each input once, and keeps
 * what that adds to the next two outputs. */
typedef struct {
    mrf_vector taps[3][3];
    mrf_vector here, next;
    const float *rows[3];
    size_t step, end;
} slider;

MRF_INLINE mrf_vector add_column(const slider *filter, int column, const mrf_vector inputs[3],
                                 mrf_vector sum) {
    MRF_UNROLL
    for (int row = 0; row < 3; row++)
        sum += filter->taps[row][column] * inputs[row];
    return sum;
}

/* Takes in the column at `at`, and returns the output of the cell before it. */
MRF_INLINE mrf_vector slide(slider *filter, size_t at) {
    if (__builtin_expect(at == filter->end, 0))
        return filter->here;
    const mrf_vector inputs[3] = {mrf_load(filter->rows[0] + at), mrf_load(filter->rows[1] + at),
                                  mrf_load(filter->rows[2] + at)};
    const mrf_vector output = add_column(filter, 2, inputs, filter->here);
    filter->here = add_column(filter, 1, inputs, filter->next);
    filter->next = add_column(filter, 0, inputs, mrf_splat(0));
    return output;
}

MRF_INLINE slider start_slider(mrf_window window, const float *taps, size_t group, const bool flips) {
    slider filter = {.step = (size_t)window.groups, .end = (size_t)window.count * window.groups};
    MRF_UNROLL
    for (size_t tap = 0; tap < 9; tap++) {
        filter.taps[tap / 3][tap % 3] = mrf_load(taps + (flips ? 8 - tap : tap) * filter.step + group);
        filter.rows[tap / 3] = window.rows[tap / 3] + group;
    }
    slide(&filter, 0);
    return filter;
}

MRF_INLINE const float *guide_of(mrf_guide_run guides, int cell) {
    return guides.blocks + (size_t)((guides.first + cell) >> guides.shift) * MRF_GUIDE_FLOATS;
}

static void scale_product(const float *a, const float *b, const float *scales, int cells, int width,
                          float *result) {
    for (size_t column = 0; column < (size_t)width; column += MRF_LANES) {
        const mrf_vector scale = mrf_load(scales + column);
        for (size_t at = column; at < (size_t)cells * width; at += width)
            mrf_store(result + at, scale * mrf_load(a + at) * mrf_load(b + at));
    }
}

static void weigh(mrf_window energy, const float *pool, const float *beta, mrf_guide_run guides,
                  float *weights) {
    for (size_t group = 0; group < (size_t)energy.groups; group += MRF_LANES) {
        slider filter = start_slider(energy, pool, group, false);
        const mrf_vector scale = mrf_load(beta + group);
        for (int cell = 0; cell < energy.count; cell++) {
            const mrf_vector pooled = slide(&filter, (cell + 1) * filter.step);
            const float precision = guide_of(guides, cell)[MRF_GUIDE_PRECISION];
            mrf_store(weights + 2 * filter.step * cell + group, 1 / (1 + scale * precision * pooled));
        }
    }
}

MRF_INLINE void consult_with(mrf_window mixed, const float *context, const float *bias, const float *guidance,
                             mrf_guide_run guides, const int guide_count, float *weights) {
    for (size_t group = 0; group < (size_t)mixed.groups; group += MRF_LANES) {
        slider filter = start_slider(mixed, context, group, false);
        const mrf_vector offset = mrf_load(bias + group);
        mrf_vector slopes[MRF_GUIDE_FLOATS];
        for (int i = 0; i < guide_count; i++)
            slopes[i] = mrf_load(guidance + i * filter.step + group);
        for (int cell = 0; cell < mixed.count; cell++) {
            const float *guide = guide_of(guides, cell) + MRF_GUIDE_BRIGHTNESS;
            mrf_vector sum = offset;
            for (int i = 0; i < guide_count; i++)
                sum += guide[i] * slopes[i];
            sum += slide(&filter, (cell + 1) * filter.step);
            mrf_store(weights + (2 * cell + 1) * filter.step + group, mrf_vector_max(sum, mrf_splat(0)));
        }
    }
}

static void consult(mrf_window mixed, const float *context, const float *bias, const float *guidance,
                    mrf_guide_run guides, float *weights) {
    if (guides.count == mrf_guide_count(1))
        consult_with(mixed, context, bias, guidance, guides, mrf_guide_count(1), weights);
    else
        consult_with(mixed, context, bias, guidance, guides, mrf_guide_count(3), weights);
}

const mrf_expert_kernels MRF_KERNELS(mrf_expert_kernels) = {scale_product, weigh, consult};

MRF_INLINE void add_to(float *sum, mrf_vector term) {
    mrf_store(sum, mrf_load(sum) + term);
}

static void back_force(float *d_force, const float *w, const float *r, const float *alpha, int cells,
                       int filters, float *d_r, float *d_log_alpha) {
    for (size_t column = 0; column < (size_t)filters; column += MRF_LANES) {
        const mrf_vector scale = mrf_load(alpha + column);
        mrf_vector sum = {0};
        for (size_t at = column; at < (size_t)cells * filters; at += filters) {
            const mrf_vector scaled = scale * mrf_load(d_force + at), d_w = scaled * mrf_load(r + at),
                             weight = mrf_load(w + at);
            mrf_store(d_force + at, d_w);
            mrf_store(d_r + at, scaled * weight);
            sum += d_w * weight;
        }
        add_to(d_log_alpha + column, sum);
    }
}

static void back_square(const float *d_square, const float *r, const float *gamma, int cells, int filters,
                        float *d_r, float *d_log_gamma) {
    for (size_t column = 0; column < (size_t)filters; column += MRF_LANES) {
        const mrf_vector scale = mrf_load(gamma + column);
        mrf_vector sum = {0};
        for (size_t at = column; at < (size_t)cells * filters; at += filters) {
            const mrf_vector response = mrf_load(r + at), half = scale * response * mrf_load(d_square + at);
            add_to(d_r + at, 2 * half);
            sum += half * response;
        }
        add_to(d_log_gamma + column, sum);
    }
}

static void back_consult(const float *d_weights, const float *weights, mrf_guide_run guides, int cells,
                         int groups, float *d_filtered, float *d_bias, float *d_guidance) {
    enum { MOST = MRF_GUIDE_FLOATS - MRF_GUIDE_BRIGHTNESS };
    const size_t step = (size_t)groups;
    for (size_t group = 0; group < step; group += MRF_LANES) {
        mrf_vector sum = {0}, guided[MOST] = {{0}};
        for (int cell = 0; cell < cells; cell++) {
            const size_t at = (2 * cell + 1) * step + group;
            const mrf_vector passed =
                mrf_select(mrf_load(weights + at) > 0, mrf_load(d_weights + at), mrf_splat(0));
            mrf_store(d_filtered + cell * step + group, passed);
            sum += passed;
            MRF_UNROLL
            for (int i = 0; i < MOST; i++)
                if (i < guides.count)
                    guided[i] += guide_of(guides, cell)[MRF_GUIDE_BRIGHTNESS + i] * passed;
        }
        add_to(d_bias + group, sum);
        MRF_UNROLL
        for (int i = 0; i < MOST; i++)
            if (i < guides.count)
                add_to(d_guidance + i * step + group, guided[i]);
    }
}

/* With z = β p pooled and u = 1 / (1 + z): du/dz = −u², and z du/dz = u (u − 1). */
static void back_weigh(const float *d_weights, const float *weights, const float *beta, mrf_guide_run guides,
                       int cells, int groups, float *d_pooled, float *d_log_beta) {
    const size_t step = (size_t)groups;
    for (size_t group = 0; group < step; group += MRF_LANES) {
        const mrf_vector scale = -mrf_load(beta + group);
        mrf_vector sum = {0};
        for (int cell = 0; cell < cells; cell++) {
            const size_t at = cell * step + group, wide_at = at + cell * step;
            const mrf_vector u = mrf_load(weights + wide_at),
                             d_log_u = u * (mrf_load(d_weights + wide_at) + mrf_load(d_pooled + at));
            mrf_store(d_pooled + at, d_log_u * u * scale * guide_of(guides, cell)[MRF_GUIDE_PRECISION]);
            sum += d_log_u * (u - 1);
        }
        add_to(d_log_beta + group, sum);
    }
}

static void back_filter(mrf_window d_output, const float *input, const float *taps, float *d_input,
                        float *d_taps) {
    for (size_t group = 0; group < (size_t)d_output.groups; group += MRF_LANES) {
        slider filter = start_slider(d_output, taps, group, true);
        /* An input to the left of an output met it through the left column of taps, and so on. */
        mrf_vector sums[3][3] = {{{0}}}, inputs[3] = {{0}, {0}, mrf_load(input + group)};
        for (size_t at = 0; at < filter.end; at += filter.step) {
            mrf_store(d_input + at + group, slide(&filter, at + filter.step));
            inputs[0] = inputs[1];
            inputs[1] = inputs[2];
            inputs[2] =
                at + filter.step < filter.end ? mrf_load(input + at + filter.step + group) : mrf_splat(0);
            MRF_UNROLL
            for (int tap = 0; tap < 9; tap++)
                sums[tap / 3][tap % 3] += mrf_load(filter.rows[2 - tap / 3] + at) * inputs[tap % 3];
        }
        MRF_UNROLL
        for (size_t tap = 0; tap < 9; tap++)
            add_to(d_taps + tap * filter.step + group, sums[tap / 3][tap % 3]);
    }
}

const mrf_expert_gradient_kernels MRF_KERNELS(mrf_expert_gradient_kernels) = {
    back_force, back_square, back_consult, back_weigh, back_filter};
