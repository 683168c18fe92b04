#include "core/vml/unroll.h"

#include "core/base/numbers.h"
#include "core/map/relaxation.h"
#include "core/vml/kernels.h"

#include <complex.h>
#include <math.h>
#include <string.h>

typedef struct {
    const mrf_unrolling *plan;
    const mrf_vml_kernels *kernels;
    mrf_relaxation solver;
    float *observed, *tape;   /* the tape has every iterate */
    float *newer, *older, *u; /* see mrf_vml_kernels.retreat */
    float *of_u, *weight_gradient, *tap_sums;
    size_t tap_sum_count;
    mrf_weight_gradient experts[MRF_MAX_EXPERTS];
    double log_rate;
} unrolling;

static int sweep_count(const mrf_unrolling *plan) {
    return plan->tuning.steps * plan->tuning.iterations;
}

static int padded_taps(const mrf_bank *bank) {
    return mrf_round_up((bank->reach + 1) * (bank->reach + 1), MRF_TAP_BLOCK);
}

static void lay_out(unrolling *work, const mrf_unrolling *plan, mrf_arena *arena) {
    *work =
        (unrolling){.plan = plan,
                    .kernels = mrf_vml_kernels_for(plan->isa),
                    .solver = mrf_relaxation_lay_out(plan->bank, plan->isa, plan->side, plan->side, arena)};
    const mrf_relaxation *solver = &work->solver;
    float **planes[] = {&work->observed, &work->newer, &work->older, &work->u};
    for (size_t i = 0; i < MRF_COUNT(planes); i++)
        *planes[i] = mrf_relaxation_take_plane(solver, arena);
    work->tape = mrf_arena_take(arena, solver->plane_floats * (sweep_count(plan) + 1), sizeof(float));
    work->of_u = mrf_relaxation_take_cliques(solver, 1, arena);
    work->weight_gradient = mrf_relaxation_take_cliques(solver, plan->side, arena);
    work->tap_sum_count = (size_t)mrf_round_up(plan->bank->prior->expert_count, MRF_EXPERT_BLOCK) *
                          padded_taps(plan->bank) * MRF_ROW_STEP;
    work->tap_sums = mrf_arena_take(arena, work->tap_sum_count, sizeof(float));
}

size_t mrf_unrolling_bytes(const mrf_unrolling *plan) {
    mrf_arena arena = {0};
    lay_out(&(unrolling){0}, plan, &arena);
    return arena.used;
}

static float *iterate(const unrolling *work, int sweeps) {
    return work->tape + (size_t)mrf_max(sweeps, 0) * work->solver.plane_floats;
}

static void run_forward(unrolling *work, const mrf_example *example) {
    const mrf_unrolling *plan = work->plan;
    mrf_relaxation *solver = &work->solver;
    mrf_relaxation_clear(solver);
    mrf_relaxation_tune(solver, plan->tuning, false);
    for (size_t y = 0; y < (size_t)plan->side; y++)
        memcpy(work->observed + y * solver->stride, example->noisy + y * plan->side,
               plan->side * sizeof(float));
    mrf_relaxation_start(solver, work->observed, plan->tuning.blur, iterate(work, 0));
    for (int k = 0; k < sweep_count(plan); k++) {
        mrf_example_give_way(example);
        mrf_relaxation_sweep(solver, k % plan->tuning.iterations, work->observed, iterate(work, k - 1),
                             iterate(work, k), iterate(work, k + 1));
    }
}

/* The loss is log(1 + e/e₀) for the mean squared error e inside a margin, with e₀ about half of what is usual
 * at the level of noise. Like the mean PSNR, it gives all levels, and smooth and busy pictures, a like say.
 */
static double start_backward(const unrolling *work, const float *clean) {
    const int side = work->plan->side, margin = mrf_min(work->plan->bank->reach, side / 4);
    const float *result = iterate(work, sweep_count(work->plan));
    double squares = 0;
    for (int y = margin; y < side - margin; y++)
        for (int x = margin; x < side - margin; x++) {
            const size_t at = (size_t)y * work->solver.stride + x;
            work->newer[at] = result[at] - clean[y * side + x];
            squares += work->newer[at] * work->newer[at];
        }
    const double usual = 0.7 * pow(work->plan->tuning.sigma, 1.3) * pow(side - 2 * margin, 2);
    for (size_t i = 0; i < work->solver.plane_floats; i++)
        work->newer[i] *= (float)(2 / (usual + squares));
    return log1p(squares / usual);
}

static float curvature_of(const mrf_relaxation *solver, int expert) {
    const float scale = solver->tuning.gain * solver->bank->prior->experts[expert].potential.beta;
    return scale * scale;
}

static float peak_of(const mrf_relaxation *solver, int expert) {
    return 2 * solver->strength * solver->bank->prior->experts[expert].potential.alpha *
           curvature_of(solver, expert);
}

static void retrace_row(unrolling *work, const float *x, int y, bool set_weights) {
    const mrf_relaxation *solver = &work->solver;
    const int experts = solver->bank->prior->expert_count;
    mrf_relaxation_filter(solver, work->u, y, NULL, work->of_u);
    mrf_relaxation_filter(solver, x, y, NULL, solver->responses);
    for (int i = 0; i < (set_weights ? experts : 1); i++) {
        const size_t run = (size_t)i * solver->pitch;
        const mrf_retrace_rows rows = {work->of_u + run, solver->responses + run,
                                       mrf_relaxation_weights(solver, y) + run,
                                       work->weight_gradient + y * solver->clique_row_floats + run,
                                       solver->stride + (set_weights ? 0 : (experts - 1) * solver->pitch)};
        if (set_weights)
            work->kernels->retrace_weighing(&rows, peak_of(solver, i), curvature_of(solver, i),
                                            &work->experts[i]);
        else
            work->kernels->retrace(&rows);
    }
    mrf_relaxation_spread(solver, &solver->bank->transposed, work->of_u, y, work->older);
    const size_t row = (size_t)y * solver->stride;
    if (work->plan->wants_taps)
        work->kernels->correlate(&(mrf_correlation_rows){{work->of_u, solver->responses},
                                                         {x + row, work->u + row},
                                                         solver->pitch,
                                                         solver->stride,
                                                         experts,
                                                         solver->bank->reach + 1,
                                                         work->tap_sums});
}

static void run_backward(unrolling *work, const mrf_example *example) {
    const mrf_relaxation *solver = &work->solver;
    const int iterations = work->plan->tuning.iterations;
    for (int k = sweep_count(work->plan) - 1; k >= 0; k--) {
        mrf_example_give_way(example);
        const int iteration = k % iterations;
        for (int y = 0; iteration == iterations - 1 && y < solver->height; y++)
            mrf_relaxation_weigh(solver, iterate(work, k - iteration), y);
        const mrf_chebyshev coefficients = mrf_chebyshev_at(iteration);
        work->log_rate += work->kernels->retreat(
            (const float *[]){iterate(work, k - 1), iterate(work, k), iterate(work, k + 1)},
            coefficients.momentum, coefficients.pace * solver->rate, (size_t)solver->height * solver->stride,
            work->newer, work->older, work->u);
        for (int y = 0; y < solver->height; y++)
            retrace_row(work, iterate(work, k), y, iteration == 0);
        float *finished = work->older;
        work->older = work->newer;
        work->newer = finished;
    }
}

/* The start is linear in the blur. */
static double blur_gradient(const unrolling *work) {
    mrf_relaxation_start(&work->solver, work->observed, 1, work->u);
    double sum = 0;
    for (size_t i = 0; i < work->solver.plane_floats; i++)
        sum += work->newer[i] * (work->u[i] - work->observed[i]);
    return sum;
}

/* Besides through the weights, an expert acts through the rate, 1 / (1 + margin·Σ peak·|F(ω)|²) at the
 * stiffest frequency ω. */
static void collect_expert(const unrolling *work, int index, mrf_prior_gradient *gradient) {
    const mrf_relaxation *solver = &work->solver;
    const mrf_stiffness *stiffness = &solver->bank->stiffness;
    const mrf_expert *expert = &solver->bank->prior->experts[index];
    const int taps = expert->width * expert->height;
    double complex waves[MRF_MAX_FILTER_SIDE * MRF_MAX_FILTER_SIDE], response = 0;
    for (int t = 0; t < taps; t++) {
        const int u = t % expert->width, v = t / expert->width;
        waves[t] = cexp(I * (stiffness->frequency_x * u + stiffness->frequency_y * v));
        response += expert->taps[t] * waves[t];
    }
    const double power_gradient = -work->log_rate * solver->rate * stiffness->margin * peak_of(solver, index);
    gradient->log_alpha[index] =
        work->experts[index].log_peak + power_gradient * creal(response * conj(response));
    gradient->log_beta[index] = 2 * (gradient->log_alpha[index] + work->experts[index].log_curvature);
    for (int t = 0; work->plan->wants_taps && t < taps; t++) {
        double sum = 2 * power_gradient * creal(conj(response) * waves[t]);
        for (int lane = 0; lane < MRF_ROW_STEP; lane++)
            sum += work->tap_sums[(index * padded_taps(solver->bank) + t) * MRF_ROW_STEP + lane];
        gradient->taps[index * taps + t] = (float)sum;
    }
}

double mrf_unroll(const mrf_unrolling *plan, const mrf_example *example, mrf_prior_gradient *gradient,
                  void *scratch) {
    unrolling work;
    mrf_arena arena = {.base = scratch};
    lay_out(&work, plan, &arena);
    memset(scratch, 0, arena.used);
    run_forward(&work, example);
    const double loss = start_backward(&work, example->clean);
    run_backward(&work, example);
    gradient->blur = blur_gradient(&work);
    for (int i = 0; i < plan->bank->prior->expert_count; i++)
        collect_expert(&work, i, gradient);
    return loss;
}
