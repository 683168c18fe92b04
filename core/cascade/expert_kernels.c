#include "core/cascade/expert.h"

#include "core/cascade/cascade.h"
#include "core/cascade/condition.h"
#include "core/simd/exponential.h"

#define LARGEST_LOG_GAIN 20.0F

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

MRF_INLINE mrf_gain_places places_in(const mrf_run_noise *noise) {
    return mrf_gain_places_of((size_t)noise->filters, (size_t)noise->groups);
}

MRF_INLINE mrf_vector within(mrf_vector value, float limit) {
    return mrf_vector_min(mrf_vector_max(value, mrf_splat(-limit)), mrf_splat(limit));
}

MRF_INLINE float response_limit(const mrf_run_noise *noise, int cell) {
    return MRF_LARGEST_RESPONSE * mrf_shared_at(noise->guides, cell)[MRF_GUIDE_LEVEL];
}

static void exponentiate(float *gains, int rows, size_t pitch, size_t count) {
    for (int row = 0; row < rows; row++, gains += pitch)
        for (size_t i = 0; i < count; i += MRF_LANES)
            mrf_store(gains + i, mrf_vector_exp(within(mrf_load(gains + i), LARGEST_LOG_GAIN)));
}

static void square(float *r, const mrf_run_noise *given, float *result) {
    const mrf_run_noise noise = *given;
    const size_t width = (size_t)noise.filters;
    for (int cell = 0; cell < noise.count; cell++, r += width, result += width) {
        const float *gamma = mrf_shared_at(noise.gains, cell) + places_in(&noise).gamma,
                    limit = response_limit(&noise, cell);
        for (size_t first = 0; first < width; first += MRF_CASCADE_WIDTH_STEP) {
            for (size_t lane = 0; lane < MRF_CASCADE_WIDTH_STEP; lane += MRF_LANES) {
                const size_t i = first + lane;
                const mrf_vector response = within(mrf_load(r + i), limit);
                mrf_store(r + i, response);
                mrf_store(result + i, mrf_load(gamma + i) * response * response);
            }
        }
    }
}

static void force(const float *w, const float *r, const mrf_run_noise *given, float *result) {
    const mrf_run_noise noise = *given;
    const size_t width = (size_t)noise.filters;
    for (int cell = 0; cell < noise.count; cell++, w += width, r += width, result += width) {
        const float *alpha = mrf_shared_at(noise.gains, cell);
        for (size_t first = 0; first < width; first += MRF_CASCADE_WIDTH_STEP) {
            for (size_t lane = 0; lane < MRF_CASCADE_WIDTH_STEP; lane += MRF_LANES) {
                const size_t i = first + lane;
                mrf_store(result + i, mrf_load(alpha + i) * mrf_load(w + i) * mrf_load(r + i));
            }
        }
    }
}

static void weigh(mrf_window energy, const float *pool, const mrf_run_noise *given, float *weights) {
    const mrf_run_noise noise = *given;
    for (size_t group = 0; group < (size_t)energy.groups; group += MRF_LANES) {
        slider filter = start_slider(energy, pool, group, false);
        for (int cell = 0; cell < energy.count; cell++) {
            const mrf_vector pooled = slide(&filter, (cell + 1) * filter.step);
            const mrf_vector beta =
                mrf_load(mrf_shared_at(noise.gains, cell) + places_in(&noise).beta + group);
            const float precision = mrf_shared_at(noise.guides, cell)[MRF_GUIDE_PRECISION];
            mrf_store(weights + 2 * filter.step * cell + group, 1 / (1 + beta * precision * pooled));
        }
    }
}

MRF_INLINE void consult_with(mrf_window mixed, const float *context, const float *guidance,
                             mrf_run_noise noise, const int guide_count, float *weights) {
    for (size_t group = 0; group < (size_t)mixed.groups; group += MRF_LANES) {
        slider filter = start_slider(mixed, context, group, false);
        mrf_vector slopes[MRF_GUIDE_FLOATS];
        for (int i = 0; i < guide_count; i++)
            slopes[i] = mrf_load(guidance + i * filter.step + group);
        for (int cell = 0; cell < mixed.count; cell++) {
            const float *guide = mrf_shared_at(noise.guides, cell) + MRF_GUIDE_BRIGHTNESS;
            mrf_vector sum = mrf_load(mrf_shared_at(noise.gains, cell) + places_in(&noise).bias + group);
            for (int i = 0; i < guide_count; i++)
                sum += guide[i] * slopes[i];
            sum += slide(&filter, (cell + 1) * filter.step);
            mrf_store(weights + (2 * cell + 1) * filter.step + group, mrf_vector_max(sum, mrf_splat(0)));
        }
    }
}

static void consult(mrf_window mixed, const float *context, const float *guidance, const mrf_run_noise *noise,
                    float *weights) {
    if (noise->guide_count == mrf_guide_count(1))
        consult_with(mixed, context, guidance, *noise, mrf_guide_count(1), weights);
    else
        consult_with(mixed, context, guidance, *noise, mrf_guide_count(3), weights);
}

const mrf_expert_kernels MRF_KERNELS(mrf_expert_kernels) = {exponentiate, square, force, weigh, consult};

MRF_INLINE void add_to(float *sum, mrf_vector term) {
    mrf_store(sum, mrf_load(sum) + term);
}

static void back_force(float *d_force, const float *w, const float *r, const mrf_run_noise *given, float *d_r,
                       mrf_shared_run d_gains) {
    const mrf_run_noise noise = *given;
    for (int cell = 0; cell < noise.count; cell++) {
        const float *alpha = mrf_shared_at(noise.gains, cell);
        float *d_alpha = mrf_shared_at(d_gains, cell);
        for (size_t i = 0, at = (size_t)cell * noise.filters; i < (size_t)noise.filters;
             i += MRF_LANES, at += MRF_LANES) {
            const mrf_vector scaled = mrf_load(alpha + i) * mrf_load(d_force + at),
                             d_w = scaled * mrf_load(r + at), weight = mrf_load(w + at);
            mrf_store(d_force + at, d_w);
            mrf_store(d_r + at, scaled * weight);
            add_to(d_alpha + i, d_w * weight);
        }
    }
}

static void back_square(const float *d_square, const float *r, const mrf_run_noise *given, float *d_r,
                        mrf_shared_run d_gains) {
    const mrf_run_noise noise = *given;
    for (int cell = 0; cell < noise.count; cell++) {
        const float *gamma = mrf_shared_at(noise.gains, cell) + places_in(&noise).gamma,
                    limit = response_limit(&noise, cell);
        float *d_gamma = mrf_shared_at(d_gains, cell) + places_in(&noise).gamma;
        for (size_t i = 0, at = (size_t)cell * noise.filters; i < (size_t)noise.filters;
             i += MRF_LANES, at += MRF_LANES) {
            const mrf_vector response = mrf_load(r + at),
                             half = mrf_load(gamma + i) * response * mrf_load(d_square + at);
            mrf_store(d_r + at, mrf_select((response < limit) & (response > -limit),
                                           mrf_load(d_r + at) + 2 * half, mrf_splat(0)));
            add_to(d_gamma + i, half * response);
        }
    }
}

static void back_consult(const float *d_weights, const float *weights, const mrf_run_noise *given,
                         float *d_filtered, mrf_shared_run d_gains, float *d_guidance) {
    enum { MOST = MRF_GUIDE_FLOATS - MRF_GUIDE_BRIGHTNESS };
    const mrf_run_noise noise = *given;
    const size_t step = (size_t)noise.groups;
    for (size_t group = 0; group < step; group += MRF_LANES) {
        mrf_vector guided[MOST] = {{0}};
        for (int cell = 0; cell < noise.count; cell++) {
            const size_t at = (2 * cell + 1) * step + group;
            const mrf_vector passed =
                mrf_select(mrf_load(weights + at) > 0, mrf_load(d_weights + at), mrf_splat(0));
            mrf_store(d_filtered + cell * step + group, passed);
            add_to(mrf_shared_at(d_gains, cell) + places_in(&noise).bias + group, passed);
            MRF_UNROLL
            for (int i = 0; i < MOST; i++)
                if (i < noise.guide_count)
                    guided[i] += mrf_shared_at(noise.guides, cell)[MRF_GUIDE_BRIGHTNESS + i] * passed;
        }
        MRF_UNROLL
        for (int i = 0; i < MOST; i++)
            if (i < noise.guide_count)
                add_to(d_guidance + i * step + group, guided[i]);
    }
}

/* With z = β p pooled and u = 1 / (1 + z): du/dz = −u², and z du/dz = u (u − 1). */
static void back_weigh(const float *d_weights, const float *weights, const mrf_run_noise *given,
                       float *d_pooled, mrf_shared_run d_gains) {
    const mrf_run_noise noise = *given;
    const size_t step = (size_t)noise.groups;
    for (int cell = 0; cell < noise.count; cell++) {
        const float *beta = mrf_shared_at(noise.gains, cell) + places_in(&noise).beta;
        const float precision = mrf_shared_at(noise.guides, cell)[MRF_GUIDE_PRECISION];
        float *d_beta = mrf_shared_at(d_gains, cell) + places_in(&noise).beta;
        for (size_t group = 0; group < step; group += MRF_LANES) {
            const size_t at = cell * step + group, wide_at = at + cell * step;
            const mrf_vector u = mrf_load(weights + wide_at),
                             d_log_u = u * (mrf_load(d_weights + wide_at) + mrf_load(d_pooled + at));
            mrf_store(d_pooled + at, d_log_u * u * mrf_load(beta + group) * -precision);
            add_to(d_beta + group, d_log_u * (u - 1));
        }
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
