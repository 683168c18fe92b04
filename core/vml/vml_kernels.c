#include "core/base/numbers.h"
#include "core/simd/vector.h"
#include "core/vml/kernels.h"

#define EXPERTS (MRF_REGISTERS / 8) /* divides MRF_EXPERT_BLOCK */

static void retrace(const mrf_retrace_rows *shared_rows) {
    const mrf_retrace_rows rows = *shared_rows;
    for (int x = 0; x < rows.length; x += MRF_LANES) {
        const mrf_vector of_u = mrf_load(rows.of_u + x), of_x = mrf_load(rows.of_x + x);
        const mrf_vector weight = mrf_load(rows.weights + x);
        mrf_store(rows.weight_gradient + x, mrf_load(rows.weight_gradient + x) + of_u * of_x);
        mrf_store(rows.of_u + x, weight * of_u);
        mrf_store(rows.of_x + x, weight * of_x);
    }
}

static void retrace_weighing(const mrf_retrace_rows *shared_rows, float peak, float curvature,
                             mrf_weight_gradient *gradient) {
    const mrf_retrace_rows rows = *shared_rows;
    mrf_vector log_peak = {0}, log_curvature = {0};
    for (int x = 0; x < rows.length; x += MRF_LANES) {
        const mrf_vector of_u = mrf_load(rows.of_u + x), of_x = mrf_load(rows.of_x + x);
        const mrf_vector weight = mrf_load(rows.weights + x);
        const mrf_vector log_weight = (mrf_load(rows.weight_gradient + x) + of_u * of_x) * weight;
        /* log w falls with log curvature by c·r²·w/peak, and with r by 2c·r·w/peak. */
        const mrf_vector fall = log_weight * weight * (curvature / peak) * of_x;
        log_peak += log_weight;
        log_curvature -= fall * of_x;
        mrf_store(rows.weight_gradient + x, mrf_splat(0));
        mrf_store(rows.of_u + x, weight * of_u - 2 * fall);
        mrf_store(rows.of_x + x, weight * of_x);
    }
    gradient->log_peak += mrf_sum_lanes(log_peak);
    gradient->log_curvature += mrf_sum_lanes(log_curvature);
}

/* Experts and taps beyond the last repeat it, into sums that nobody reads. */
MRF_INLINE void correlate_block(const mrf_correlation_rows *rows, int first_expert, const int *offsets,
                                float *sums, int sums_pitch) {
    mrf_vector block[EXPERTS * MRF_TAP_BLOCK];
    MRF_UNROLL
    for (int i = 0; i < EXPERTS * MRF_TAP_BLOCK; i++)
        block[i] = mrf_load(sums + i / MRF_TAP_BLOCK * sums_pitch + i % MRF_TAP_BLOCK * MRF_ROW_STEP);
    for (int pair = 0; pair < 2; pair++)
        for (int x = 0; x < rows->stride; x += MRF_LANES) {
            mrf_vector responses[EXPERTS];
            MRF_UNROLL
            for (int e = 0; e < EXPERTS; e++)
                responses[e] = mrf_load(rows->cliques[pair] +
                                        mrf_min(first_expert + e, rows->expert_count - 1) * rows->pitch + x);
            MRF_UNROLL
            for (int t = 0; t < MRF_TAP_BLOCK; t++) {
                const mrf_vector pixels = mrf_load(rows->planes[pair] + offsets[t] + x);
                MRF_UNROLL
                for (int e = 0; e < EXPERTS; e++)
                    block[e * MRF_TAP_BLOCK + t] += responses[e] * pixels;
            }
        }
    MRF_UNROLL
    for (int i = 0; i < EXPERTS * MRF_TAP_BLOCK; i++)
        mrf_store(sums + i / MRF_TAP_BLOCK * sums_pitch + i % MRF_TAP_BLOCK * MRF_ROW_STEP, block[i]);
}

static void correlate(const mrf_correlation_rows *shared_rows) {
    const mrf_correlation_rows rows = *shared_rows;
    const int taps = rows.side * rows.side, sums_pitch = mrf_round_up(taps, MRF_TAP_BLOCK) * MRF_ROW_STEP;
    for (int first_tap = 0; first_tap < taps; first_tap += MRF_TAP_BLOCK) {
        int offsets[MRF_TAP_BLOCK];
        for (int t = 0; t < MRF_TAP_BLOCK; t++) {
            const int tap = mrf_min(first_tap + t, taps - 1);
            offsets[t] = tap / rows.side * rows.stride + tap % rows.side;
        }
        for (int e = 0; e < rows.expert_count; e += EXPERTS)
            correlate_block(&rows, e, offsets, rows.sums + e * sums_pitch + first_tap * MRF_ROW_STEP,
                            sums_pitch);
    }
}

static double retreat(const float *const iterates[3], float momentum, float rate, size_t length, float *newer,
                      float *older, float *u) {
    const float *previous = iterates[0], *current = iterates[1], *next = iterates[2];
    mrf_vector log_rate = {0};
    for (size_t i = 0; i < length; i += MRF_LANES) {
        const mrf_vector gradient = mrf_load(newer + i), x = mrf_load(current + i);
        log_rate += gradient * (mrf_load(next + i) - x - momentum * (x - mrf_load(previous + i)));
        mrf_store(u + i, -rate * gradient);
        mrf_store(older + i, mrf_load(older + i) + (1 + momentum - rate) * gradient);
        mrf_store(newer + i, -momentum * gradient);
    }
    return mrf_sum_lanes(log_rate);
}

const mrf_vml_kernels MRF_KERNELS(mrf_vml_kernels) = {retrace, retrace_weighing, correlate, retreat};
