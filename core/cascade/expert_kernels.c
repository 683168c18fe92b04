#include "core/cascade/expert.h"

#include "core/cascade/cascade.h"
#include "core/cascade/condition.h"
#include "core/simd/exponential.h"

#define LARGEST_LOG_GAIN 20.0F

enum { STEP = MRF_CASCADE_WIDTH_STEP, STEP_VECTORS = STEP / MRF_LANES, SPAN = 4 };

/* One step of groups in a few cells side by side, which lie in one block. */
typedef struct {
    int cell; /* in the run */
    size_t group;
    mrf_vector sums[SPAN][STEP_VECTORS];
} span;

#define FOR_SUMS(cells, x, i)                                                                                \
    MRF_UNROLL                                                                                               \
    for (size_t x = 0; (x) < (cells); (x)++)                                                                 \
        MRF_UNROLL                                                                                           \
    for (size_t i = 0; (i) < STEP_VECTORS; (i)++)

/* Adds a 3×3 filter's output. Each sum has its terms in the same order, however many cells there are. */
MRF_INLINE void add_filtered(const mrf_window *window, const float *taps, const bool flips,
                             const size_t groups, const int cells, span *at) {
    const int first = window->first + at->cell;
    const bool has_left = first > 0, has_right = first + cells < window->count;
    MRF_UNROLL
    for (size_t part = 0; part < 3 * (size_t)STEP_VECTORS; part++) {
        const size_t row = part / STEP_VECTORS, i = part % STEP_VECTORS, group = at->group + i * MRF_LANES;
        const float *inputs = window->rows[row] + first * groups + group;
        mrf_vector tap[3];
        MRF_UNROLL
        for (size_t column = 0; column < 3; column++)
            tap[column] = mrf_load(taps + (flips ? 8 - 3 * row - column : 3 * row + column) * groups + group);
        MRF_UNROLL
        for (int x = -1; x <= cells; x++) {
            const mrf_vector input = __builtin_expect((x >= 0 || has_left) && (x < cells || has_right), 1)
                                         ? mrf_load(inputs + x * (ptrdiff_t)groups)
                                         : mrf_splat(0);
            MRF_UNROLL
            for (int column = 0; column < 3; column++)
                if (x + 1 - column >= 0 && x + 1 - column < cells)
                    at->sums[x + 1 - column][i] += tap[column] * input;
        }
    }
}

typedef struct {
    mrf_window window;
    const float *taps, *guidance;
    mrf_run_noise noise;
    float *result;
} filtering;

typedef void span_step(const filtering *job, size_t groups, int cells, span *at);

MRF_INLINE void by_spans_of(const filtering *job, const size_t groups, span_step *step) {
    for (int cell = 0; cell < job->noise.count;) {
        const bool is_whole = (job->noise.gains.first + cell) % SPAN == 0 && cell + SPAN <= job->noise.count;
        for (size_t group = 0; is_whole && group < groups; group += STEP)
            step(job, groups, SPAN, &(span){cell, .group = group});
        for (size_t group = 0; !is_whole && group < groups; group += STEP)
            step(job, groups, 1, &(span){cell, .group = group});
        cell += is_whole ? SPAN : 1;
    }
}

/* The usual width is known to the compiler, which spares it the addresses. */
MRF_INLINE void by_spans(filtering job, span_step *step) {
    if (job.window.groups == 2 * STEP)
        by_spans_of(&job, 2 * (size_t)STEP, step);
    else
        by_spans_of(&job, (size_t)job.window.groups, step);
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

MRF_INLINE void weigh_span(const filtering *job, const size_t groups, const int cells, span *at) {
    add_filtered(&job->window, job->taps, false, groups, cells, at);
    const float *beta = mrf_shared_at(job->noise.gains, at->cell) + places_in(&job->noise).beta + at->group;
    FOR_SUMS ((size_t)cells, x, i) {
        const float precision = mrf_shared_at(job->noise.guides, at->cell + (int)x)[MRF_GUIDE_PRECISION];
        mrf_store(job->result + 2 * groups * (at->cell + x) + at->group + i * MRF_LANES,
                  mrf_rough_inverse(1 + mrf_load(beta + i * MRF_LANES) * precision * at->sums[x][i]));
    }
}

static void weigh(mrf_window energy, const float *pool, const mrf_run_noise *noise, float *weights) {
    by_spans((filtering){energy, pool, NULL, *noise, weights}, weigh_span);
}

MRF_INLINE void consult_span(const filtering *job, const size_t groups, const int cells, span *at) {
    const float *bias = mrf_shared_at(job->noise.gains, at->cell) + places_in(&job->noise).bias + at->group;
    const float *guides[SPAN];
    FOR_SUMS ((size_t)cells, x, i) {
        at->sums[x][i] = mrf_load(bias + i * MRF_LANES);
        guides[x] = mrf_shared_at(job->noise.guides, at->cell + (int)x) + MRF_GUIDE_BRIGHTNESS;
    }
    for (size_t guide = 0; guide < (size_t)job->noise.guide_count; guide++)
        FOR_SUMS ((size_t)cells, x, i)
            at->sums[x][i] +=
                guides[x][guide] * mrf_load(job->guidance + guide * groups + at->group + i * MRF_LANES);
    add_filtered(&job->window, job->taps, false, groups, cells, at);
    FOR_SUMS ((size_t)cells, x, i)
        mrf_store(job->result + (2 * (at->cell + x) + 1) * groups + at->group + i * MRF_LANES,
                  mrf_vector_max(at->sums[x][i], mrf_splat(0)));
}

static void consult(mrf_window mixed, const float *context, const float *guidance, const mrf_run_noise *noise,
                    float *weights) {
    by_spans((filtering){mixed, context, guidance, *noise, weights}, consult_span);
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

MRF_INLINE void back_span(const filtering *job, const size_t groups, const int cells, span *at) {
    add_filtered(&job->window, job->taps, true, groups, cells, at);
    FOR_SUMS ((size_t)cells, x, i)
        mrf_store(job->result + groups * (at->cell + x) + at->group + i * MRF_LANES, at->sums[x][i]);
}

static void back_filter(mrf_window d_output, const float *input, const float *taps, float *d_input,
                        float *d_taps) {
    by_spans((filtering){d_output, taps, .noise.count = d_output.count, .result = d_input}, back_span);
    const size_t step = (size_t)d_output.groups, end = step * d_output.count;
    for (size_t group = 0; group < step; group += MRF_LANES) {
        /* An input to the left of an output met it through the left column of taps, and so on. */
        mrf_vector sums[3][3] = {{{0}}}, inputs[3] = {{0}, {0}, mrf_load(input + group)};
        for (size_t at = 0; at < end; at += step) {
            inputs[0] = inputs[1];
            inputs[1] = inputs[2];
            inputs[2] = at + step < end ? mrf_load(input + at + step + group) : mrf_splat(0);
            MRF_UNROLL
            for (int tap = 0; tap < 9; tap++)
                sums[tap / 3][tap % 3] += mrf_load(d_output.rows[2 - tap / 3] + at + group) * inputs[tap % 3];
        }
        MRF_UNROLL
        for (size_t tap = 0; tap < 9; tap++)
            add_to(d_taps + tap * step + group, sums[tap / 3][tap % 3]);
    }
}

const mrf_expert_gradient_kernels MRF_KERNELS(mrf_expert_gradient_kernels) = {
    back_force, back_square, back_consult, back_weigh, back_filter};
