/* Finds how a generative prior denoises best. Such priors are too strong or too weak for plain MAP, by a
 * factor that depends on the noise, and reweighting converges slowly from the noisy picture. */
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/map/map.h"
#include "core/map/relaxation.h"

#include <math.h>
#include <string.h>

#define SIDE 80
#define MARGIN 4
#define LEAVES 1500
#define SMALLEST_LEAF 1.5F
#define LARGEST_LEAF 40.0F
#define FEWEST_STEPS 8
#define MOST_STEPS 32
#define LARGEST_LAMBDA 4      /* beyond it, stopping early would do the regularising */
#define WORTHWHILE_GAIN 0.993 /* of the squared error, for twice the steps: 0.03 dB */

static const float levels[] = {2, 5, 10, 25, 75};

typedef struct {
    const mrf_bank *bank;
    const mrf_context *context;
    const float *clean;
    int width, height;
    mrf_tuning found[MRF_COUNT(levels)];
} tuner;

typedef struct {
    const tuner *shared;
    mrf_relaxation solver;
    float *noisy, *plane;
    mrf_tuning best;
    double least_error;
} search;

/* Lays a shaded disc with a soft rim, and some grain, over the scene. */
static void drop_leaf(float *scene, mrf_random *random) {
    const float radius =
        1 / sqrtf(mrf_random_uniform(random, powf(LARGEST_LEAF, -2), powf(SMALLEST_LEAF, -2)));
    const float centre_x = mrf_random_uniform(random, 0, SIDE),
                centre_y = mrf_random_uniform(random, 0, SIDE);
    const float contrast = mrf_random_log_uniform(random, 5, 70),
                grain = mrf_random_log_uniform(random, 0.3F, 8);
    const float beneath = scene[mrf_min((int)centre_y, SIDE - 1) * SIDE + mrf_min((int)centre_x, SIDE - 1)];
    const float grey = 0.7F * beneath + 36 + contrast * mrf_random_normal(random);
    const float slope = 0.3F * contrast / radius * mrf_random_normal(random);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            const float dx = (float)x - centre_x, dy = (float)y - centre_y;
            const float cover = mrf_clamp(0.5F + (radius - sqrtf(dx * dx + dy * dy)) / 1.5F, 0, 1);
            if (cover > 0)
                scene[y * SIDE + x] += cover * (grey + slope * (dx + dy) + grain * mrf_random_normal(random) -
                                                scene[y * SIDE + x]);
        }
}

/* Overlapping discs with a density of r⁻³ have the statistics of photographs at all scales. */
static void draw_scene(float *scene) {
    mrf_random random = mrf_random_stream(1, 0);
    for (int i = 0; i < SIDE * SIDE; i++)
        scene[i] = 120;
    for (int leaf = 0; leaf < LEAVES; leaf++)
        drop_leaf(scene, &random);
}

static void lay_out_search(search *state, mrf_arena *arena) {
    const tuner *shared = state->shared;
    state->solver =
        mrf_relaxation_lay_out(shared->bank, shared->context->isa, shared->width, shared->height, arena);
    state->noisy = mrf_relaxation_take_plane(&state->solver, arena);
    state->plane = mrf_relaxation_take_plane(&state->solver, arena);
}

static void add_noise(const search *state, float sigma) {
    const tuner *shared = state->shared;
    mrf_random random = mrf_random_stream(1, 1);
    mrf_relaxation_zero_plane(&state->solver, state->noisy);
    for (size_t y = 0; y < (size_t)shared->height; y++)
        for (int x = 0; x < shared->width; x++)
            state->noisy[y * state->solver.stride + x] =
                shared->clean[y * shared->width + x] + sigma * mrf_random_normal(&random);
}

/* Keeps a candidate whose squared error is below `share` of the best so far. */
static bool try_tuning(search *state, mrf_tuning candidate, double share) {
    const tuner *shared = state->shared;
    if (candidate.lambda > LARGEST_LAMBDA || candidate.lambda < MRF_MIN_LAMBDA || candidate.blur < 0 ||
        candidate.blur > 1 || candidate.steps > MOST_STEPS)
        return false;
    memcpy(state->plane, state->noisy, state->solver.plane_floats * sizeof(float));
    mrf_relaxation_tune(&state->solver, candidate, false);
    if (!mrf_relax(&state->solver, state->plane, shared->context, &(mrf_error){0}))
        return false;
    double squared_error = 0;
    const int margin = mrf_max(MARGIN, shared->bank->reach / 2);
    for (size_t y = (size_t)margin; y < (size_t)(shared->height - margin); y++)
        for (int x = margin; x < shared->width - margin; x++)
            squared_error +=
                pow(state->plane[y * state->solver.stride + x] - shared->clean[y * shared->width + x], 2);
    if (!(squared_error < share * state->least_error))
        return false;
    state->best = candidate;
    state->least_error = squared_error;
    return true;
}

/* Repeats a move for as long as it helps, and says whether it did. */
static bool follow(search *state, float lambda_factor, float blur_change, int step_factor) {
    for (bool has_moved = false;; has_moved = true) {
        mrf_tuning candidate = state->best;
        candidate.lambda *= lambda_factor;
        candidate.blur += blur_change;
        candidate.steps *= step_factor;
        if (!try_tuning(state, candidate, step_factor > 1 ? WORTHWHILE_GAIN : 1))
            return has_moved;
    }
}

static void adjust(search *state, float lambda_factor, float blur_change) {
    if (!follow(state, 1 / lambda_factor, 0, 1))
        follow(state, lambda_factor, 0, 1);
    if (!follow(state, 1, blur_change, 1))
        follow(state, 1, -blur_change, 1);
}

static void tune_level(void *argument, size_t index, void *scratch) {
    tuner *shared = argument;
    search state = {
        .shared = shared,
        .best = {.sigma = levels[index], .gain = 1, .lambda = 0.25F, .blur = 0.5F, .steps = FEWEST_STEPS},
        .least_error = INFINITY};
    lay_out_search(&state, &(mrf_arena){.base = scratch});
    mrf_relaxation_clear(&state.solver);
    add_noise(&state, levels[index]);
    try_tuning(&state, state.best, 1);
    adjust(&state, 2, 0.25F);
    adjust(&state, 1.4F, 0.25F);
    follow(&state, 1, 0, 2);
    adjust(&state, 1.2F, 0.125F);
    shared->found[index] = state.best;
}

bool mrf_map_tune_on(mrf_prior *prior, const float *clean, int width, int height, const mrf_context *context,
                     mrf_error *error) {
    mrf_bank *bank = mrf_bank_new(prior, error);
    if (!bank)
        return false;
    tuner shared = {.bank = bank, .context = context, .clean = clean, .width = width, .height = height};
    mrf_arena measure = {0};
    lay_out_search(&(search){.shared = &shared}, &measure);
    const bool ok =
        mrf_parallel(context, (mrf_loop){MRF_COUNT(levels), measure.used, tune_level, &shared}, error) &&
        mrf_keep_going(context, error);
    mrf_free(bank);
    if (ok) {
        prior->tuning_count = MRF_COUNT(levels);
        memcpy(prior->tunings, shared.found, sizeof shared.found);
    }
    return ok;
}

bool mrf_map_tune(mrf_prior *prior, const mrf_context *context, mrf_error *error) {
    float scene[SIDE * SIDE];
    draw_scene(scene);
    return mrf_map_tune_on(prior, scene, SIDE, SIDE, context, error);
}
