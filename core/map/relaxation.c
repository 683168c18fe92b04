#include "core/map/relaxation.h"

#include "core/base/numbers.h"

#include <math.h>
#include <string.h>

/* Chebyshev iterations are needed in proportion to the root of the condition number. */
#define ITERATIONS_PER_ROOT 0.8F
#define FEWEST_ITERATIONS 3
#define MOST_ITERATIONS 32

float *mrf_relaxation_take_plane(const mrf_relaxation *solver, mrf_arena *arena) {
    return mrf_arena_take(arena, solver->plane_floats, sizeof(float));
}

float *mrf_relaxation_take_cliques(const mrf_relaxation *solver, int rows, mrf_arena *arena) {
    float *block = mrf_arena_take(arena, (size_t)rows * solver->clique_row_floats, sizeof(float));
    return block ? block + MRF_ROW_STEP : NULL;
}

mrf_relaxation mrf_relaxation_lay_out(const mrf_bank *bank, mrf_isa isa, int width, int height,
                                      mrf_arena *arena) {
    mrf_relaxation solver = {
        .bank = bank, .kernels = mrf_map_kernels_for(isa), .width = width, .height = height};
    solver.stride = mrf_round_up(width, MRF_ROW_STEP);
    solver.pitch = solver.stride + MRF_ROW_STEP;
    solver.plane_floats = (size_t)solver.stride * (height + bank->reach + 1);
    solver.clique_row_floats = (size_t)solver.pitch * bank->prior->expert_count;
    float **planes[] = {&solver.precision, &solver.rates,       &solver.tension,
                        &solver.bound,     &solver.iterates[0], &solver.iterates[1]};
    for (size_t i = 0; i < MRF_COUNT(planes); i++)
        *planes[i] = mrf_relaxation_take_plane(&solver, arena);
    solver.responses = mrf_relaxation_take_cliques(&solver, 1, arena);
    solver.weights = mrf_relaxation_take_cliques(&solver, height, arena);
    return solver;
}

void mrf_relaxation_zero_plane(const mrf_relaxation *solver, float *plane) {
    memset(plane, 0, solver->plane_floats * sizeof(float));
}

void mrf_relaxation_zero_cliques(const mrf_relaxation *solver, float *clique_row) {
    memset(clique_row - MRF_ROW_STEP, 0, solver->clique_row_floats * sizeof(float));
}

static void fill_plane(const mrf_relaxation *solver, float *plane, float value) {
    for (int x = 0; x < solver->stride; x++)
        plane[x] = value;
    for (int y = 1; y < solver->height; y++)
        memcpy(plane + (size_t)y * solver->stride, plane, solver->stride * sizeof(float));
}

void mrf_relaxation_clear(const mrf_relaxation *solver) {
    fill_plane(solver, solver->precision, 1);
    mrf_relaxation_zero_plane(solver, solver->tension);
    mrf_relaxation_zero_plane(solver, solver->iterates[1]);
    mrf_relaxation_zero_cliques(solver, solver->responses);
}

void mrf_relaxation_tune(mrf_relaxation *solver, mrf_tuning tuning, bool has_gaps) {
    solver->strength = tuning.sigma > 0 ? tuning.sigma * tuning.sigma * tuning.lambda : 1;
    const float condition =
        1 + solver->strength * tuning.gain * tuning.gain * (float)solver->bank->stiffness.bound;
    const float needed = has_gaps ? INFINITY : ceilf(ITERATIONS_PER_ROOT * sqrtf(condition));
    const bool is_local = has_gaps || (tuning.iterations == 0 && needed > MOST_ITERATIONS);
    if (tuning.iterations == 0 || (is_local && tuning.sigma > 0))
        tuning.iterations = (int)mrf_clamp(needed, FEWEST_ITERATIONS, MOST_ITERATIONS);
    solver->tuning = tuning;
    solver->rate = is_local ? 0 : 1 / condition;
    if (is_local)
        mrf_relaxation_zero_plane(solver, solver->bound);
    else
        fill_plane(solver, solver->rates, solver->rate);
}

void mrf_relaxation_start(const mrf_relaxation *solver, const float *observed, float blur, float *x) {
    memcpy(x, observed, solver->plane_floats * sizeof(float));
    for (size_t y = 1; blur > 0 && y + 1 < (size_t)solver->height; y++)
        solver->kernels->soften(observed + y * solver->stride, solver->stride, solver->width, blur,
                                x + y * solver->stride);
}

static void apply_list(const mrf_relaxation *solver, const mrf_stencil_list *list,
                       const mrf_stencil_rows *rows) {
    for (int i = 0; i < list->count; i++)
        solver->kernels->apply_stencil(&list->stencils[i], rows);
}

void mrf_relaxation_filter(const mrf_relaxation *solver, const float *x, int y, const float *factors,
                           float *responses) {
    apply_list(solver, &solver->bank->forward,
               &(mrf_stencil_rows){.input = x + (size_t)y * solver->stride,
                                   .output = responses,
                                   .input_pitch = solver->stride,
                                   .output_pitch = solver->pitch,
                                   .length = solver->stride,
                                   .factors = factors});
}

void mrf_relaxation_spread(const mrf_relaxation *solver, const mrf_stencil_list *list, const float *cliques,
                           int y, float *plane) {
    apply_list(solver, list,
               &(mrf_stencil_rows){.input = cliques,
                                   .output = plane + (size_t)y * solver->stride,
                                   .input_pitch = solver->pitch,
                                   .output_pitch = solver->stride,
                                   .length = solver->stride,
                                   .adds = true});
}

/* The cliques of an expert that start in row y and lie wholly inside. */
static int cliques_inside(const mrf_relaxation *solver, const mrf_expert *expert, int y) {
    return y + expert->height <= solver->height ? solver->width - expert->width + 1 : 0;
}

void mrf_relaxation_weigh(const mrf_relaxation *solver, const float *x, int y) {
    const mrf_prior *prior = solver->bank->prior;
    mrf_relaxation_filter(solver, x, y, NULL, solver->responses);
    for (int i = 0; i < prior->expert_count; i++) {
        float *weights = mrf_relaxation_weights(solver, y) + (size_t)i * solver->pitch;
        memset(weights - MRF_ROW_STEP, 0, MRF_ROW_STEP * sizeof(float));
        solver->kernels->weigh(&prior->experts[i].potential, solver->tuning.gain, solver->strength,
                               cliques_inside(solver, &prior->experts[i], y), solver->stride,
                               solver->responses + (size_t)i * solver->pitch, weights);
    }
}

/* Row y of the tension is complete once the cliques that start in it are spread, so one pass does it all. */
void mrf_relaxation_sweep(const mrf_relaxation *solver, int iteration, const float *observed,
                          const float *previous, const float *current, float *next) {
    const mrf_chebyshev coefficients = mrf_chebyshev_at(iteration);
    for (int y = 0; y < solver->height; y++) {
        const size_t row = (size_t)y * solver->stride;
        const float *weights = mrf_relaxation_weights(solver, y);
        if (iteration == 0)
            mrf_relaxation_weigh(solver, current, y);
        else
            mrf_relaxation_filter(solver, current, y, weights, solver->responses);
        if (iteration == 0 && solver->rate == 0) {
            mrf_relaxation_spread(solver, &solver->bank->bounding, weights, y, solver->bound);
            solver->kernels->invert_bound(solver->precision + row, solver->bound + row, solver->stride,
                                          solver->rates + row);
        }
        mrf_relaxation_spread(solver, &solver->bank->transposed, solver->responses, y, solver->tension);
        solver->kernels->advance(&(mrf_advance_rows){.observed = observed + row,
                                                     .precision = solver->precision + row,
                                                     .rates = solver->rates + row,
                                                     .current = current + row,
                                                     .previous = (iteration ? previous : current) + row,
                                                     .tension = solver->tension + row,
                                                     .next = next + row,
                                                     .momentum = coefficients.momentum,
                                                     .pace = coefficients.pace,
                                                     .length = solver->stride});
    }
}

bool mrf_relax(const mrf_relaxation *solver, float *plane, const mrf_context *context, mrf_error *error) {
    float *current = solver->iterates[0], *other = solver->iterates[1];
    mrf_relaxation_start(solver, plane, solver->tuning.blur, current);
    for (int step = 0; step < solver->tuning.steps; step++) {
        if (!mrf_keep_going(context, error))
            return false;
        for (int iteration = 0; iteration < solver->tuning.iterations; iteration++) {
            float *next = other;
            mrf_relaxation_sweep(solver, iteration, plane, other, current, next);
            other = current;
            current = next;
        }
    }
    memcpy(plane, current, solver->plane_floats * sizeof(float));
    return true;
}

void mrf_relaxation_view_weights(const mrf_relaxation *solver, const float *x, float *view) {
    const mrf_prior *prior = solver->bank->prior;
    double most = 1e-30;
    for (const mrf_expert *expert = prior->experts; expert < prior->experts + prior->expert_count; expert++)
        most += mrf_expert_power(expert) * mrf_potential_weight(&expert->potential, 0);
    most *= (double)solver->strength * solver->tuning.gain * solver->tuning.gain;
    mrf_relaxation_zero_plane(solver, view);
    for (int y = 0; y < solver->height; y++) {
        mrf_relaxation_weigh(solver, x, y);
        for (int i = 0; i < prior->expert_count; i++) {
            const mrf_expert *expert = &prior->experts[i];
            const double share = 255 * mrf_expert_power(expert) / most;
            const float *weights = mrf_relaxation_weights(solver, y) + (size_t)i * solver->pitch;
            float *centres =
                view + (size_t)(y + (expert->height - 1) / 2) * solver->stride + (expert->width - 1) / 2;
            for (int column = 0, count = cliques_inside(solver, expert, y); column < count; column++)
                centres[column] += (float)(share * weights[column]);
        }
    }
}
