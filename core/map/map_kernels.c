#include "core/map/kernels.h"
#include "core/simd/exponential.h"

#include <math.h>

/* As many vectors side by side as leave registers for the sums of all outputs. */
#define WIDE (MRF_REGISTERS / 8)
#define LARGEST_SQUARE 1e20F

/* `outputs` and `vectors` are constants at each call, so that the sums stay in registers. */
MRF_INLINE void apply_block(const mrf_stencil *stencil, const mrf_stencil_rows *rows, int x, int outputs,
                            int vectors) {
    const ptrdiff_t pitch = rows->output_pitch, first = stencil->first_output * pitch + x;
    float *output = rows->output + first;
    const float *factors = rows->factors, *coefficients = stencil->coefficients;
    mrf_vector sums[MRF_STENCIL_OUTPUTS * WIDE];
    /* A tile's weights outgrow the near caches. They arrive while the sums are formed. */
    for (int i = 0; factors && i < outputs; i++)
        for (int ahead = 0; ahead < vectors * MRF_LANES; ahead += MRF_ROW_STEP)
            __builtin_prefetch(factors + first + i * pitch + ahead);
    MRF_UNROLL
    for (int i = 0; i < outputs * vectors; i++)
        sums[i] =
            rows->adds ? mrf_load(output + i / vectors * pitch + i % vectors * MRF_LANES) : mrf_splat(0);
    for (int t = 0; t < stencil->term_count; t++, coefficients += outputs) {
        const float *input =
            rows->input + stencil->terms[t].row * rows->input_pitch + stencil->terms[t].column + x;
        mrf_vector values[2 * WIDE];
        MRF_UNROLL
        for (int v = 0; v < vectors; v++)
            values[v] = mrf_load(input + v * MRF_LANES);
        MRF_UNROLL
        for (int i = 0; i < outputs * vectors; i++)
            sums[i] += coefficients[i / vectors] * values[i % vectors];
    }
    MRF_UNROLL
    for (int i = 0; i < outputs * vectors; i++) {
        const ptrdiff_t at = i / vectors * pitch + i % vectors * MRF_LANES;
        mrf_store(output + at, factors ? sums[i] * mrf_load(factors + first + at) : sums[i]);
    }
}

MRF_INLINE void apply_row(const mrf_stencil *stencil, const mrf_stencil_rows *rows, int outputs) {
    int x = 0;
    for (; outputs <= MRF_SPARSE_OUTPUTS && x + 2 * WIDE * MRF_LANES <= rows->length;
         x += 2 * WIDE * MRF_LANES)
        apply_block(stencil, rows, x, outputs, 2 * WIDE);
    for (; x + WIDE * MRF_LANES <= rows->length; x += WIDE * MRF_LANES)
        apply_block(stencil, rows, x, outputs, WIDE);
    for (; x < rows->length; x += MRF_LANES)
        apply_block(stencil, rows, x, outputs, 1);
}

static void apply_stencil(const mrf_stencil *shared_stencil, const mrf_stencil_rows *shared_rows) {
    /* Copies, which the compiler knows that no store changes. */
    const mrf_stencil stencil = *shared_stencil;
    const mrf_stencil_rows rows = *shared_rows;
    MRF_UNROLL
    for (int outputs = 1; outputs <= MRF_STENCIL_OUTPUTS; outputs++)
        if (outputs == stencil.output_count)
            apply_row(&stencil, &rows, outputs);
}

/* The mean precision of a mixture's scales, given the squared response. */
MRF_INLINE mrf_vector mixture_weight(const mrf_potential *mixture, const float *log_heights,
                                     mrf_vector square) {
    mrf_vector logs[MRF_MAX_SCALES], largest = mrf_splat(-INFINITY), density = {0}, moment = {0};
    for (int j = 0; j < mixture->scale_count; j++) {
        logs[j] = log_heights[j] - 0.5F * mixture->precisions[j] * square;
        largest = mrf_vector_max(largest, logs[j]);
    }
    for (int j = 0; j < mixture->scale_count; j++) {
        const mrf_vector share = mrf_vector_exp(logs[j] - largest);
        density += share;
        moment += share * mixture->precisions[j];
    }
    return moment / density;
}

static void weigh(const mrf_potential *potential, float gain, float strength, int count, int length,
                  float *responses, float *weights) {
    static const float lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const mrf_potential_kind kind = potential->kind;
    const float inner = kind == MRF_GSM ? gain * gain : gain * gain * potential->beta * potential->beta;
    const float exponent = kind == MRF_LAPLACIAN ? potential->exponent : 2;
    const float outer = strength * inner * (kind == MRF_GSM ? 1 : exponent * potential->alpha);
    float log_heights[MRF_MAX_SCALES];
    for (int j = 0; kind == MRF_GSM && j < potential->scale_count; j++)
        log_heights[j] = logf(potential->proportions[j] * sqrtf(potential->precisions[j]));
    for (int x = 0; x < length; x += MRF_LANES) {
        const mrf_vector response = mrf_load(responses + x);
        const mrf_vector square = mrf_vector_min(inner * response * response, mrf_splat(LARGEST_SQUARE));
        mrf_vector weight;
        if (kind == MRF_LORENTZIAN)
            weight = outer / (1 + square);
        else if (kind == MRF_LAPLACIAN)
            weight = outer * mrf_vector_exp((exponent / 2 - 1) * mrf_vector_log(1 + square));
        else
            weight = outer * mixture_weight(potential, log_heights, square);
        if (x + MRF_LANES > count)
            weight = mrf_select(mrf_load(lane_numbers) < (float)(count - x), weight, mrf_splat(0));
        mrf_store(weights + x, weight);
        mrf_store(responses + x, weight * response);
    }
}

static void invert_bound(const float *precision, float *bound, int length, float *rates) {
    for (int x = 0; x < length; x += MRF_LANES) {
        mrf_store(rates + x, 1 / (mrf_load(precision + x) + mrf_load(bound + x) + 1e-30F));
        mrf_store(bound + x, mrf_splat(0));
    }
}

static void advance(const mrf_advance_rows *shared_rows) {
    const mrf_advance_rows rows = *shared_rows;
    for (int x = 0; x < rows.length; x += MRF_LANES) {
        const mrf_vector current = mrf_load(rows.current + x);
        const mrf_vector residual = mrf_load(rows.precision + x) * (mrf_load(rows.observed + x) - current) -
                                    mrf_load(rows.tension + x);
        const mrf_vector move = rows.momentum * (current - mrf_load(rows.previous + x)) +
                                rows.pace * mrf_load(rows.rates + x) * residual;
        mrf_store(rows.next + x, current + move);
        mrf_store(rows.tension + x, mrf_splat(0));
    }
}

MRF_INLINE float sum_across(const float *pixel) {
    return pixel[-1] + 2 * pixel[0] + pixel[1];
}

static void soften(const float *row, ptrdiff_t stride, int width, float blur, float *restrict softened) {
    for (int x = 1; x < width - 1; x++) {
        const float sum =
            sum_across(row + x - stride) + 2 * sum_across(row + x) + sum_across(row + x + stride);
        softened[x] = row[x] + blur * (sum / 16 - row[x]);
    }
}

const mrf_map_kernels MRF_KERNELS(mrf_map_kernels) = {apply_stencil, weigh, invert_bound, advance, soften};
