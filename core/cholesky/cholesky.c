#include "core/base/blas.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cholesky/structure.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define MISSING_PRECISION 1e-9 /* ε */
#define HELD_PRECISION 1e30    /* outweighs all couplings by more than a double's precision */
#define SHIFTS (2 * MRF_MAX_FILTER_SIDE - 1)

struct mrf_cholesky {
    mrf_structure_cache *cache;
    const mrf_structure *structure;
    const mrf_prior *prior;
    cholmod_common common;
    cholmod_factor *factor;
    cholmod_dense *solution, *workspaces[2];
    double *entries;   /* of A, in the pattern's order */
    double *precision; /* D */
    double *right_side;
    double *couplings; /* of one row of pixels: a run for each shift down and across */
};

static void lay_out(mrf_cholesky *system, const mrf_shape *shape, mrf_arena *arena) {
    const size_t area = (size_t)shape->width * shape->height;
    mrf_arena_take(arena, 1, sizeof *system);
    system->entries = mrf_arena_take(arena, area * mrf_shape_couplings(shape), sizeof(double));
    system->precision = mrf_arena_take(arena, area, sizeof(double));
    system->right_side = mrf_arena_take(arena, area, sizeof(double));
    system->couplings = mrf_arena_take(arena, (size_t)shape->rows * SHIFTS * shape->width, sizeof(double));
}

static size_t own_bytes(const mrf_shape *shape) {
    mrf_arena arena = {0};
    lay_out(&(mrf_cholesky){0}, shape, &arena);
    return arena.used;
}

/* Beside the factor and our arrays, CHOLMOD holds the pattern, two permuted copies of A, and vectors. */
size_t mrf_cholesky_bytes(const mrf_prior *prior, int width, int height) {
    const mrf_shape shape = mrf_shape_of(prior, width, height);
    const size_t per_pixel =
        (size_t)mrf_shape_couplings(&shape) * (3 * sizeof(int) + 2 * sizeof(double)) + 256;
    return (size_t)(mrf_shape_factor_size(&shape) * sizeof(double)) + own_bytes(&shape) +
           per_pixel * width * height;
}

bool mrf_cholesky_check_size(const mrf_structure_cache *cache, const mrf_prior *prior, int width, int height,
                             mrf_error *error) {
    /* The second limit keeps every count within CHOLMOD's 32-bit indices. */
    const double limit = fmin((double)mrf_structure_cache_limit(cache), (double)INT_MAX * sizeof(double));
    const double needed = (double)mrf_cholesky_bytes(prior, width, height), mebibyte = 1 << 20;
    return needed <= limit ||
           mrf_fail(
               error, MRF_TOO_LARGE,
               "exact solves of this picture with this model need %.0f MiB, and the limit is %.0f MiB; use "
               "solver=auto or a smaller picture",
               needed / mebibyte, limit / mebibyte);
}

/* A simplicial factor is slower than a supernodal one, and needs no BLAS. */
static cholmod_factor *copy_analysis(mrf_cholesky *system, size_t bytes) {
    cholmod_factor *factor = cholmod_copy_factor(system->structure->symbolic, &system->common);
    if (factor && !mrf_blas_has_room((int)sysconf(_SC_NPROCESSORS_ONLN), bytes))
        cholmod_change_factor(CHOLMOD_PATTERN, true, false, true, true, factor, &system->common);
    return factor;
}

mrf_cholesky *mrf_cholesky_new(mrf_structure_cache *cache, const mrf_prior *prior, int width, int height,
                               mrf_error *error) {
    if (!mrf_cholesky_check_size(cache, prior, width, height, error))
        return NULL;
    const mrf_shape shape = mrf_shape_of(prior, width, height);
    mrf_cholesky *system = mrf_allocate(own_bytes(&shape), 1);
    if (!system) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *system = (mrf_cholesky){
        .cache = cache, .prior = prior, .structure = mrf_structure_acquire(cache, &shape, error)};
    lay_out(system, &shape, &(mrf_arena){.base = (char *)system});
    mrf_cholmod_start(&system->common);
    if (system->structure &&
        !(system->factor = copy_analysis(system, mrf_cholesky_bytes(prior, width, height))))
        (void)mrf_cholmod_fail(&system->common, error);
    if (system->factor)
        return system;
    mrf_cholesky_free(system);
    return NULL;
}

void mrf_cholesky_free(mrf_cholesky *system) {
    if (!system)
        return;
    cholmod_free_factor(&system->factor, &system->common);
    cholmod_free_dense(&system->solution, &system->common);
    cholmod_free_dense(&system->workspaces[0], &system->common);
    cholmod_free_dense(&system->workspaces[1], &system->common);
    cholmod_finish(&system->common);
    if (system->structure)
        mrf_structure_release(system->cache, system->structure);
    mrf_free(system);
}

static double *coupling_run(const mrf_cholesky *system, int down, int across) {
    const size_t shift = (size_t)down * SHIFTS + across + MRF_MAX_FILTER_SIDE - 1;
    return system->couplings + shift * system->structure->shape.width;
}

static void add_scaled(double *restrict sums, const float *restrict weights, double factor, int count) {
    int x = 0;
    for (; x + 4 <= count; x += 4) /* in fours, which the compiler vectorises */
        for (int lane = 0; lane < 4; lane++)
            sums[x + lane] += factor * weights[x + lane];
    for (; x < count; x++)
        sums[x] += factor * weights[x];
}

/* A clique with weight w couples the pixels under its taps a and b by w·fₐ·f_b. This adds the couplings whose
 * first pixel lies in row y. */
static void add_expert(const mrf_cholesky *system, const mrf_expert *expert, const float *weights, int y) {
    const mrf_shape *shape = &system->structure->shape;
    const int width = expert->width, taps = width * expert->height, cliques = shape->width - width + 1;
    for (int a = 0; a < taps && cliques > 0; a++) {
        const int top = y - a / width;
        if (top < 0 || top + expert->height > shape->height)
            continue;
        for (int b = a; b < taps; b++)
            add_scaled(coupling_run(system, b / width - a / width, b % width - a % width) + a % width,
                       weights + (size_t)top * shape->width, (double)expert->taps[a] * expert->taps[b],
                       cliques);
    }
}

static void assemble(const mrf_cholesky *system, const float *weights) {
    const mrf_shape *shape = &system->structure->shape;
    const size_t area = (size_t)shape->width * shape->height;
    double *entry = system->entries;
    for (int y = 0; y < shape->height; y++) {
        for (int down = 0; down < shape->rows; down++)
            memset(coupling_run(system, down, -shape->across[down]), 0,
                   sizeof(double) * shape->width * (2 * shape->across[down] + 1));
        memcpy(coupling_run(system, 0, 0), system->precision + (size_t)y * shape->width,
               sizeof(double) * shape->width);
        for (int i = 0; i < system->prior->expert_count; i++)
            add_expert(system, &system->prior->experts[i], weights + i * area, y);
        for (int x = 0; x < shape->width; x++)
            for (int down = 0; down < mrf_min(shape->rows, shape->height - y); down++)
                for (int across = mrf_shape_first(shape, x, down); across <= mrf_shape_last(shape, x, down);
                     across++)
                    *entry++ = coupling_run(system, down, across)[x];
    }
}

bool mrf_cholesky_factorise(mrf_cholesky *system, const float *precision, const float *weights,
                            mrf_error *error) {
    cholmod_sparse matrix = *system->structure->pattern;
    matrix.xtype = CHOLMOD_REAL;
    matrix.x = system->entries;
    for (size_t i = 0; i < matrix.ncol; i++)
        system->precision[i] = precision[i] > 0 ? fmin(precision[i], HELD_PRECISION) : MISSING_PRECISION;
    assemble(system, weights);
    cholmod_common *common = &system->common;
    return (cholmod_factorize(&matrix, system->factor, common) && common->status == CHOLMOD_OK) ||
           mrf_cholmod_fail(common, error);
}

bool mrf_cholesky_solve(mrf_cholesky *system, const float *values, const float *push, float *x,
                        mrf_error *error) {
    const size_t area = system->factor->n;
    const double *precision = system->precision;
    for (size_t i = 0; i < area; i++)
        system->right_side[i] =
            precision[i] * values[i] + (push && precision[i] < HELD_PRECISION ? push[i] : 0);
    cholmod_dense right_side = {.nrow = area,
                                .ncol = 1,
                                .nzmax = area,
                                .d = area,
                                .x = system->right_side,
                                .xtype = CHOLMOD_REAL,
                                .dtype = CHOLMOD_DOUBLE};
    if (!cholmod_solve2(CHOLMOD_A, system->factor, &right_side, NULL, &system->solution, NULL,
                        &system->workspaces[0], &system->workspaces[1], &system->common))
        return mrf_cholmod_fail(&system->common, error);
    const double *solution = system->solution->x;
    for (size_t i = 0; i < area; i++) {
        x[i] = precision[i] < HELD_PRECISION ? (float)solution[i] : values[i];
        if (!isfinite(x[i]))
            return mrf_fail(error, MRF_UNPROCESSABLE,
                            "the exact solve overflowed; use solver=auto or another model");
    }
    return true;
}
